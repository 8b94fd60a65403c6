// Woodbury's identity and the determinant lemma, behind a test of their accuracy.
#include "passes/rewrite/structure/Solver.h"

namespace cofactor {

using Kind = Matrix::Kind;
using cof::Combiner;

namespace {

struct Limits {
  /// The most growth that one step of refinement repairs, and the least that needs it.
  double mostGrowth, harmlessGrowth;
  /// For each unit of rank.
  double mostSensitivity;
  /// With a diagonal as even as this, a large low-rank term means that the matrix itself is as badly
  /// conditioned, and a dense factorization would do no better.
  double evenSpread;
};

constexpr Limits singleLimits{1e4, 30, 100, 30}, doubleLimits{1e10, 1e3, 1e4, 1e3};
constexpr double mostCancellation = 100;

/// diag(d) + u @ v.T
struct Parts {
  Formula d, u, v;

  Formula times(Formula x) const { return column(d) * x + matmul(u, matmul(transpose(v), x)); }
};

/// The terms after the diagonal as `u @ v.T`.
std::optional<std::pair<Formula, Formula>> lowRankFactors(const Matrix &a) {
  Formulas us, vs;
  for (const Matrix &term : llvm::drop_begin(a.parts)) {
    const Matrix &product = term.is(Kind::Scaled) ? term.parts[0] : term;
    if (!product.is(Kind::Product))
      return std::nullopt;
    auto [left, right] = splitAtNarrowest(product);
    us.push_back(dense(left));
    vs.push_back(dense(transposed(right)));
    if (Matrix plain = denseMatrix(vs.back()); !plain.flipped)
      vs.back() = plain.value;
    if (term.is(Kind::Scaled))
      vs.back() = term.value * vs.back();
  }
  return std::pair(concatenate(us, 1), concatenate(vs, 1));
}

} // namespace

std::optional<Solver> lowRankSolver(const Matrix &a) {
  Rewriter &rewriter = a.rewriter();
  std::optional<std::pair<Formula, Formula>> factors =
      a.parts[0].is(Kind::Diagonal) ? lowRankFactors(a) : std::nullopt;
  if (!factors)
    return std::nullopt;
  auto [u, v] = *factors;
  Condition isLowRank = Condition::lessEqual(2 * u.dim(1), a.rows);
  if (rewriter.decide(isLowRank) == Truth::False || rewriter.shapes().provablyLessEqual(a.rows, u.dim(1))) {
    declined(rewriter, Rule::Woodbury,
             "the rank is more than half the order, so the dense factorization is as cheap");
    return std::nullopt;
  }
  // A rank that turns out too high is cut to 0, so that the unused small system costs nothing.
  Formula pays = rewriter.condition(isLowRank);
  Size rank = rewriter.shapes().sizeOf(select(pays, rewriter.size(u.dim(1)), rewriter.size(0)).value);
  bool isSymmetric = u.value == v.value;
  if (rank != u.dim(1))
    std::tie(u, v) = std::pair(slice(u, 1, 0, rank), slice(v, 1, 0, rank));

  // One derivative has a closed form, which needs nothing of how the solution was found.
  const Parts moving{diagonalOf(a.parts[0]), factors->first, factors->second};
  bool hasClosedForm = rewriter.order() == 1;
  auto fixed = [=](Formula x) { return hasClosedForm ? stopGradient(x) : x; };
  std::tie(u, v) = std::pair(fixed(u), fixed(v));
  Formula d = fixed(moving.d), least = reduce(abs(d), Combiner::Min), one = identity(d, rank);
  Formula isSingular = ~(1 / least < std::numeric_limits<double>::infinity()) & ~isNan(least);
  // Higher derivatives go back through the small system even if it is not used, so it must be finite.
  Formula reciprocal = column(1 / (rewriter.order() > 1 ? select(isSingular, d.like(1), d) : d));
  Formula update = matmul(transpose(v), u * reciprocal);
  Formulas lu = luOf(one + update);
  Solver capacitance = luSolver(lu[0], lu[1], false);

  // By Cauchy and Schwarz, outer(ofV, ofU) bounds the terms that were summed into the capacitance matrix.
  // Their rounding errors reach a solve amplified by `growth`, and the determinant by `sensitivity`.
  const Limits &limits = d.dtype() == DType::F32 ? singleLimits : doubleLimits;
  auto weightedSquares = [&](Formula x) { return reduce(x * x * abs(reciprocal), Combiner::Sum, 0); };
  // For a covariance they are the diagonal of `update`, which saves a pass over `u`.
  Formula ofU =
      sqrt(isSymmetric ? rewriter.choose(
                             reduce(d, Combiner::Min) > 0, [&] { return Formulas{diagonalOf(update)}; },
                             [&] { return Formulas{weightedSquares(u)}; })[0]
                       : weightedSquares(u));
  Formula ofV = isSymmetric ? ofU : sqrt(weightedSquares(v)), growth = sum(ofU * ofV);
  Formula sensitivity = sum(abs(transpose(capacitance.solve(one))) * (one + column(ofV) * ofU));
  Formula width = cast(rewriter.size(rank), d.dtype());
  Formula isExcused = (least > 0) & ~isSingular & (largest(abs(d)) <= limits.evenSpread * least);
  // Large factors may cancel, as in an update and a downdate. The trace shows what is left of them.
  if (!isSymmetric) {
    Formula left = abs(sum(diagonalOf(update))), halfTheDigits = d.like(1 / std::sqrt(epsilonOf(d.dtype())));
    isExcused = isExcused & ((growth <= limits.harmlessGrowth) |
                             (sensitivity <= maximum(mostCancellation * width * left, halfTheDigits)));
  }
  // NaN among the inputs fails none of these tests, and so comes out without the dense matrix being built.
  Formula isSensitive = ~(sensitivity <= limits.mostSensitivity * width) & ~isNan(growth);
  if (rewriter.order() > 1) {
    // A diagonal entry of the inverse is (1 - leverage) / d, and each derivative cancels by that factor
    // again.
    Formula leverage = sum(matmul(u * reciprocal, capacitance.solve(one)) * v, 1);
    isSensitive = isSensitive | any(abs(1 - leverage) < std::pow(limits.mostGrowth, -1.0 / rewriter.order()));
  }
  Formula trusted = pays & (isExcused | ~(isSingular | (growth > limits.mostGrowth) | isSensitive));
  // The condition number is at least growth / (rank * spread), and a dense factorization loses that much too.
  Formula excess = width * largest(abs(d)) / least;
  Formula isHarmless =
      (growth <= limits.harmlessGrowth) |
      ((excess <= limits.harmlessGrowth) & (growth <= limits.harmlessGrowth * limits.harmlessGrowth));
  Formula refines = ~isHarmless & (growth <= limits.mostGrowth);

  auto woodbury = [=, u = u, v = v](Formula b) {
    fired(*b.rewriter, Rule::Woodbury);
    auto once = [&](Formula x) {
      return (x - matmul(u, capacitance.solve(matmul(transpose(v), x * reciprocal)))) * reciprocal;
    };
    Formula x = once(b);
    auto refined = [&] { return Formulas{x + once(b - Parts{d, u, v}.times(x))}; };
    Formula result = b.rewriter->choose(~refines, [&] { return Formulas{x}; }, refined)[0];
    // Neither side is rare.
    result.value.getDefiningOp()->removeAttr(guardAttr);
    return result;
  };
  auto lemma = [=] {
    fired(*d.rewriter, Rule::DeterminantLemma);
    LogDet total = LogDet::ofProduct(d) * capacitance.logDet();
    return LogDet{total.sign + 0, total.logAbs};
  };

  Size n = a.rows;
  Formulas standby = unless(trusted, {d, rewriter.size(0)}, {Shape{n, n}, Shape{n}},
                            [&] { return luOf(fixed(rebuilt(a))); });
  auto denseSolver = [=] { return luSolver(reshape(standby[0], {n, n}), reshape(standby[1], n), false); };
  Solver solver = eitherSolver(trusted, {woodbury, lemma, nullptr}, denseSolver);
  if (!hasClosedForm)
    return solver;

  // The slopes of the logarithm in d, v and u: the diagonal of inv(a), inv(a) @ u and inv(a).T @ v. The rows
  // of the last two still lack a factor, which their users apply, so that `u / d` need not stay in the cache.
  auto slopesByLemma = [=, u = u, v = v] {
    Formula inverse = capacitance.solve(one), ofV = matmul(u, inverse), factor = 1 / d;
    Formulas slopes = {(1 - sum(ofV * v, 1) * factor) * factor, factor, reshape(ofV, moving.u.shape())};
    if (!isSymmetric)
      slopes.push_back(reshape(matmul(v, transpose(inverse)), moving.u.shape()));
    return slopes;
  };
  auto denseSlopes = [=] {
    Formula inverse = denseSolver().solve(identity(d, n));
    Formulas slopes = {diagonalOf(inverse), broadcast(d.like(1), n), matmul(inverse, stopGradient(moving.u))};
    if (!isSymmetric)
      slopes.push_back(matmul(transpose(inverse), stopGradient(moving.v)));
    return slopes;
  };
  auto solve = [=](Formula b) {
    Formula x = solver.solve(stopGradient(b));
    return withDerivative(x, [&] { return solver.solve(b - moving.times(x)); });
  };
  auto logDet = [=] {
    LogDet plain = solver.logDet();
    return LogDet{plain.sign, withDerivative(plain.logAbs, [&] {
                    Formulas slopes = trusted.rewriter->choose(trusted, slopesByLemma, denseSlopes);
                    Formula factor = column(slopes[1]), ofV = sum(slopes[2] * factor * moving.v);
                    return sum(slopes[0] * moving.d) +
                           (isSymmetric ? 2 * ofV : ofV + sum(slopes[3] * factor * moving.u));
                  })};
  };
  return Solver{solve, logDet, nullptr};
}

} // namespace cofactor
