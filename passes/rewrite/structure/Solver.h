// Solves and determinants of a structured matrix, from one factorization.
#pragma once

#include "passes/rewrite/structure/Matrix.h"

namespace cofactor {

struct LogDet {
  Expr sign, logAbs;

  /// Of the product of a vector's entries.
  static LogDet ofProduct(Expr entries);
  LogDet operator*(const LogDet &other) const { return {sign * other.sign, logAbs + other.logAbs}; }
  LogDet power(const Size &exponent) const;
};

/// Making a solver emits the factorization, outside any branch, and each call emits one use of it. Equal
/// factorizations are merged later, and those that nothing uses are dropped.
struct Solver {
  /// Takes a matrix of right-hand sides.
  std::function<Expr(Expr)> solve;
  std::function<LogDet()> logDet;
  /// A vector whose product is the determinant. Not every solver has one.
  std::function<Expr()> pivots;

  Expr det() const;
};

/// For a square matrix.
Solver solverFor(const Matrix &a);
/// From the results of `cof.lu`, for the matrix or its transpose.
Solver luSolver(Expr factors, Expr swaps, bool transposed);
Exprs luOf(Expr matrix);
/// `a` if `condition` holds, else the solver that `otherwise` makes, which it does inside the branch.
Solver eitherSolver(Expr condition, const Solver &a, const std::function<Solver()> &otherwise);

/// For a diagonal matrix plus products of low rank.
std::optional<Solver> lowRankSolver(const Matrix &sum);

} // namespace cofactor
