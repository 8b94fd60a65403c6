// Solves with, and takes the determinant of, a = diag(d) + u @ v.T, where `u` and `v` are n by k. With w = u
// / d and the k by k capacitance matrix c = eye(k) + v.T @ w:
//
//   inv(a) @ b = b / d - w @ inv(c) @ v.T @ (b / d)     Woodbury's identity
//   det(a)     = prod(d) * det(c)                       the matrix determinant lemma
//
// Both cost O(n k^2), but neither is backward stable: they cancel where the low-rank part dwarfs the
// diagonal. So the code estimates its own error at run time, and gives way to PivotedLowRank where that is
// too large.
#include "passes/rewrite/structure/PivotedLowRank.h"

namespace cofactor {

using Kind = Matrix::Kind;
using cof::Combiner;

namespace {

/// The factor by which our rounding errors may exceed those of a dense factorization. The other
/// tolerances here follow from it. A good dense solve errs by about 4 eps, and 64 times that is the highest
/// power of 2 within the 300 eps that docs/rewrites.md promises.
constexpr double allowedAmplification = 64;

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

/// The two identities, with the estimates of their errors.
class Woodbury {
public:
  explicit Woodbury(const LowRank &matrix)
      : a(matrix), rewriter(*a.d.rewriter), one(identity(a.d, a.u.dim(1))) {
    estimateErrors(factorCapacitance());
  }

  /// Whether the identities are about as accurate as a dense factorization.
  Formula isTrusted() const { return ~isSingular & solveIsAccurate() & determinantIsAccurate(); }

  Formula solveOnce(Formula b) const {
    return (b - matmul(a.u, capacitance.solve(matmul(transpose(a.v), b * reciprocal)))) * reciprocal;
  }

  /// Whether the difference in solveOnce() cancelled enough to show its errors, as it does for a `b` in the
  /// span of `u`. In the norms that scale `d` to 1, both of its terms are about as large as `b`, and the
  /// second has a relative error of sensitivity / k roundings. So the error of `x` is about sensitivity / k *
  /// |b| / |x| roundings. Its square is compared with the allowed factor, so refinement starts from 8
  /// roundings, well before the limit, since this is an estimate and no bound.
  Formula hasCancelled(Formula b, Formula x) const {
    auto byColumn = [&] {
      Formula each = sensitivity / cast(rewriter.size(a.u.dim(1)), b.dtype());
      return Formulas{any(each * each * sum(b * b * abs(reciprocal), 0) >
                          allowedAmplification * sum(x * x * abs(column(a.d)), 0))};
    };
    // |b| / |x| is at most the norm of the scaled matrix, 1 + growth, so a small growth settles it for every
    // `b`.
    Formula isMild = growth <= allowedAmplification;
    return evenChoice(isMild, [&] { return Formulas{~isMild}; }, byColumn);
  }

  Formula refined(Formula b, Formula x, Formula refines) const {
    return evenChoice(
        ~refines, [&] { return Formulas{x}; }, [&] { return Formulas{x + solveOnce(b - a.times(x))}; });
  }

  LogDet logDet() const {
    LogDet total = LogDet::ofProduct(a.d) * capacitance.logDet();
    return {total.sign + 0, total.logAbs};
  }

  /// The rows of the slopes in `v` and `u` still lack the factor 1 / d, so that `u / d` need not stay in the
  /// cache.
  LowRankSlopes slopes() const {
    Formulas slopes = {unexplained() * (1 / a.d), matmul(a.u, inverse)};
    if (!a.isSymmetric())
      slopes.push_back(matmul(a.v, transpose(inverse)));
    return slopes;
  }

private:
  /// Returns v.T @ w.
  Formula factorCapacitance() {
    isSingular = ~isFinite(1 / reduce(abs(a.d), Combiner::Min));
    // Higher derivatives go back through the small system even if it is not used, so it must be finite.
    reciprocal = column(1 / (rewriter.order() > 1 ? select(isSingular, a.d.like(1), a.d) : a.d));
    Formula update = matmul(transpose(a.v), a.u * reciprocal);
    Formulas lu = luOf(one + update);
    capacitance = luSolver(lu[0], lu[1], false);
    inverse = capacitance.solve(one);
    return update;
  }

  /// Entry (i, j) of `update` is a sum whose terms, by the Cauchy-Schwarz inequality, add up in magnitude to
  /// at most normsOfV[i] * normsOfU[j], where the columns' norms are weighted by 1 / |d|. Its rounding error
  /// is about eps times that.
  void estimateErrors(Formula update) {
    auto weightedSquares = [&](Formula x) { return Formulas{sum(x * x * abs(reciprocal), 0)}; };
    // For a covariance they are the diagonal of `update`, which saves a pass over `u`.
    Formula normsOfU = sqrt(a.isSymmetric() ? rewriter.choose(
                                                  reduce(a.d, Combiner::Min) > 0,
                                                  [&] { return Formulas{diagonalOf(update)}; },
                                                  [&] { return weightedSquares(a.u); })[0]
                                            : weightedSquares(a.u)[0]);
    Formula normsOfV = a.isSymmetric() ? normsOfU : sqrt(weightedSquares(a.v)[0]);
    growth = sum(normsOfU * normsOfV);
    // A change e of the capacitance matrix changes log |det| by sum(inv(c).T * e).
    sensitivity = sum(abs(transpose(inverse)) * (one + column(normsOfV) * normsOfU));
  }

  /// One solve has a relative error of growth * eps, and a step of refinement squares that. With growth at
  /// most 16 / sqrt(eps), what is left is 256 eps, which is the allowed factor times the 4 eps of a good
  /// dense solve.
  Formula solveIsAccurate() const {
    constexpr double roundingsOfDenseSolve = 4;
    return growth <= std::sqrt(roundingsOfDenseSolve * allowedAmplification / epsilonOf(a.d.dtype()));
  }

  Formula determinantIsAccurate() const {
    auto count = [&](const Size &size) { return cast(rewriter.size(size), a.d.dtype()); };
    // A perfectly conditioned capacitance matrix has a sensitivity of k, which may grow by the allowed
    // factor. A dense method has errors too: building the matrix makes n of growth / n roundings each, with
    // random signs.
    Formula allowed = allowedAmplification * count(a.u.dim(1)) + growth / sqrt(count(a.d.dim(0)));
    // The diagonal of the inverse is (1 - leverage) / d, so a leverage near 1 magnifies errors by 1 / (1 -
    // leverage). A variable in large units has such a row, and a dense factorization loses nothing there.
    // Each order of derivative cancels once more, so the p-th power of that factor must be within the allowed
    // one.
    Formula least = leastUnexplained();
    return (sensitivity <= allowed * least) &
           (least > std::pow(allowedAmplification, -1.0 / std::max(rewriter.order(), 1)));
  }

  /// A branch of which neither side is rare.
  Formula evenChoice(Formula condition, llvm::function_ref<Formulas()> onTrue,
                     llvm::function_ref<Formulas()> onFalse) const {
    Formula result = rewriter.choose(condition, onTrue, onFalse)[0];
    result.value.getDefiningOp()->removeAttr(guardAttr);
    return result;
  }

  /// 1 - leverage for each row, where the leverages are the diagonal of w @ inv(c) @ v.T.
  /// The diagonal of the inverse is this over d.
  Formula unexplained() const { return 1 - sum(matmul(a.u, inverse) * a.v, 1) * (1 / a.d); }

  /// The least magnitude of unexplained(), but at most 1/2. Above that it would change the tests by less than
  /// a bit, and a bound that needs no product can often show as much.
  Formula leastUnexplained() const {
    Formula half = a.d.like(0.5);
    auto exactly = [&] {
      return Formulas{minimum(reduce(abs(stopGradient(unexplained())), Combiner::Min), half)};
    };
    // A derivative is likely to need the product anyway.
    if (rewriter.order() > 0)
      return exactly()[0];
    // |u[i] * inverse[i, j] * v[j]| <= |inverse[i, j]| * (u[i]^2 + v[j]^2) / 2, so this is at least twice a
    // row's leverage times |d|.
    Formula bounds = sum(a.v * a.v * sum(abs(inverse), 1) + a.u * a.u * sum(abs(inverse), 0), 1);
    return evenChoice(every(bounds < abs(a.d)), [&] { return Formulas{half}; }, exactly);
  }

  LowRank a;
  Rewriter &rewriter;
  Formula one, isSingular, reciprocal, inverse;
  Solver capacitance;
  /// The errors of a solve and of log |det|, in units of eps. `growth` bounds the norm of the low-rank part
  /// beside that of the diagonal.
  Formula growth, sensitivity;
};

} // namespace

/// With the product that checks them, the identities take about 4 n k^2 + 3 k^3 operations. At k = n / 2
/// that is 1.4 n^3, which nears the 1.7 n^3 of building the matrix and factoring it.
static Condition isLow(const Size &rank, const Size &order) { return Condition::lessEqual(2 * rank, order); }

std::optional<Condition> lowRankTest(const Matrix &a) {
  std::optional<std::pair<Formula, Formula>> factors =
      a.is(Kind::Sum) && a.parts[0].is(Kind::Diagonal) ? lowRankFactors(a) : std::nullopt;
  return factors ? std::optional(isLow(factors->first.dim(1), a.rows)) : std::nullopt;
}

std::optional<Solver> lowRankSolver(const Matrix &a) {
  Rewriter &rewriter = a.rewriter();
  std::optional<std::pair<Formula, Formula>> factors =
      a.parts[0].is(Kind::Diagonal) ? lowRankFactors(a) : std::nullopt;
  if (!factors)
    return std::nullopt;
  const LowRank moving{diagonalOf(a.parts[0]), factors->first, factors->second};
  Size width = moving.u.dim(1);
  Condition isLowRank = isLow(width, a.rows);
  if (rewriter.decide(isLowRank) == Truth::False || rewriter.shapes().provablyLessEqual(a.rows, width)) {
    declined(rewriter, Rule::Woodbury,
             "the rank is more than half the order, so the dense factorization is as cheap");
    return std::nullopt;
  }
  // If the rank at run time exceeds n / 2 the dense route is taken, so we slice the factors to zero columns
  // and skip their cost.
  Formula isCheaperThanDense = rewriter.condition(isLowRank);
  Size rank =
      rewriter.shapes().sizeOf(select(isCheaperThanDense, rewriter.size(width), rewriter.size(0)).value);

  // A first derivative has a closed form, so it need not go back through the steps that found the solution.
  bool hasClosedForm = rewriter.order() == 1;
  LowRank fixed = hasClosedForm ? moving.with(stopGradient) : moving;
  Woodbury fast(
      fixed.with([&](Formula x) { return x.rank() == 2 && rank != width ? slice(x, 1, 0, rank) : x; }));
  Formula trusted = isCheaperThanDense & fast.isTrusted();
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

  // The slope in `d`, then a vector, then the slopes in `v` and `u`, whose rows are still to be multiplied by
  // it.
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
                    Formula factor = column(parts[1]), throughV = sum(parts[2] * factor * moving.v);
                    return sum(parts[0] * moving.d) + (moving.isSymmetric()
                                                           ? 2 * throughV
                                                           : throughV + sum(parts[3] * factor * moving.u));
                  })};
  };
  return Solver{solve, logDet, nullptr};
}

} // namespace cofactor
