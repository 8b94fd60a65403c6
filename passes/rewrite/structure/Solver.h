// Solves and determinants of a structured matrix, from one factorization.
//
// solverFor() picks the method from the root of the matrix's tree, and recurses into its parts. A Kronecker
// product is solved factor by factor, and a matrix without structure by LU.
#pragma once

#include "passes/rewrite/structure/Matrix.h"

namespace cofactor {

struct LogDet {
  Formula sign, logAbs;

  /// Of the product of a vector's entries.
  static LogDet ofProduct(Formula entries);
  LogDet operator*(const LogDet &other) const { return {sign * other.sign, logAbs + other.logAbs}; }
  LogDet power(const Size &exponent) const;
};

/// Making a solver emits the factorization, outside any branch, and each call emits one use of it. Equal
/// factorizations are merged later, and those that nothing uses are dropped.
struct Solver {
  /// Takes a matrix of right-hand sides.
  std::function<Formula(Formula)> solve;
  std::function<LogDet()> logDet;
  /// A vector whose product is the determinant. Not every solver has one.
  std::function<Formula()> pivots;

  Formula det() const;
};

/// Wraps a solver so that each solve reports the rule `ofSolve` to `explain`, and each determinant `ofDet`.
Solver reporting(Solver solver, Rewriter &rewriter, Rule ofSolve, Rule ofDet);

/// For a square matrix.
Solver solverFor(const Matrix &a);
/// With the cofactors as its derivative, also where the matrix is singular.
Formula determinantOf(const Matrix &a);
/// From the results of `cof.lu`, for the matrix or its transpose.
Solver luSolver(Formula factors, Formula swaps, bool transposed);
Formulas luOf(Formula matrix);
/// `a` if `condition` holds, else the solver that `otherwise` makes, which it does inside the branch.
Solver eitherSolver(Formula condition, const Solver &a, const std::function<Solver()> &otherwise);

/// For a multiple of the identity, plus a multiple of a Kronecker product.
std::optional<Solver> shiftedKronSolver(const Matrix &sum);
/// For a diagonal matrix plus products of low rank.
std::optional<Solver> lowRankSolver(const Matrix &sum);
/// For such a matrix, what the sizes must satisfy for that solver to pay.
std::optional<Condition> lowRankTest(const Matrix &a);

} // namespace cofactor
