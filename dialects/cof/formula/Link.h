// One link of the chain rule. It knows what the derivative may meet on either side, and so chooses what its
// products make of 0 times inf (Zeros.h). Where there is no pole, that costs one comparison.
#pragma once

#include "dialects/cof/formula/Derivatives.h"

namespace cofactor {

/// Between an op's operand and its result. Each method takes a derivative `t`, which is the operand's tangent
/// or the result's cotangent, and gives a term of the other's.
class Link {
public:
  Link(const Derivatives &derivatives, Operation *op, size_t operand);

  /// Whether the terms must hold their zeros that last as -0.
  bool keepsSigns() const { return signsOut; }
  /// Whether the value may be 0 all around a point.
  bool mayStayZero(Formula value) const { return derivatives.mayStayZero(value.value); }
  /// For the side that a selection does not take.
  Formula zero(Formula t) const;
  Formula negated(Formula t) const;
  Formula sum(Formula t, ArrayRef<int64_t> axes) const { return cofactor::sum(t, axes, signsOut); }

  /// `t * s`, for a slope that is infinite only by overflow. Any zero of `t` beats that.
  Formula slope(Formula t, Formula s) const;
  using Mask = llvm::function_ref<Formula()>;
  /// For a slope that is infinite at a pole, which only a zero that lasts can cancel. If it can overflow too,
  /// `at` tells where the pole is. `stays` may tell where the op's other operand holds the slope at 0.
  Formula pole(Formula t, Formula s, Mask at = nullptr, Mask stays = nullptr) const;
  /// The divisor of such a slope, with 0 for -0. The domain lies above the pole, so that decides the sign.
  Formula fromAbove(Formula divisor) const { return to.atPole && !to.isNorm ? divisor + 0 : divisor; }
  /// For a slope whose 0 at an infinite operand lasts.
  Formula decay(Formula t, Formula s) const;
  /// For a slope that jumps where `gap` is 0, and is 0 there by convention.
  Formula kink(Formula t, Formula s, Formula gap) const;
  /// For the slope of a `cof.jump`.
  Formula jump(Formula t, Formula s) const;
  /// For a slope that is 0 where the operand is, and the result vanishes to a higher order.
  Formula flat(Formula t, Formula s) const;
  /// `t` times the op's other operand.
  Formula factor(Formula t, Formula other) const;
  /// The op's contraction, or another of the derivative at `position` with values of the program.
  Formula contraction(StringRef spec, ArrayRef<Formula> operands, size_t position) const;

private:
  int flagsOfDerivative() const;
  /// For the factor that has `stored` as its flags in the op.
  int flagsOfFactor(Value factor, int stored) const;
  /// The flag with which a zero cancels a pole that comes later in the program, or earlier.
  int overLaterPoles() const;
  int overEarlierPoles() const;
  /// The flags of a zero that cancels later poles in this derivative, but not in the next.
  int byConvention() const;
  /// Whether the operand may be discontinuous, as a slope is at a kink. Then a zero beside it cannot
  /// cancel its poles.
  bool mayJump() const { return from.rough && !derivatives.isOnlyOrder; }
  /// Whether to let a varying zero beside the operand last would hide a kink from the next derivative. In
  /// `a * abs(x)` the term of `da` cannot show that `a` leaves 0, since the convention keeps it finite.
  bool hidesKink() const { return from.afterKink; }
  /// Whether a value is a multiple of a contraction with data that may hold zeros.
  bool isWeighted(Value value, int depth = 0) const;
  Formula product(Formula t, int ofT, Formula s, int ofS) const;

  const Derivatives &derivatives;
  Operation *op;
  size_t operand;
  Hazards from, to;
  bool isReverse, signsIn, signsOut;
  /// Whether `t` has been through a pole, and may be inf or NaN from that.
  bool isPastPole;
};

/// `s`, whose derivatives are NaN where `gap` is 0. The convention at a kink serves first derivatives only.
Formula jumpingAt(Formula s, llvm::function_ref<Formula()> gap);

} // namespace cofactor
