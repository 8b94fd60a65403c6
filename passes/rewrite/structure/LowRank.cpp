// Woodbury's identity and the determinant lemma, behind a test of their accuracy.
#include "passes/rewrite/structure/PivotedLowRank.h"

namespace cofactor {

using Kind = Matrix::Kind;
using cof::Combiner;

namespace {

/// Rounding errors may grow by this factor whatever a dense factorization would do.
constexpr double harmless = 64;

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

/// The identity, with `capacitance = eye(k) + v.T @ (u / d)`.
class Woodbury {
public:
  explicit Woodbury(const LowRank &matrix)
      : a(matrix), rewriter(*a.d.rewriter), one(identity(a.d, a.u.dim(1))) {
    Formula least = reduce(abs(a.d), Combiner::Min);
    isSingular = ~isFinite(1 / least);
    // Higher derivatives go back through the small system even if it is not used, so it must be finite.
    reciprocal = column(1 / (rewriter.order() > 1 ? select(isSingular, a.d.like(1), a.d) : a.d));
    Formula update = matmul(transpose(a.v), a.u * reciprocal);
    Formulas lu = luOf(one + update);
    capacitance = luSolver(lu[0], lu[1], false);
    inverse = capacitance.solve(one);

    // By Cauchy and Schwarz, outer(ofV, ofU) bounds the terms that were summed into the capacitance matrix.
    auto weightedSquares = [&](Formula x) { return Formulas{sum(x * x * abs(reciprocal), 0)}; };
    // For a covariance they are the diagonal of `update`, which saves a pass over `u`.
    Formula ofU = sqrt(a.isSymmetric()
                           ? rewriter.choose(
                                 reduce(a.d, Combiner::Min) > 0, [&] { return Formulas{diagonalOf(update)}; },
                                 [&] { return weightedSquares(a.u); })[0]
                           : weightedSquares(a.u)[0]);
    Formula ofV = a.isSymmetric() ? ofU : sqrt(weightedSquares(a.v)[0]);
    growth = sum(ofU * ofV);
    sensitivity = sum(abs(transpose(inverse)) * (one + column(ofV) * ofU));
  }

  /// Whether it is about as accurate as a dense factorization.
  Formula isTrusted() const {
    // One step of refinement leaves the square of growth * eps, which must be some hundred eps at most.
    double mostGrowth = 16 / std::sqrt(epsilonOf(a.d.dtype()));
    auto count = [&](const Size &size) { return cast(rewriter.size(size), a.d.dtype()); };
    // Building the matrix would make n errors of growth / n each, with random signs.
    Formula allowed = harmless * count(a.u.dim(1)) + growth / sqrt(count(a.d.dim(0)));
    // A row with a leverage near 1 has a direction to itself, as a variable in large units does. Then its
    // entries cancel, once for each order of derivative, where a dense factorization loses nothing.
    Formula left = leastUnexplained();
    return ~isSingular & (growth <= mostGrowth) & (sensitivity <= allowed * left) &
           (left > std::pow(harmless, -1.0 / std::max(rewriter.order(), 1)));
  }

  Formula solveOnce(Formula b) const {
    return (b - matmul(a.u, capacitance.solve(matmul(transpose(a.v), b * reciprocal)))) * reciprocal;
  }

  /// Whether the difference in solveOnce() cancelled enough to show its errors, as it does for a `b` in the
  /// span of `u`.
  Formula hasCancelled(Formula b, Formula x) const {
    auto byColumn = [&] {
      Formula each = sensitivity / cast(rewriter.size(a.u.dim(1)), b.dtype());
      return Formulas{
          any(each * each * sum(b * b * abs(reciprocal), 0) > harmless * sum(x * x * abs(column(a.d)), 0))};
    };
    Formula isTame = growth <= harmless;
    return evenChoice(isTame, [&] { return Formulas{~isTame}; }, byColumn);
  }

  Formula refined(Formula b, Formula x, Formula refines) const {
    return evenChoice(
        ~refines, [&] { return Formulas{x}; }, [&] { return Formulas{x + solveOnce(b - a.times(x))}; });
  }

  LogDet logDet() const {
    LogDet total = LogDet::ofProduct(a.d) * capacitance.logDet();
    return {total.sign + 0, total.logAbs};
  }

  /// The rows of the last two still lack the factor 1 / d, so that `u / d` need not stay in the cache.
  LowRankSlopes slopes() const {
    Formulas slopes = {unexplained() * (1 / a.d), matmul(a.u, inverse)};
    if (!a.isSymmetric())
      slopes.push_back(matmul(a.v, transpose(inverse)));
    return slopes;
  }

private:
  Formula evenChoice(Formula condition, llvm::function_ref<Formulas()> onTrue,
                     llvm::function_ref<Formulas()> onFalse) const {
    Formula result = rewriter.choose(condition, onTrue, onFalse)[0];
    // Neither side is rare.
    result.value.getDefiningOp()->removeAttr(guardAttr);
    return result;
  }

  /// One less each row's leverage. The diagonal of the inverse is this over d.
  Formula unexplained() const { return 1 - sum(matmul(a.u, inverse) * a.v, 1) * (1 / a.d); }

  /// The least size of those, or 1/2 if a cheap bound shows that none is smaller.
  Formula leastUnexplained() const {
    Formula half = a.d.like(0.5);
    auto exactly = [&] {
      return Formulas{minimum(reduce(abs(stopGradient(unexplained())), Combiner::Min), half)};
    };
    // A derivative is likely to need the product anyway.
    if (rewriter.order() > 0)
      return exactly()[0];
    Formula bounds = sum(a.v * a.v * sum(abs(inverse), 1) + a.u * a.u * sum(abs(inverse), 0), 1);
    return evenChoice(every(bounds < abs(a.d)), [&] { return Formulas{half}; }, exactly);
  }

  LowRank a;
  Rewriter &rewriter;
  Formula one, isSingular, reciprocal, inverse;
  Solver capacitance;
  /// The rounding errors of the capacitance matrix reach a solve amplified by the first, and the determinant
  /// by the second.
  Formula growth, sensitivity;
};

} // namespace

std::optional<Solver> lowRankSolver(const Matrix &a) {
  Rewriter &rewriter = a.rewriter();
  std::optional<std::pair<Formula, Formula>> factors =
      a.parts[0].is(Kind::Diagonal) ? lowRankFactors(a) : std::nullopt;
  if (!factors)
    return std::nullopt;
  const LowRank moving{diagonalOf(a.parts[0]), factors->first, factors->second};
  Size width = moving.u.dim(1);
  Condition isLowRank = Condition::lessEqual(2 * width, a.rows);
  if (rewriter.decide(isLowRank) == Truth::False || rewriter.shapes().provablyLessEqual(a.rows, width)) {
    declined(rewriter, Rule::Woodbury,
             "the rank is more than half the order, so the dense factorization is as cheap");
    return std::nullopt;
  }
  // A rank that turns out too high is cut to 0, so that the unused small system costs nothing.
  Formula pays = rewriter.condition(isLowRank);
  Size rank = rewriter.shapes().sizeOf(select(pays, rewriter.size(width), rewriter.size(0)).value);

  // One derivative has a closed form, which needs nothing of how the solution was found.
  bool hasClosedForm = rewriter.order() == 1;
  LowRank fixed = hasClosedForm ? moving.with(stopGradient) : moving;
  Woodbury fast(
      fixed.with([&](Formula x) { return x.rank() == 2 && rank != width ? slice(x, 1, 0, rank) : x; }));
  Formula trusted = pays & fast.isTrusted();
  PivotedLowRank careful(fixed, rank, trusted);

  auto solve = [=](Formula given) {
    fired(*given.rewriter, Rule::Woodbury);
    Formula b = hasClosedForm ? stopGradient(given) : given, first = fast.solveOnce(b);
    Formula refines = fast.hasCancelled(stopGradient(b), stopGradient(first));
    auto solved = [&](Formula right, llvm::function_ref<Formula()> once) {
      return b.rewriter->choose(
          trusted, [&] { return Formulas{fast.refined(right, once(), refines)}; },
          [&] { return Formulas{reshape(careful.solver().solve(right), b.shape())}; }, b.shape())[0];
    };
    Formula x = solved(b, [&] { return b.rewriter->order() <= 1 ? first : fast.solveOnce(b); });
    if (!hasClosedForm)
      return x;
    return withDerivative(x, [&] {
      Formula residual = given - moving.times(x);
      return solved(residual, [&] { return fast.solveOnce(residual); });
    });
  };

  // The second is a factor of the rows of those after it.
  auto slopes = [=] {
    auto withFactor = [&](LowRankSlopes parts, Formula factor) {
      for (Formula &part : llvm::drop_begin(parts))
        part = reshape(part, moving.u.shape());
      parts.insert(parts.begin() + 1, factor);
      return parts;
    };
    return trusted.rewriter->choose(
        trusted, [&] { return withFactor(fast.slopes(), 1 / fixed.d); },
        [&] { return withFactor(careful.slopes(), broadcast(fixed.d.like(1), fixed.d.shape())); });
  };
  auto logDet = [=] {
    fired(*trusted.rewriter, Rule::DeterminantLemma);
    LogDet plain = eitherSolver(trusted, {nullptr, [=] { return fast.logDet(); }, nullptr}, [=] {
                     return careful.solver();
                   }).logDet();
    if (!hasClosedForm)
      return plain;
    return LogDet{plain.sign, withDerivative(plain.logAbs, [&] {
                    Formulas parts = slopes();
                    Formula factor = column(parts[1]), ofV = sum(parts[2] * factor * moving.v);
                    return sum(parts[0] * moving.d) +
                           (moving.isSymmetric() ? 2 * ofV : ofV + sum(parts[3] * factor * moving.u));
                  })};
  };
  return Solver{solve, logDet, nullptr};
}

} // namespace cofactor
