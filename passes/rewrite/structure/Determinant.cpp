// A determinant is a polynomial, so it has derivatives everywhere, although `det(a) * inv(a).T` does not.
#include "passes/rewrite/structure/Solver.h"

#include <numbers>

namespace cofactor {

using cof::Combiner;

/// Equals the determinant around a regular matrix.
static Formula throughLogarithm(Formula value, Formula logAbs) {
  return stopGradient(value) * exp(logAbs - stopGradient(logAbs));
}

/// Equals the determinant around any matrix. With p of rank r, which spans the null space, det(a + t * p) is
/// a polynomial of degree r in t, and the matrix is regular except at t = 0. So the determinant is
/// interpolated there from Chebyshev's points, of which an even number avoids 0.
static Formula throughNeighbours(Formula a, double tolerance) {
  Rewriter &rewriter = *a.rewriter;
  Formulas svd = matrixOp("svd", stopGradient(a), 3);
  Formula s = svd[0], one = a.like(1);
  Formula isNull =
      (s <= tolerance * largest(s)) | equal(iota(rewriter, s.dim(0)) + 1, rewriter.size(s.dim(0)));
  Formula reach = reduce(select(isNull, a.like(std::numeric_limits<double>::infinity()), s), Combiner::Min);
  Formula p = matmul(svd[1] * select(isNull, select(isFinite(reach), reach, one), a.like(0)), svd[2]);
  Formula count = (sum(cast(isNull, DType::I64)) | 1) + 1;

  Formulas sums = rewriter.loop(count, {a.like(0), a.like(0)}, [&](Formula j, ArrayRef<Formula> before) {
    Formula angle = std::numbers::pi * (cast(j, a.dtype()) + 0.5) / cast(count, a.dtype());
    Formula weight = select(equal(j & 1, 0), one, -one) * apply("tan", angle);
    Formulas lu = luOf(a + apply("cos", angle) * p);
    Solver solver = luSolver(lu[0], lu[1], false);
    Formula det = throughLogarithm(reduce(solver.pivots(), Combiner::Prod), solver.logDet().logAbs);
    return Formulas{before[0] + weight * det, before[1] + weight};
  });
  return sums[0] / sums[1];
}

Formula determinantOf(const Matrix &a) {
  Rewriter &rewriter = a.rewriter();
  Solver solver = solverFor(a);
  Formula value = solver.det();
  return withDerivative(value, [&] {
    if (a.facts.lower || a.facts.upper)
      return reduce(diagonalOf(a), Combiner::Prod);
    // However nearly singular the matrix, the cofactors from one factorization are accurate (Stewart, 1998).
    // Their own derivatives are differences of terms that grow as it gets so.
    constexpr double ulps = 16;
    double epsilon = epsilonOf(value.dtype()),
           tolerance = rewriter.order() > 1 ? std::sqrt(epsilon) : ulps * epsilon;
    Formula logAbs = solver.logDet().logAbs,
            isSingular = equal(logAbs, -std::numeric_limits<double>::infinity());
    if (rewriter.order() > 1 && solver.pivots)
      isSingular = isSingular |
                   (reduce(abs(solver.pivots()), Combiner::Min) < tolerance * largest(abs(solver.pivots())));
    // The logarithm is taken again inside, so that its backward pass never solves with a singular matrix.
    return rewriter.choose(
        ~isSingular, [&] { return Formulas{throughLogarithm(value, solver.logDet().logAbs)}; },
        [&] { return Formulas{throughNeighbours(rebuilt(a), tolerance)}; })[0];
  });
}

} // namespace cofactor
