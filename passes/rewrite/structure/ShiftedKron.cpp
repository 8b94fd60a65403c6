// Solves and determinants of c * kron(a, b, ...) + s * eye(n), for symmetric factors. With the eigenvalues wa
// and wb and the eigenvectors qa and qb of the factors,
//
//     c * kron(a, b) + s * eye(n) = q @ diag(c * kron(wa, wb) + s) @ q.T,  where q = kron(qa, qb).
//
// Eigenvectors have no derivative at repeated eigenvalues. So the basis q is held fixed, and the derivatives
// come from other formulas that are written in that basis.
#include "passes/rewrite/structure/Solver.h"

namespace cofactor {

using Kind = Matrix::Kind;

namespace {

struct ShiftedKron {
  Matrix whole;
  std::vector<Matrix> factors;
  /// The scalars c and s. `scale` is null if there is no c.
  Formula scale, shift;
  /// The eigenvalues and the eigenvectors of each factor. The basis of a diagonal factor is null.
  Formulas eigenvalues, bases;
  /// How much the errors of the eigenvalues, which are ulps of the largest, are amplified.
  Formula loss;

  static Formula kronOfAll(ArrayRef<Formula> vectors) {
    return vectors.size() == 1 ? vectors[0] : kron(kronOfAll(vectors.drop_back()), vectors.back());
  }

  Formula spectrumFrom(ArrayRef<Formula> diagonals) const {
    return (scale ? scale * kronOfAll(diagonals) : kronOfAll(diagonals)) + shift;
  }

  Formula fixedSpectrum() const { return stopGradient(spectrumFrom(eigenvalues)); }

  Shape orders() const {
    return llvm::map_to_vector<4>(factors, [](const Matrix &factor) { return factor.rows; });
  }

  Formula applyFixedInverse(Formula x) const {
    x = alongFactors(orders(), x,
                     [&](size_t i, Formula y) { return bases[i] ? matmul(transpose(bases[i]), y) : y; });
    return alongFactors(orders(), x / column(fixedSpectrum()),
                        [&](size_t i, Formula y) { return bases[i] ? matmul(bases[i], y) : y; });
  }

  /// The product with `x`. Unlike multiply(), it does not test its result for overflow, so a backward pass
  /// need not compute that result.
  Formula times(Formula x) const {
    Formula product = alongFactors(orders(), x, [&](size_t i, Formula y) { return multiply(factors[i], y); });
    return (scale ? scale * product : product) + shift * x;
  }

  /// Variables in mixed units do not harm a dense factorization, but `eigh` loses the small ones. So a factor
  /// whose diagonal entries differ widely is decomposed again: in f64 if it is f32, or else by Jacobi's
  /// method. That method is so slow that a large factor gets it only if half the digits would be lost.
  void redecomposeBadlyScaledFactors() {
    constexpr double unevenSpread = 16, harmless = 64;
    constexpr int64_t largestQuick = 64;
    Rewriter &rewriter = whole.rewriter();
    Formula sizes = abs(fixedSpectrum());
    loss = (largest(sizes) + abs(stopGradient(shift))) / reduce(sizes, cof::Combiner::Min);
    for (auto [factor, values, basis] : llvm::zip_equal(factors, eigenvalues, bases)) {
      if (!basis)
        continue;
      Formula a = stopGradient(dense(factor)), units = abs(diagonalOf(a));
      Formula isUneven =
          (largest(units) > unevenSpread * reduce(units, cof::Combiner::Min)) & ~(loss <= harmless);
      Formula losesHalfTheDigits = ~(loss <= 1 / std::sqrt(epsilonOf(DType::F64)));
      auto inDouble = [&](ArrayRef<StringRef> flags) {
        return llvm::map_to_vector<2>(matrixOp("eigh", cast(a, DType::F64), 2, flags),
                                      [&](Formula x) { return cast(x, a.dtype()); });
      };
      auto graded = [&] { return inDouble({"graded"}); };
      bool isSingle = a.dtype() == DType::F32;
      auto again = [&] {
        return isSingle ? rewriter.choose(
                              ~losesHalfTheDigits, [&] { return inDouble({}); }, graded)
                        : graded();
      };
      Formula redoes = isSingle
                           ? isUneven
                           : isUneven & (losesHalfTheDigits | (rewriter.size(factor.rows) <= largestQuick));
      Formulas eigen =
          rewriter.choose(~redoes, [&, &w = values, &q = basis] { return Formulas{w, q}; }, again);
      std::tie(values, basis) = std::pair(eigen[0], eigen[1]);
    }
  }

  /// Each step of refinement with the fixed inverse gets one more order of derivatives right.
  Formula solve(Formula b) const {
    Formula value = stopGradient(applyFixedInverse(b)), x = value;
    for (int order = b.rewriter->order(); order > 0; --order)
      x = withDerivative(value, [&] { return x + applyFixedInverse(b - times(x)); });
    return x;
  }

  /// In the fixed basis the matrix is a diagonal d plus a small rest e. Up to the second order,
  /// log det = sum(log(d)) - sum(e * e.T / outer(d, d)) / 2.
  Formula modelOfLogDet(bool isCurved) const {
    Formulas diagonals, squares;
    for (auto [factor, values, basis] : llvm::zip_equal(factors, eigenvalues, bases)) {
      Formula moved = basis ? matmul(dense(factor), basis) : Formula();
      Formula own = basis ? einsum("ki,ki->i", {basis, moved}) : values;
      diagonals.push_back(isCurved || !basis ? own : withDerivative(values, [&] { return own; }));
      if (isCurved) {
        Formula rotated = basis ? matmul(transpose(basis), moved) : diagonalMatrix(values);
        squares.push_back(rotated * transpose(rotated));
      }
    }
    // A singular matrix has no derivative. Turning a zero eigenvalue into NaN says so, and spares the
    // backward pass the slower products that a pole needs.
    Formula spectrum = spectrumFrom(diagonals);
    Formula model = sum(log(abs(select(equal(spectrum, 0), notANumberLike(spectrum), spectrum))));
    if (!isCurved)
      return model;
    Formula weights = column(1 / fixedSpectrum());
    Formula all = sum(weights * alongFactors(orders(), weights,
                                             [&](size_t i, Formula y) { return matmul(squares[i], y); }));
    Formula onDiagonal =
        column(kronOfAll(llvm::map_to_vector(squares, [](Formula square) { return diagonalOf(square); })));
    Formula rest = all - sum(weights * weights * onDiagonal);
    return model - 0.5 * (scale ? scale * scale * rest : rest);
  }

  LogDet logDet() const {
    LogDet plain = LogDet::ofProduct(fixedSpectrum());
    // The rest e holds the errors of `eigh`, so the second-order term also corrects a first derivative.
    // Without it, the slope in a factor errs by up to 0.4 eps times the amplification, and 300 eps are
    // allowed.
    constexpr double mostUncorrected = 750;
    auto model = [&](bool isCurved) { return [=, this] { return Formulas{modelOfLogDet(isCurved)}; }; };
    return {plain.sign, withDerivative(plain.logAbs, [&] {
              if (shift.rewriter->order() > 1)
                return modelOfLogDet(true);
              return shift.rewriter->choose(loss <= mostUncorrected, model(false), model(true))[0];
            })};
  }
};

StringRef obstacle(const Matrix &diagonal, const Matrix &product) {
  if (diagonal.value.rank() > 0)
    return "the diagonal term is not a multiple of the identity";
  // That the product is symmetric is not enough: so is that of two skew-symmetric factors.
  if (!llvm::all_of(product.parts, [](const Matrix &factor) { return factor.facts.symmetric; }))
    return "a factor is not known to be symmetric; `assume(a, \"symmetric\")` on each would allow it";
  return diagonal.rewriter().order() > 2 ? "more than two derivatives are taken of it" : "";
}

} // namespace

std::optional<Solver> shiftedKronSolver(const Matrix &a) {
  if (a.parts.size() != 2 || !a.parts[0].is(Kind::Diagonal))
    return std::nullopt;
  const Matrix &term = a.parts[1], &product = term.is(Kind::Scaled) ? term.parts[0] : term;
  if (!product.is(Kind::Kron))
    return std::nullopt;
  if (StringRef reason = obstacle(a.parts[0], product); !reason.empty()) {
    declined(a.rewriter(), Rule::KronPlusIdentity, reason);
    return std::nullopt;
  }
  ShiftedKron matrix{a, product.parts, term.is(Kind::Scaled) ? term.value : Formula(), a.parts[0].value};
  for (const Matrix &factor : product.parts) {
    Formulas eigen = factor.is(Kind::Diagonal) ? Formulas{diagonalOf(factor), Formula()}
                                               : matrixOp("eigh", stopGradient(dense(factor)), 2);
    matrix.eigenvalues.push_back(eigen[0]);
    matrix.bases.push_back(eigen[1]);
  }
  matrix.redecomposeBadlyScaledFactors();
  return reporting({[=](Formula b) { return matrix.solve(b); }, [=] { return matrix.logDet(); }, nullptr},
                   a.rewriter(), Rule::KronPlusIdentity, Rule::KronPlusIdentity);
}

} // namespace cofactor
