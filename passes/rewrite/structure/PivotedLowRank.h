// Solves and determinants of diag(d) + u @ v.T for the cases where Woodbury's identity alone would lose
// digits. It needs only about as much memory as `u` and `v` take.
#pragma once

#include "passes/rewrite/structure/Solver.h"

namespace cofactor {

/// diag(d) + u @ v.T
struct LowRank {
  Formula d, u, v;

  bool isSymmetric() const { return u.value == v.value; }
  LowRank transposed() const { return {d, v, u}; }
  /// With `function` of each part.
  LowRank with(llvm::function_ref<Formula(Formula)> function) const;
  Formula times(Formula x) const { return column(d) * x + matmul(u, matmul(transpose(v), x)); }
};

/// The slopes of log |det| in `d`, `v` and `u`: the diagonal of inv(a), inv(a) @ u and inv(a).T @ v. A
/// symmetric matrix has no third.
using LowRankSlopes = Formulas;

/// Elimination with pivoting would first take the *heavy* rows, whose diagonal entry is smallest compared
/// with their low-rank part, and what remains after them is well conditioned. So those few rows are factored
/// as a dense *block*, in f64, and Woodbury's identity is used for the others. If the matrix is small or its
/// rank is high, the block has all the rows.
class PivotedLowRank {
public:
  /// Factors nothing if `isSkipped`. `rank` is that of `matrix`, or 0 if that is high.
  PivotedLowRank(const LowRank &matrix, const Size &rank, Formula isSkipped);

  /// These may be used only where the factors were needed.
  Solver solver() const;
  LowRankSlopes slopes() const;

private:
  struct Factors;

  Factors unpacked() const;

  LowRank matrix;
  Size rank, blockOrder;
  Formula isDense;
  Formulas packedFactors;
};

} // namespace cofactor
