// What an op's derivative rules read and write.
#pragma once

#include "dialects/cof/formula/Formulas.h"

namespace cofactor {

/// What a derivative may meet on its way through a value. "Before" and "after" are in the order of the
/// program, in either mode. A pole is a point where a slope is infinite, or jumps and is differentiated
/// again.
struct Hazards {
  /// The op that gives the value has a pole that its operands may reach.
  bool atPole = false;
  /// The value depends on such an op, or is one's result. A pole other than a quotient's makes it `rough`: it
  /// may leave 0 faster than the inputs change.
  bool afterPole = false, rough = false;
  /// One of those poles is a kink, whose slope is finite by a convention.
  bool afterKink = false;
  /// Such an op depends on the value.
  bool beforePole = false;
  /// The value depends on an exponential or a power, whose slope may overflow.
  bool afterOverflow = false;
  /// It may be used only in part, and be NaN in the rest.
  bool beforeSelection = false;
  /// It is the root of a plain sum of squares, which has a kink at 0 and no pole.
  bool isNorm = false;
  /// It is a product that vanishes to the second order, and a term of another sum whose root is taken. What
  /// lies between the two is `inNorm`.
  bool underRoot = false, inNorm = false;
  /// A selection or a constant factor may hold it at 0, or it is a term of a norm.
  bool mayStayZero = false;
  /// It is arithmetic on the inputs that is linear in them, so a tangent that is 0 stays 0.
  bool linear = false;
};

/// The tangents of values, or their cotangents. Each has the type of its value, and a missing one is 0.
class Derivatives {
public:
  enum class Mode : uint8_t { Forward, Reverse };

  Derivatives(Rewriter &rewriter, Mode mode) : rewriter(rewriter), mode(mode) {}

  Formula primal(Value value) const { return rewriter.of(value); }
  bool isActive(Value value) const { return active.contains(value); }
  /// Null for 0.
  Formula of(Value value) const { return known.lookup(value); }
  Formula orZeros(Value value) const { return of(value) ? of(value) : zeros(value, primal(value)); }
  /// Whether a pole lies ahead of the value's derivative, whose zeros then have the signs that Zeros.h
  /// describes.
  bool isSigned(Value value) const;
  bool mayStayZero(Value value) const;
  /// The scalar 0 of a selection, for the derivative of `value`.
  Formula zero(Value value, Formula like) const { return like.like(isSigned(value) ? -0.0 : 0.0); }
  Formula zeros(Value value, Formula like) const { return broadcast(zero(value, like), like.shape()); }
  /// A given derivative of `value`. Its zeros are constants, and so they last.
  Formula seed(Value value, Formula given) const;
  /// For a rule that loses the signs: the zeros of `term` last only if all the derivatives of `sources` are
  /// such zeros.
  Formula signedAsOne(Formula term, ValueRange sources) const;
  /// Both do nothing if the value is not active. A term may be null.
  void set(Value value, Formula derivative);
  void add(Value value, Formula term);
  /// Adds to a part of the value's derivative, at the cost of that part alone.
  void addTo(Value value, const Window &window, Formula term);
  /// Ends the compilation with an error at the current op.
  void refuse(const llvm::Twine &message);

  Rewriter &rewriter;
  /// The values that depend on a parameter, and that a differentiated result depends on.
  llvm::DenseSet<Value> active;
  llvm::DenseMap<Value, Hazards> hazards;
  Mode mode;
  /// Set while a forward rule is written for its transpose, and while that is taken. The factors in a rule
  /// are not active then, but they vary all the same.
  bool isInRule = false;
  /// Whether this derivative is neither taken of another nor differentiated itself.
  bool isOnlyOrder = false;
  bool refused = false;

private:
  llvm::DenseMap<Value, Formula> known;
};

/// The forward rule of an op that has the trait `Linear`: the op itself.
void pushLinear(Operation *op, Derivatives &tangents);

/// The sum of two terms, either of which may be null.
inline Formula plus(Formula a, Formula b) { return a && b ? a + b : a ? a : b; }

/// With `keepsSigns`, the sum of zeros that last is one too.
Formula sum(Formula t, ArrayRef<int64_t> axes, bool keepsSigns);
/// Where a signed derivative is a zero that lasts.
Formula isLastingZero(Formula t);
/// `x` with the zeros that last where `lasting` holds. It has the derivatives of `x`.
inline Formula signZeros(Formula lasting, Formula x) { return apply("sign_zeros", {lasting, x}); }

/// Whether the value is a scalar constant, and which.
std::optional<double> scalarConstant(Value value);

} // namespace cofactor
