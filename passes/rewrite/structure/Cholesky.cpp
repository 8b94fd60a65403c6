// Cholesky factors that keep the structure of their matrix, which is diagonal, block-diagonal or a Kronecker
// product: cholesky(kron(a, b)) = kron(cholesky(a), cholesky(b)).
#include "passes/rewrite/structure/Matrix.h"

namespace cofactor {

using Kind = Matrix::Kind;

static Matrix anyCholeskyOf(const Matrix &a) {
  std::optional<Matrix> factor = choleskyOf(a);
  return factor ? *factor : denseMatrix(matrixOp("cholesky", dense(a))[0], {.lower = true});
}

static Formula hasFailed(const Matrix &factor) { return any(isNan(diagonalOf(factor))); }

/// Whether a symmetric Kronecker product is definite although some factor, or the scale, is not: that takes
/// an even number of negative definite ones.
static Formula signsCancel(const Matrix &kron, ArrayRef<Matrix> factors, Formula scale) {
  Formula isPossible = abs(scale) > 0, isOdd = scale < 0;
  for (auto [part, factor] : llvm::zip_equal(kron.parts, factors)) {
    Formula isNegative = hasFailed(factor) & ~hasFailed(anyCholeskyOf(scaled(part, scale.like(-1))));
    isPossible = isPossible & (isNegative | ~hasFailed(factor));
    isOdd = apply("xor", {isOdd, isNegative});
  }
  return isPossible & ~isOdd;
}

/// Factors `whole`, which is `scale * kron`. A dense factorization reads only the lower triangle, but that
/// holds both triangles of every factor except the first. So those factors must be symmetric, or else we fall
/// back on the dense matrix. A matrix that is just not definite gets its NaN from the factors, and is never
/// built.
static Matrix kronCholesky(const Matrix &whole, const Matrix &kron, Formula scale) {
  Rewriter &rewriter = kron.rewriter();
  fired(rewriter, Rule::KronCholesky);
  // A computed inverse is asymmetric by its condition number times eps. A product that is too large to build
  // is therefore given the looser tolerance of `assume`.
  constexpr double ulps = 8;
  constexpr int64_t largestBuilt = 1024;
  double epsilon = epsilonOf(scale.dtype());
  Formula tolerance = select(rewriter.size(whole.rows) <= largestBuilt, scale.like(ulps * epsilon),
                             scale.like(std::sqrt(epsilon)));
  Formula no = rewriter.of(rewriter.graph().boolean(false)), someIsAsymmetric = no, fails = ~(scale > 0);
  std::vector<Matrix> factors;
  for (const Matrix &part : kron.parts) {
    if (!factors.empty() && !part.facts.symmetric)
      someIsAsymmetric = someIsAsymmetric | isAsymmetric(dense(part), tolerance);
    fails = fails | hasFailed(factors.emplace_back(anyCholeskyOf(part)));
  }
  Formula cancel = rewriter.choose(
      ~fails, [&] { return Formulas{no}; }, [&] { return Formulas{signsCancel(kron, factors, scale)}; })[0];
  Matrix fast = kronOf(factors);
  if (whole.is(Kind::Scaled))
    fast = scaled(fast, select(scale > 0, sqrt(scale), notANumberLike(scale)));
  return guarded(~(someIsAsymmetric | cancel), fast, [&] { return matrixOp("cholesky", rebuilt(whole))[0]; },
                 {.lower = true});
}

std::optional<Matrix> choleskyOf(const Matrix &a) {
  if (a.is(Kind::Diagonal)) {
    fired(a.rewriter(), Rule::DiagonalFactor);
    return diagonal(select(a.value > 0, sqrt(a.value), notANumberLike(a.value)), a.rows);
  }
  if (a.is(Kind::Blocks) && a.hasSquareParts()) {
    fired(a.rewriter(), Rule::BlockFactor);
    return blocksOf(llvm::map_to_vector<0>(a.parts, anyCholeskyOf));
  }
  const Matrix &core = a.is(Kind::Scaled) ? a.parts[0] : a;
  if (!core.is(Kind::Kron))
    return std::nullopt;
  if (hasSymmetricCrossTerms(core)) {
    declined(a.rewriter(), Rule::KronCholesky,
             "a second derivative is taken, and the factors are not known to be symmetric; `assume(a, "
             "\"symmetric\")` on each would allow it");
    return std::nullopt;
  }
  if (core.hasSquareParts())
    return kronCholesky(a, core, a.is(Kind::Scaled) ? a.value : a.sample().like(1));
  declined(a.rewriter(), Rule::KronCholesky,
           "a factor is not known to be square; give its rows and columns one symbol");
  return std::nullopt;
}

} // namespace cofactor
