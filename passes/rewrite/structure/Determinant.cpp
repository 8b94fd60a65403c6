// The derivatives of a determinant. It is a polynomial, so it has derivatives everywhere, but the usual
// formula `det(a) * inv(a).T` fails for a singular matrix. So determinantOf() differentiates one of two
// formulas that equal the determinant near `a`, and chooses between them at run time: one through the
// logarithm for a regular matrix, and one that interpolates from regular neighbours for any other.
#include "passes/rewrite/structure/Solver.h"

#include <numbers>

namespace cofactor {

using cof::Combiner;

/// A formula whose derivatives are those of the determinant near a regular matrix: det(a) * inv(a).T. They
/// may be representable even though det(a) overflows or underflows. In that case we multiply by
/// sqrt(|det(a)|) twice, once before the inverse is applied and once after.
static Formula throughLogarithm(const Matrix &a, const Solver &solver, Formula value) {
  Rewriter &rewriter = a.rewriter();
  auto inRange = [&] {
    Formula logAbs = solver.logDet().logAbs;
    return Formulas{stopGradient(value) * exp(logAbs - stopGradient(logAbs))};
  };
  auto outOfRange = [&] {
    LogDet plain = solver.logDet();
    // Each order would need another root.
    if (rewriter.order() > 1)
      return Formulas{notANumberLike(value) * exp(plain.logAbs - stopGradient(plain.logAbs))};
    Formula root = stopGradient(exp(0.5 * plain.logAbs));
    Matrix faster = withValues(a, [&](Formula x) { return withDerivative(x, [&] { return root * x; }); });
    return Formulas{stopGradient(plain.sign) * root * solverFor(faster).logDet().logAbs};
  };
  return rewriter.choose(isNormal(value), inRange, outOfRange)[0];
}

/// The number of singular values that are no more than rounding errors. Rows and columns are scaled first, so
/// that one large row or column does not make the others look negligible.
static Formula nullity(Formula a) {
  constexpr double ulps = 16;
  for (int64_t axis : {1, 0}) {
    Formula peak = finitePeak(abs(a), axis);
    a = a / insertAxes(select(peak > 0, peak, a.like(1)), axis);
  }
  Formula s = matrixOp("svd", a, 3)[0];
  return sum(cast(s <= ulps * epsilonOf(a.dtype()) * largest(s), DType::I64));
}

/// Equals the determinant around any matrix. For p of rank r, det(a + t * p) is a polynomial of degree r in
/// t. So the determinant is interpolated at 0 from Chebyshev's points, of which an even number avoids 0.
///
/// A derivative of order m is accurate where the m least singular values are of one size. So p lifts those
/// that are rounding errors, and the m - 1 least, to the size of the next. Any more would cancel.
static Formula detByInterpolation(Formula a) {
  Rewriter &rewriter = *a.rewriter;
  Formulas svd = matrixOp("svd", stopGradient(a), 3);
  Formula s = svd[0], zero = a.like(0), one = a.like(1);
  Formula rank = maximum(nullity(stopGradient(a)), std::max(rewriter.order() - 1, 1));
  Formula isLifted = equal(s, 0) | (rewriter.size(s.dim(0)) <= iota(rewriter, s.dim(0)) + rank);
  Formula count = (sum(cast(isLifted, DType::I64)) | 1) + 1;
  Formula next = reduce(select(isLifted, a.like(std::numeric_limits<double>::infinity()), s), Combiner::Min);
  // No interpolation point is nearer to 0 than 1.4 / count, so at none does t * p cancel a singular value.
  Formula reach =
      maximum(select(isFinite(next), next, one), cast(count, a.dtype()) * largest(select(isLifted, s, zero)));
  Formula p = matmul(svd[1] * select(isLifted, reach, zero), svd[2]);

  Formulas sums = rewriter.loop(count, {zero, zero}, [&](Formula j, ArrayRef<Formula> before) {
    Formula angle = std::numbers::pi * (cast(j, a.dtype()) + 0.5) / cast(count, a.dtype());
    Formula weight = select(equal(j & 1, 0), one, -one) * apply("tan", angle);
    Matrix neighbour = denseMatrix(a + apply("cos", angle) * p);
    Solver solver = solverFor(neighbour);
    Formula det = throughLogarithm(neighbour, solver, reduce(solver.pivots(), Combiner::Prod));
    return Formulas{before[0] + weight * det, before[1] + weight};
  });
  return sums[0] / sums[1];
}

/// An estimate of the condition number, from a vector with no pattern.
static Formula conditionOf(const Matrix &a, const Solver &solver) {
  Formula steps = cast(iota(a.rewriter(), a.rows) + 1, a.sample().dtype());
  Formula probe = column(apply("sin", steps * steps));
  auto peak = [](Formula x) { return maximum(largest(abs(stopGradient(x))), 0); };
  return peak(solver.solve(probe)) * peak(multiply(a, probe));
}

Formula determinantOf(const Matrix &a) {
  Rewriter &rewriter = a.rewriter();
  Solver solver = solverFor(a);
  Formula value = solver.det();
  return withDerivative(value, [&] {
    bool isTriangular = a.facts.lower || a.facts.upper;
    auto byDiagonal = [&] { return reduce(diagonalOf(a), Combiner::Prod); };
    if (isTriangular && rewriter.order() > 1)
      return byDiagonal();
    // However nearly singular the matrix, the cofactors from one factorization are accurate (Stewart, 1998).
    // Each further derivative loses a factor of the condition number, and half the digits may go that way.
    int further = rewriter.order() - 1;
    Formula isRegular = further > 0
                            ? conditionOf(a, solver) <= std::pow(epsilonOf(value.dtype()), -0.5 / further)
                            : ~equal(solver.logDet().logAbs, -std::numeric_limits<double>::infinity());
    // The logarithm is taken again inside, so that its backward pass never solves with a singular matrix.
    return rewriter.choose(
        isRegular, [&] { return Formulas{throughLogarithm(a, solver, value)}; },
        [&] { return Formulas{isTriangular ? byDiagonal() : detByInterpolation(rebuilt(a))}; })[0];
  });
}

} // namespace cofactor
