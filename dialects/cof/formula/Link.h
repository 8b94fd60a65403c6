// Writes the products of the chain rule. A *link* is the step between one operand of an op and its result,
// where a derivative `t` is multiplied by a slope `s`. A rule says what kind of slope it has:
//
//     d.slope(t, s)    s is finite unless it overflows
//     d.pole(t, s)     s is infinite somewhere, as 1 / x is at 0
//
// The link knows the hazards (Derivatives.h) of the operand and of the result, and from them chooses what the
// product gives for 0 times inf (Zeros.h). Where there is no pole, the product costs one extra comparison.
#pragma once

#include "dialects/cof/formula/Derivatives.h"

namespace cofactor {

/// Each method takes a derivative `t`. In forward mode that is the operand's tangent, and the method returns
/// a term of the result's tangent. In reverse mode it is the result's cotangent, and the method returns a
/// term of the operand's.
class Link {
public:
  Link(const Derivatives &derivatives, Operation *op, size_t operand);

  /// Whether the returned terms must store their lasting zeros as -0.
  bool keepsSigns() const { return signsOut; }
  /// Whether the value may be a lasting zero.
  bool mayStayZero(Formula value) const { return derivatives.mayStayZero(value.value); }
  /// The lasting zero that is the derivative of the side that a selection does not take.
  Formula zero(Formula t) const;
  Formula negated(Formula t) const;
  Formula sum(Formula t, ArrayRef<int64_t> axes) const { return cofactor::sum(t, axes, signsOut); }

  /// `t * s`, for a slope that is infinite only by overflow. Where `t` is 0, so is the product.
  Formula slope(Formula t, Formula s) const;
  using Mask = llvm::function_ref<Formula()>;
  /// `t * s`, for a slope that is infinite at a pole, where only a lasting zero of `t` can cancel it. If the
  /// slope can also overflow, `at` gives a mask of the true poles. The optional `stays` gives a mask of where
  /// the op's other operand holds the slope at 0.
  Formula pole(Formula t, Formula s, Mask at = nullptr, Mask stays = nullptr) const;
  /// The divisor of such a slope, with -0 replaced by +0. The function's domain lies above the pole, so the
  /// sign of the infinite slope is that of the limit from above.
  Formula withPositiveZero(Formula divisor) const { return to.atPole && !to.isNorm ? divisor + 0 : divisor; }
  /// `t * s`, for a slope that is 0 at an infinite operand. That zero counts as lasting.
  Formula decay(Formula t, Formula s) const;
  /// For a slope that jumps where `gap` is 0, and is 0 there by convention.
  Formula kink(Formula t, Formula s, Formula gap) const;
  /// For the slope of a `cof.jump`.
  Formula jump(Formula t, Formula s) const;
  /// For a slope that is 0 where the operand is, and the result vanishes to a higher order.
  Formula flat(Formula t, Formula s) const;
  /// `t` times the op's other operand.
  Formula factor(Formula t, Formula other) const;
  /// A contraction of the derivative, which is operand number `position`, with values of the program. It may
  /// be the op's own contraction or another one.
  Formula contraction(StringRef spec, ArrayRef<Formula> operands, size_t position) const;

private:
  int flagsOfDerivative() const;
  /// The ZeroRules flags of a factor in the derivative, given the flags `stored` that it has in the op
  /// itself.
  int flagsOfFactor(Value factor, int stored) const;
  /// The flag with which a zero cancels a pole that comes later in the program, or earlier.
  int flagCancellingLaterPoles() const;
  int flagCancellingEarlierPoles() const;
  /// The flags of a zero that cancels later poles in this derivative, but not in the next.
  int byConvention() const;
  /// Whether the operand may be discontinuous, as a slope is at a kink. A zero in the other factor then
  /// cannot cancel the operand's poles.
  bool mayJump() const { return from.afterSteepPole && !derivatives.isOnlyOrder; }
  /// Whether treating a varying zero in the other factor as lasting would hide a kink from the next
  /// derivative. In `a * abs(x)`, the term `da * abs(x)` cannot reveal that `a` moves away from 0, because
  /// the convention at the kink keeps that term finite.
  bool hidesKink() const { return from.afterKink; }
  /// Whether a value is a multiple of a contraction with data that may hold zeros.
  bool isWeighted(Value value, int depth = 0) const;
  /// `t * s`, where `ofT` and `ofS` are the ZeroRules flags of the two factors.
  Formula product(Formula t, int ofT, Formula s, int ofS) const;

  const Derivatives &derivatives;
  Operation *op;
  size_t operand;
  /// The hazards of the operand and of the result.
  Hazards from, to;
  /// `signsIn` says that the incoming derivative `t` is signed, and `signsOut` that the returned term must
  /// be.
  bool isReverse, signsIn, signsOut;
  /// Whether `t` has been through a pole, and may be inf or NaN from that.
  bool isPastPole;
};

/// `s`, whose derivatives are NaN where `gap` is 0. The convention at a kink serves first derivatives only.
Formula jumpingAt(Formula s, llvm::function_ref<Formula()> gap);

} // namespace cofactor
