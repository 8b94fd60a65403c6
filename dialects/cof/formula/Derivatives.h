// What an op's derivative rules read and write.
#pragma once

#include "dialects/cof/formula/Formulas.h"

namespace cofactor {

/// The tangents of values, or their cotangents. Each has the type of its value, and a missing one is 0.
class Derivatives {
public:
  explicit Derivatives(Rewriter &rewriter) : rewriter(rewriter) {}

  Formula primal(Value value) const { return rewriter.of(value); }
  bool isActive(Value value) const { return active.contains(value); }
  /// Null for 0.
  Formula of(Value value) const { return known.lookup(value); }
  Formula orZeros(Value value) const { return of(value) ? of(value) : zerosLike(primal(value)); }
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
  bool refused = false;

private:
  llvm::DenseMap<Value, Formula> known;
};

/// The forward rule of an op that is linear in its first `count` operands together: the op itself.
void pushLinear(Operation *op, Derivatives &tangents, size_t count = 1);

/// The sum of two terms, either of which may be null.
inline Formula plus(Formula a, Formula b) { return a && b ? a + b : a ? a : b; }

/// `scale(t, factor)`, or a plain product where that is the same.
Formula scaled(Formula t, Formula factor);

/// The partial derivatives of `cof.pow`, as `cof::Partial`.
Formula powerPartial(Formula t, size_t i, ArrayRef<Formula> x, Formula y);
/// `t` where `own` is the larger, and half of it at a tie.
Formula shareOfLarger(Formula t, Formula own, Formula other);

/// Whether the value is a scalar constant, and which.
std::optional<double> scalarConstant(Value value);

} // namespace cofactor
