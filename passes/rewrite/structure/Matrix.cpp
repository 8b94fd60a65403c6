// How structured matrices are made from each other, and what facts they inherit.
#include "passes/rewrite/structure/Matrix.h"

#include "passes/rewrite/Matching.h"

namespace cofactor {

using Kind = Matrix::Kind;

bool Matrix::hasSquareParts() const {
  return llvm::all_of(parts, [](const Matrix &part) { return part.isSquare(); });
}

size_t Matrix::nodeCount() const {
  size_t count = 1;
  for (const Matrix &part : parts)
    count += part.nodeCount();
  return count;
}

static bool allHave(ArrayRef<Matrix> parts, bool Facts::*fact) {
  return llvm::all_of(parts, [&](const Matrix &part) { return part.facts.*fact; });
}

static std::vector<Matrix> eachPart(const Matrix &a, llvm::function_ref<Matrix(const Matrix &)> function) {
  std::vector<Matrix> parts;
  parts.reserve(a.parts.size());
  for (const Matrix &part : a.parts)
    parts.push_back(function(part));
  return parts;
}

/// A node of `kind` over `parts`, flattened: a part of the same kind contributes its own parts.
static Matrix joined(Kind kind, ArrayRef<Matrix> parts) {
  Matrix result{kind};
  for (const Matrix &part : parts) {
    if (part.is(kind))
      llvm::append_range(result.parts, part.parts);
    else
      result.parts.push_back(part);
  }
  return result;
}

Matrix denseMatrix(Formula value, Facts facts) {
  Matrix result{Kind::Dense, value.dim(0), value.dim(1), value, false, facts, {}, value};
  while (auto transpose = result.value.value.getDefiningOp<cof::TransposeOp>()) {
    result.flipped ^= transpose.getPermutation()[0] == 1;
    result.value.value = transpose.getInput();
  }
  return result;
}

static bool isPositive(Formula x) {
  if (std::optional<double> number = numberOf(x.value))
    return *number > 0;
  return llvm::isa_and_nonnull<cof::ExpOp>(x.value.getDefiningOp());
}

Matrix diagonal(Formula entries, const Size &order) {
  if (Value scalar = splatOf(entries.value))
    entries.value = scalar;
  // Rounding can defeat a Cholesky factorization that LU would survive, so only `assume` makes a matrix
  // definite.
  return {Kind::Diagonal, order, order,
          entries,        false, {true, true, true, false, isPositive(entries), false}};
}

/// Both a Kronecker product and a block-diagonal matrix have the facts that all their square parts have.
static Matrix withFactsOfParts(Matrix a) {
  if (a.hasSquareParts())
    for (bool Facts::*fact : {&Facts::symmetric, &Facts::lower, &Facts::upper, &Facts::orthogonal,
                              &Facts::semidefinite, &Facts::definite})
      a.facts.*fact = allHave(a.parts, fact);
  return a;
}

Matrix kronOf(ArrayRef<Matrix> factors) {
  Matrix result = joined(Kind::Kron, factors);
  result.rows = result.columns = 1;
  for (const Matrix &factor : factors) {
    result.rows = result.rows * factor.rows;
    result.columns = result.columns * factor.columns;
  }
  if (llvm::all_of(factors, [](const Matrix &factor) { return factor.is(Kind::Diagonal); })) {
    if (llvm::any_of(factors, [](const Matrix &factor) { return factor.value.rank() > 0; }))
      return diagonal(diagonalOf(result), result.rows);
    Formula scale = factors.front().value;
    for (const Matrix &factor : factors.drop_front())
      scale = scale * factor.value;
    return diagonal(scale, result.rows);
  }
  return withFactsOfParts(std::move(result));
}

Matrix blocksOf(ArrayRef<Matrix> blocks) {
  Matrix result = joined(Kind::Blocks, blocks);
  for (const Matrix &block : blocks) {
    result.rows = result.rows + block.rows;
    result.columns = result.columns + block.columns;
  }
  return withFactsOfParts(std::move(result));
}

Matrix scaled(const Matrix &a, Formula factor) {
  if (numberOf(factor.value) == 1)
    return a;
  if (a.is(Kind::Diagonal))
    return diagonal(numberOf(a.value.value) == 1 ? factor : a.value * factor, a.rows);
  if (a.is(Kind::Scaled))
    return scaled(a.parts[0], a.value * factor);
  if (a.is(Kind::Sum)) {
    Matrix result = scaled(a.parts[0], factor);
    for (const Matrix &term : llvm::drop_begin(a.parts))
      result = sumOf(result, scaled(term, factor));
    return result;
  }
  Facts facts = a.facts;
  facts.orthogonal = false;
  facts.semidefinite &= isPositive(factor);
  facts.definite &= isPositive(factor);
  return {Kind::Scaled, a.rows, a.columns, factor, false, facts, {a}, {}, a.shared};
}

/// Whether `a` is the transpose of `b`.
static bool mirrors(const Matrix &a, const Matrix &b) {
  if (a.kind != b.kind || a.value.value != b.value.value)
    return false;
  if (a.is(Kind::Dense))
    return a.flipped != b.flipped || a.facts.symmetric;
  if (a.is(Kind::Product))
    return llvm::equal(a.parts, llvm::reverse(b.parts), mirrors);
  return llvm::equal(a.parts, b.parts, mirrors);
}

/// The product part by part, if the parts of two Kronecker products or block-diagonal matrices line up.
static std::optional<Matrix> alignedProduct(const Matrix &a, const Matrix &b) {
  Rewriter &rewriter = a.rewriter();
  if (a.kind != b.kind || (!a.is(Kind::Kron) && !a.is(Kind::Blocks)))
    return std::nullopt;
  if (!llvm::equal(a.parts, b.parts,
                   [&](const Matrix &x, const Matrix &y) { return rewriter.same(x.columns, y.rows); })) {
    if (a.is(Kind::Kron))
      declined(rewriter, Rule::KronProduct,
               "the inner sizes of the factors are not known to agree; give them the same symbols");
    return std::nullopt;
  }
  fired(rewriter, a.is(Kind::Kron) ? Rule::KronProduct : Rule::BlockApply);
  std::vector<Matrix> parts;
  for (auto [x, y] : llvm::zip_equal(a.parts, b.parts)) {
    parts.push_back(productOf(x, y));
    if (parts.back().is(Kind::Product))
      parts.back() = denseMatrix(dense(parts.back()), parts.back().facts);
  }
  return a.is(Kind::Kron) ? kronOf(parts) : blocksOf(parts);
}

Matrix productOf(const Matrix &a, const Matrix &b) {
  for (auto [one, other] : {std::pair(&a, &b), std::pair(&b, &a)}) {
    if (one->is(Kind::Diagonal) && one->value.rank() == 0) {
      fired(a.rewriter(), Rule::DiagonalApply);
      return scaled(*other, one->value);
    }
  }
  if (a.is(Kind::Diagonal) && b.is(Kind::Diagonal)) {
    fired(a.rewriter(), Rule::DiagonalApply);
    return diagonal(a.value * b.value, a.rows);
  }
  if (a.is(Kind::Scaled))
    return scaled(productOf(a.parts[0], b), a.value);
  if (b.is(Kind::Scaled))
    return scaled(productOf(a, b.parts[0]), b.value);
  if (std::optional<Matrix> aligned = alignedProduct(a, b))
    return *aligned;

  Matrix result = joined(Kind::Product, {a, b});
  result.rows = a.rows;
  result.columns = b.columns;
  result.isRegrouped = a.isRegrouped || b.is(Kind::Product);
  const std::vector<Matrix> &parts = result.parts;
  result.facts.lower = allHave(parts, &Facts::lower);
  result.facts.upper = allHave(parts, &Facts::upper);
  result.facts.orthogonal = allHave(parts, &Facts::orthogonal);
  result.facts.symmetric = mirrors(result, result);
  result.facts.semidefinite =
      result.facts.symmetric && (parts.size() % 2 == 0 || parts[parts.size() / 2].facts.semidefinite);
  return result;
}

Matrix sumOf(const Matrix &a, const Matrix &b) {
  Matrix all = joined(Kind::Sum, {a, b}), result{Kind::Sum, a.rows, a.columns};
  for (bool Facts::*fact : {&Facts::symmetric, &Facts::lower, &Facts::upper, &Facts::semidefinite})
    result.facts.*fact = a.facts.*fact && b.facts.*fact;
  result.facts.symmetric |= mirrors(a, b);
  result.facts.definite = result.facts.semidefinite && (a.facts.definite || b.facts.definite);
  // The diagonal terms become one, which stands first.
  for (const Matrix &term : all.parts) {
    if (!term.is(Kind::Diagonal))
      result.parts.push_back(term);
    else if (result.parts.empty() || !result.parts[0].is(Kind::Diagonal))
      result.parts.insert(result.parts.begin(), term);
    else
      result.parts[0] = diagonal(result.parts[0].value + term.value, term.rows);
  }
  return result.parts.size() == 1 ? result.parts[0] : result;
}

Matrix transposed(const Matrix &a) {
  if (a.is(Kind::Diagonal) || (a.is(Kind::Dense) && a.facts.symmetric))
    return a;
  Matrix result = a;
  std::swap(result.rows, result.columns);
  std::swap(result.facts.lower, result.facts.upper);
  result.flipped = a.is(Kind::Dense) && !a.flipped;
  result.parts = eachPart(a, transposed);
  if (a.is(Kind::Product))
    std::reverse(result.parts.begin(), result.parts.end());
  result.isRegrouped = a.is(Kind::Product) && a.parts.size() > 2;
  result.original = a.original && !a.is(Kind::Dense) ? transpose(a.original) : Formula();
  return result;
}

Matrix inverseOf(const Matrix &a) {
  if (a.is(Kind::Diagonal)) {
    fired(a.rewriter(), Rule::DiagonalFactor);
    return diagonal(1 / a.value, a.rows);
  }
  if (a.is(Kind::Scaled))
    return scaled(inverseOf(a.parts[0]), 1 / a.value);
  if ((a.is(Kind::Kron) || a.is(Kind::Blocks)) && a.hasSquareParts()) {
    fired(a.rewriter(), a.is(Kind::Kron) ? Rule::KronInverse : Rule::BlockFactor);
    return a.is(Kind::Kron) ? kronOf(eachPart(a, inverseOf)) : blocksOf(eachPart(a, inverseOf));
  }
  return {Kind::Inverse, a.rows, a.rows, {}, false, a.facts, {a}};
}

Matrix converted(const Matrix &a, DType dtype) {
  Matrix result = a;
  result.original = {};
  result.nearby.clear();
  if (a.value && !a.is(Kind::Guarded))
    result.value = cast(a.value, dtype);
  result.parts = eachPart(a, [&](const Matrix &part) { return converted(part, dtype); });
  result.facts.orthogonal = false;
  return result;
}

Matrix withValues(Matrix a, llvm::function_ref<Formula(Formula)> function) {
  if (a.value && isFloat(a.value.dtype()))
    a.value = function(a.value);
  a.original = {};
  for (Matrix &part : llvm::concat<Matrix>(a.parts, a.nearby))
    part = withValues(part, function);
  return a;
}

bool hasSymmetricCrossTerms(const Matrix &kron) {
  return kron.rewriter().order() > 1 &&
         llvm::count_if(kron.parts, [](const Matrix &part) { return !part.facts.symmetric; }) > 1;
}

Formulas computeUnless(Formula skip, ArrayRef<Formula> like, ArrayRef<Shape> shapes,
                       llvm::function_ref<Formulas()> compute) {
  Rewriter &rewriter = *skip.rewriter;
  SmallVector<Shape> actual(shapes);
  for (Shape &shape : actual)
    for (Size &size : shape)
      size = rewriter.shapes().sizeOf(select(skip, rewriter.size(0), rewriter.size(size)).value);
  auto empty = [&] {
    Formulas results;
    for (auto [model, shape] : llvm::zip_equal(like, actual))
      results.push_back(broadcast(model.like(0), shape));
    return results;
  };
  return rewriter.choose(skip, empty, compute, actual);
}

Matrix guarded(Formula condition, const Matrix &fast, llvm::function_ref<Formula()> plain, Facts plainFacts) {
  if (fast.rewriter().shapes().decide(condition.value) == Truth::True)
    return fast;
  Formula fallback = computeUnless(condition, fast.sample(), Shape{fast.rows, fast.columns},
                                   [&] { return Formulas{plain()}; })[0];
  return {Kind::Guarded,
          fast.rows,
          fast.columns,
          condition,
          false,
          plainFacts,
          {fast, denseMatrix(fallback, plainFacts)}};
}

Matrix plainSideOf(const Matrix &a) {
  return denseMatrix(reshape(dense(a.parts[1]), {a.rows, a.columns}), a.facts);
}

} // namespace cofactor
