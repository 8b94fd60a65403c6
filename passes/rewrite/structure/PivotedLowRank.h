// diag(d) + u @ v.T where Woodbury's identity alone would lose digits, in the memory of `u` and `v`.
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

/// Elimination with pivoting takes the rows whose diagonal is smallest beside their low-rank part first, and
/// then the rest is well conditioned. So those few rows are factored as a dense block, in f64, and the
/// identity serves for the others. In a small matrix, or one of high rank, the block has all the rows.
class PivotedLowRank {
public:
  /// Factors nothing if `isNeedless`. `rank` is that of `matrix`, or 0 if that is high.
  PivotedLowRank(const LowRank &matrix, const Size &rank, Formula isNeedless);

  /// These may be used only where the factors were needed.
  Solver solver() const;
  LowRankSlopes slopes() const;

private:
  struct Factors;

  Factors unpacked() const;

  LowRank matrix;
  Size rank, blockOrder;
  Formula isDense;
  Formulas standby;
};

} // namespace cofactor
