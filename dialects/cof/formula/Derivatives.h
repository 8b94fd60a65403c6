// The state that an op's derivative rules read and write: the tangent or cotangent of each value, and what is
// known of the poles and selections around it. Zeros.h defines the words "pole", "lasting zero" and "signed".
#pragma once

#include "dialects/cof/formula/Formulas.h"

namespace cofactor {

/// The *hazards* of a value are the things upstream and downstream of it that can put 0 times inf or NaN into
/// its derivative. passes/autodiff/Hazards.cpp finds them, and Link uses them to choose the form of a
/// product.
///
/// "Before" and "after" refer to the order of the program, in forward and in reverse mode alike. A *kink* is
/// a point where a slope jumps, as that of abs(x) does at 0. It counts as a pole if the slope is
/// differentiated again.
struct Hazards {
  /// The op that gives the value has a pole that its operands may reach.
  bool atPole = false;
  /// `afterPole`: the value is the result of such an op, or depends on one. `afterSteepPole`: that pole is
  /// not a quotient's, so the value may move away from 0 faster than the inputs change, as sqrt(x) does.
  bool afterPole = false, afterSteepPole = false;
  /// One of those poles is a kink, whose slope is finite by a convention.
  bool afterKink = false;
  /// An op with a pole depends on the value.
  bool beforePole = false;
  /// The value depends on an exponential or a power, whose slope may overflow.
  bool afterOverflow = false;
  /// A later selection may use only some of the value's entries, and the others may be NaN.
  bool beforeSelection = false;
  /// It is the root of a plain sum of squares, which has a kink at 0 and no pole.
  bool isNorm = false;
  /// `underRoot`: the value is a product that vanishes to the second order, and is a term of a sum whose root
  /// is taken, where that sum is not a plain sum of squares. `inNorm`: the value lies between such a product
  /// and the root.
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
  /// The derivative of `value`, or null if that is 0.
  Formula of(Value value) const { return known.lookup(value); }
  Formula orZeros(Value value) const { return of(value) ? of(value) : zeros(value, primal(value)); }
  /// Whether the value's derivative has yet to pass a pole, and so stores its lasting zeros as -0 (Zeros.h).
  bool isSigned(Value value) const;
  bool mayStayZero(Value value) const;
  /// A lasting zero for the derivative of `value`: a scalar of the dtype of `like`, which is -0 if that
  /// derivative is signed.
  Formula zero(Value value, Formula like) const { return like.like(isSigned(value) ? -0.0 : 0.0); }
  Formula zeros(Value value, Formula like) const { return broadcast(zero(value, like), like.shape()); }
  /// Prepares a tangent or cotangent that the caller supplies for `value`. Its zeros are constants, so they
  /// are marked as lasting.
  Formula seed(Value value, Formula given) const;
  /// Restores the signs after a rule that does not preserve them. The zeros of `term` are marked as lasting
  /// only if every entry of the derivatives of `sources` is a lasting zero.
  Formula restoreZeroSigns(Formula term, ValueRange sources) const;
  /// set() replaces a value's derivative, and add() adds a term to it, which may be null. Both do nothing if
  /// the value is not active.
  void set(Value value, Formula derivative);
  void add(Value value, Formula term);
  /// Adds to a part of the value's derivative, at the cost of that part alone.
  void addTo(Value value, const Window &window, Formula term);
  /// Ends the compilation with an error at the current op.
  void refuse(const llvm::Twine &message);

  Rewriter &rewriter;
  /// The *active* values: those that depend on a differentiated input, and that a differentiated result
  /// depends on. Only they have derivatives.
  llvm::DenseSet<Value> active;
  llvm::DenseMap<Value, Hazards> hazards;
  Mode mode;
  /// Reverse mode handles most ops by writing their forward rule and transposing it. This is set during both
  /// steps. The factors that such a rule multiplies its tangents by are not active then, although they do
  /// vary with the inputs.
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

/// Sums along `axes`. With `keepsSigns`, a sum of lasting zeros is a lasting zero too.
Formula sum(Formula t, ArrayRef<int64_t> axes, bool keepsSigns);
/// A mask of the entries of a signed derivative that are lasting zeros.
Formula isLastingZero(Formula t);
/// `x`, with its zeros marked as lasting where `lasting` holds. The result has the derivatives of `x`.
inline Formula signZeros(Formula lasting, Formula x) { return apply("sign_zeros", {lasting, x}); }

/// Whether the value is a scalar constant, and which.
std::optional<double> scalarConstant(Value value);

} // namespace cofactor
