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
  /// With a diagonal as even as this, large growth means that the matrix itself is as badly conditioned, and
  /// a dense factorization would do no better.
  double evenSpread;
};

constexpr Limits singleLimits{1e4, 30, 100, 30}, doubleLimits{1e10, 1e3, 1e4, 1e3};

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
  if (rank != u.dim(1))
    std::tie(u, v) = std::pair(slice(u, 1, 0, rank), slice(v, 1, 0, rank));

  Formula d = diagonalOf(a.parts[0]), w = u / column(d), one = identity(d, rank);
  Formulas lu = luOf(one + matmul(transpose(v), w));
  Solver capacitance = luSolver(lu[0], lu[1], false);

  // By Cauchy and Schwarz, outer(ofV, ofU) bounds the terms that were summed into the capacitance matrix.
  // Their rounding errors reach a solve amplified by `growth`, and the determinant by `sensitivity`.
  const Limits &limits = d.dtype() == DType::F32 ? singleLimits : doubleLimits;
  auto weightedNorms = [&](Formula x) { return sqrt(reduce(x * x / column(abs(d)), Combiner::Sum, 0)); };
  Formula ofU = weightedNorms(u), ofV = weightedNorms(v), growth = sum(ofU * ofV);
  Formula sensitivity = sum(abs(transpose(capacitance.solve(one))) * (one + column(ofV) * ofU));
  Formula least = reduce(abs(d), Combiner::Min);
  Formula isEven = (least > 0) & (largest(abs(d)) <= limits.evenSpread * least);
  // NaN among the inputs fails none of these tests, and so comes out without the dense matrix being built.
  Formula isSensitive =
      ~(sensitivity <= limits.mostSensitivity * cast(rewriter.size(rank), d.dtype())) & ~isNan(growth);
  Formula trusted = pays & (isEven | ~(equal(least, 0) | (growth > limits.mostGrowth) | isSensitive));
  Formula refines = (growth > limits.harmlessGrowth) & (growth <= limits.mostGrowth);

  auto woodbury = [=, u = u, v = v](Formula b) {
    fired(*b.rewriter, Rule::Woodbury);
    auto once = [&](Formula x) {
      return (x - matmul(u, capacitance.solve(matmul(transpose(v), x / column(d))))) / column(d);
    };
    Formula x = once(b);
    auto refined = [&] { return Formulas{x + once(b - column(d) * x - matmul(u, matmul(transpose(v), x)))}; };
    return b.rewriter->choose(~refines, [&] { return Formulas{x}; }, refined)[0];
  };
  auto lemma = [=] {
    fired(*d.rewriter, Rule::DeterminantLemma);
    LogDet total = LogDet::ofProduct(d) * capacitance.logDet();
    return LogDet{total.sign + 0, total.logAbs};
  };

  Size n = a.rows;
  Formulas standby =
      unless(trusted, {d, rewriter.size(0)}, {Shape{n, n}, Shape{n}}, [&] { return luOf(rebuilt(a)); });
  return eitherSolver(trusted, {woodbury, lemma, nullptr},
                      [=] { return luSolver(reshape(standby[0], {n, n}), reshape(standby[1], n), false); });
}

} // namespace cofactor
