// From a structured matrix to tensors: its elements, its diagonal, and its product with a dense matrix.
#include "passes/rewrite/Alternatives.h"
#include "passes/rewrite/Matching.h"
#include "passes/rewrite/Range.h"
#include "passes/rewrite/structure/Chain.h"
#include "passes/rewrite/structure/Solver.h"

namespace cofactor {

using Kind = Matrix::Kind;

static Formula onEitherSide(const Matrix &a, llvm::function_ref<Formula(const Matrix &)> function) {
  return a.rewriter().choose(
      a.value, [&] { return Formulas{function(a.parts[0])}; },
      [&] { return Formulas{function(plainSideOf(a))}; })[0];
}

static Formula foldParts(const Matrix &a, llvm::function_ref<Formula(const Matrix &)> function,
                         Formula (*join)(Formula, Formula)) {
  Formula result = function(a.parts[0]);
  for (const Matrix &part : llvm::drop_begin(a.parts))
    result = join(result, function(part));
  return result;
}

static Formula add(Formula a, Formula b) { return a + b; }

static Formula denseBlocks(const Matrix &a) {
  Formulas bands;
  Size before = 0;
  for (const Matrix &block : a.parts) {
    auto zeros = [&](const Size &width) { return broadcast(a.sample().like(0), {block.rows, width}); };
    bands.push_back(
        concatenate({zeros(before), rebuilt(block), zeros(a.columns - before - block.columns)}, 1));
    before = before + block.columns;
  }
  return concatenate(bands, 0);
}

Formula rebuilt(const Matrix &a) {
  switch (a.kind) {
  case Kind::Dense:
    return a.flipped ? transpose(a.value) : a.value;
  case Kind::Diagonal:
    return diagonalMatrix(diagonalOf(a));
  case Kind::Kron:
    return foldParts(a, dense, kron);
  case Kind::Blocks:
    return denseBlocks(a);
  case Kind::Product:
    return multiplyChain(a.parts, a.isRegrouped);
  case Kind::Sum:
    return foldParts(a, rebuilt, add);
  case Kind::Scaled:
    return a.value * rebuilt(a.parts[0]);
  case Kind::Inverse:
    return solverFor(a.parts[0]).solve(identity(a.sample(), a.rows));
  case Kind::Guarded:
    break;
  }
  return onEitherSide(a, rebuilt);
}

Formula dense(const Matrix &a) { return a.original ? a.original : rebuilt(a); }

Formula alongFactors(ArrayRef<Size> inputSizes, Formula x,
                     llvm::function_ref<Formula(size_t, Formula)> applyFactor) {
  // Each step works on the leading axis and moves it to the end, so the columns of x come first after the
  // last.
  Size width = x.dim(1), done = 1;
  for (auto [i, size] : llvm::enumerate(inputSizes)) {
    Formula step =
        applyFactor(i, reshape(x, {size, elementCount(inputSizes.drop_front(i + 1)) * width * done}));
    done = done * step.dim(0);
    x = transpose(step);
  }
  return transpose(reshape(x, {width, done}));
}

Formula multiply(const Matrix &a, Formula x) {
  Rewriter &rewriter = a.rewriter();
  switch (a.kind) {
  case Kind::Dense:
    return matmul(dense(a), x);
  case Kind::Diagonal:
    fired(rewriter, Rule::DiagonalApply);
    return (a.value.rank() ? column(a.value) : a.value) * x;
  case Kind::Kron:
    fired(rewriter, Rule::KronApply);
    return withOverflowFallback([&](Rescale rescale) {
      return alongFactors(llvm::map_to_vector(a.parts, [](const Matrix &part) { return part.columns; }), x,
                          [&](size_t i, Formula y) { return multiply(a.parts[i], rescale(y)); });
    });
  case Kind::Blocks: {
    fired(rewriter, Rule::BlockApply);
    Formulas pieces;
    Size first = 0;
    for (const Matrix &block : a.parts) {
      pieces.push_back(multiply(block, slice(x, 0, first, block.columns)));
      first = first + block.columns;
    }
    return concatenate(pieces, 0);
  }
  case Kind::Product: {
    std::vector<Matrix> factors = a.parts;
    factors.push_back(denseMatrix(x));
    return multiplyChain(factors, a.isRegrouped);
  }
  case Kind::Sum:
    fired(rewriter, Rule::SumApply);
    return foldParts(a, [&](const Matrix &term) { return multiply(term, x); }, add);
  case Kind::Scaled:
    // A constant of ordinary size moves nothing out of range.
    if (double size = std::abs(numberOf(a.value.value).value_or(0)); size > 1e-3 && size < 1e3)
      return a.value * multiply(a.parts[0], x);
    return withOverflowFallback(
        [&](Rescale rescale) { return a.value * rescale(multiply(a.parts[0], rescale(x))); });
  case Kind::Inverse:
    fired(rewriter, Rule::InverseAsSolve);
    return solverFor(a.parts[0]).solve(x);
  case Kind::Guarded:
    break;
  }
  return onEitherSide(a, [&](const Matrix &side) { return multiply(side, x); });
}

std::pair<Matrix, Matrix> splitAtNarrowest(const Matrix &product) {
  // Among unknown sizes, one that differs from the product's own rows and columns is more likely to be small.
  auto width = [&](const Matrix &part) {
    bool isOwn = part.columns == product.rows || part.columns == product.columns;
    return guessSize(part.columns) * (isOwn && !part.columns.constant() ? 2 : 1);
  };
  ArrayRef<Matrix> parts = product.parts;
  size_t count = llvm::min_element(parts.drop_back(),
                                   [&](const Matrix &a, const Matrix &b) { return width(a) < width(b); }) -
                 parts.begin() + 1;
  auto side = [&](ArrayRef<Matrix> factors) {
    return factors.size() == 1 ? factors[0] : denseMatrix(multiplyChain(factors, product.isRegrouped));
  };
  return {side(parts.take_front(count)), side(parts.drop_front(count))};
}

Formula diagonalOf(const Matrix &a) {
  Rewriter &rewriter = a.rewriter();
  auto ofPart = [](const Matrix &part) { return diagonalOf(part); };
  if (a.is(Kind::Diagonal))
    return broadcast(a.value, a.rows);
  if (a.is(Kind::Scaled))
    return a.value * diagonalOf(a.parts[0]);
  if (a.is(Kind::Sum))
    return foldParts(a, ofPart, add);
  if (a.is(Kind::Guarded))
    return onEitherSide(a, ofPart);
  if (a.is(Kind::Kron) && a.hasSquareParts()) {
    fired(rewriter, Rule::KronDiagonal);
    return foldParts(a, ofPart, kron);
  }
  if (a.is(Kind::Blocks) && a.hasSquareParts()) {
    fired(rewriter, Rule::BlockFactor);
    return concatenate(llvm::map_to_vector(a.parts, ofPart), 0);
  }
  if (!a.is(Kind::Product))
    return diagonalOf(dense(a));

  fired(rewriter, Rule::ProductDiagonal);
  // A diagonal factor at either end only scales the result.
  for (bool atFront : {true, false}) {
    const Matrix &end = atFront ? a.parts.front() : a.parts.back();
    if (!end.is(Kind::Diagonal) || !a.isSquare())
      continue;
    ArrayRef<Matrix> others = atFront ? ArrayRef(a.parts).drop_front() : ArrayRef(a.parts).drop_back();
    return end.value * diagonalOf(others.size() == 1
                                      ? others[0]
                                      : Matrix{Kind::Product, a.rows, a.columns, {}, false, {}, others});
  }
  auto [left, right] = splitAtNarrowest(a);
  Size length = rewriter.shapes().facts().simplify(min(a.rows, a.columns));
  return einsum("ik,ki->i", {slice(dense(left), 0, 0, length), slice(dense(right), 1, 0, length)});
}

} // namespace cofactor
