#include "passes/rewrite/structure/Recognizer.h"

#include "dialects/cof/ops/EinsumSpec.h"
#include "passes/rewrite/Matching.h"
#include "passes/rewrite/structure/Chain.h"
#include "passes/rewrite/structure/Symmetry.h"

namespace cofactor {

using namespace cof;
using Kind = Matrix::Kind;

static Matrix withFacts(Matrix matrix, AssumeOp op) {
  Facts &facts = matrix.facts;
  for (StringRef fact : op.getFacts().getAsValueRange<mlir::StringAttr>()) {
    facts.definite |= fact == "positive_definite";
    facts.symmetric |= fact == "symmetric";
    facts.lower |= fact == "lower_triangular" || fact == "diagonal";
    facts.upper |= fact == "upper_triangular" || fact == "diagonal";
    // Tangents are not projected onto the orthogonal matrices, so this fact cannot be used under a
    // derivative.
    facts.orthogonal |= fact == "orthogonal" && derivativeOrder(op->getBlock()) == 0;
  }
  facts.semidefinite |= facts.definite;
  facts.symmetric |= facts.definite;
  if (facts.lower && facts.upper && matrix.isSquare() && !matrix.is(Kind::Diagonal))
    return diagonal(diagonalOf(matrix), matrix.rows);
  return matrix;
}

/// The matrix of a `cof.assume`. Under a derivative, its parts must keep the facts true however they change.
static Matrix assumed(const Matrix &matrix, AssumeOp op) {
  Matrix promised = withFacts(matrix, op);
  const Facts &known = matrix.facts, &wanted = promised.facts;
  if (derivativeOrder(op->getBlock()) == 0 || promised.is(Kind::Diagonal) ||
      (known.symmetric == wanted.symmetric && known.lower == wanted.lower && known.upper == wanted.upper))
    return promised;
  bool isTriangular = wanted.lower || wanted.upper;
  Formula half = matrix.sample().like(0.5);
  auto mean = [&] { return withFacts(sumOf(scaled(matrix, half), scaled(transposed(matrix), half)), op); };
  if (matrix.is(Kind::Sum) && !isTriangular)
    return mean();
  // The factors of a definite Kronecker product are symmetric.
  if (matrix.is(Kind::Kron) && matrix.hasSquareParts() && wanted.definite && !isTriangular) {
    Matrix product = withFacts(kronOf(llvm::map_to_vector<0>(matrix.parts,
                                                             [](const Matrix &part) {
                                                               return denseMatrix(symmetrized(dense(part)),
                                                                                  {.symmetric = true});
                                                             })),
                               op);
    if (!hasSymmetricCrossTerms(matrix))
      return product;
    Matrix whole = mean();
    whole.nearby = {product};
    return whole;
  }
  return withFacts(denseMatrix(half.with(op)), op);
}

Matrix Recognizer::of(Value matrix) const {
  if (auto found = known.find(matrix); found != known.end())
    return found->second;
  Matrix result = denseMatrix(rewriter.of(matrix));
  // An element of a batch has the facts that are promised for the whole batch.
  if (auto argument = llvm::dyn_cast<mlir::BlockArgument>(matrix))
    if (auto map = llvm::dyn_cast<MapOp>(argument.getOwner()->getParentOp()))
      if (auto assumption = map.getInputs()[argument.getArgNumber()].getDefiningOp<AssumeOp>())
        return withFacts(result, assumption);
  return result;
}

/// Builds the factors of each Kronecker product in `matrix`, which cost far less than the whole.
static void buildFactors(Matrix &matrix) {
  for (Matrix &part : matrix.parts)
    if (!matrix.is(Kind::Kron) || part.is(Kind::Kron))
      buildFactors(part);
    else if (part.nodeCount() > 1)
      part = denseMatrix(dense(part), part.facts);
}

void Recognizer::note(Value value, Matrix matrix) {
  // Bounds the work on long unrolled recurrences.
  constexpr size_t mostNodes = 24, longestChain = 8;
  Formula whole = rewriter.of(value);
  if (matrix.nodeCount() > mostNodes)
    buildFactors(matrix);
  const Matrix &core = matrix.is(Kind::Scaled) ? matrix.parts[0] : matrix;
  if (matrix.nodeCount() > mostNodes || (core.is(Kind::Product) && core.parts.size() > longestChain) ||
      (core.is(Kind::Dense) && matrix.is(Kind::Scaled)))
    matrix = denseMatrix(whole, matrix.facts);
  matrix.original = whole;
  matrix.shared |= !value.hasOneUse() || value.user_begin()->getBlock() != value.getParentBlock();
  known[value] = std::move(matrix);
}

void Recognizer::study(Operation *op) {
  if (auto qr = llvm::dyn_cast<QrOp>(op)) {
    Matrix q = denseMatrix(rewriter.of(qr.getQ()));
    q.facts.orthogonal = q.isSquare();
    note(qr.getQ(), q);
    return note(qr.getR(), denseMatrix(rewriter.of(qr.getR()), {.upper = true}));
  }
  if (op->getNumResults() != 1 || !isMatrix(op->getResult(0)))
    return;
  Value result = op->getResult(0);
  Matrix matrix = recognize(op).value_or(denseMatrix(rewriter.of(result)));
  if (!matrix.facts.symmetric)
    matrix.facts.symmetric = isProvablySymmetric(result, rewriter.shapes(), [&](Value value) {
      auto found = known.find(value);
      return found != known.end() && found->second.facts.symmetric;
    });
  note(result, std::move(matrix));
}

std::optional<Matrix> Recognizer::recognize(Operation *op) const {
  using Result = std::optional<Matrix>;
  Formula result = rewriter.of(op->getResult(0));
  return llvm::TypeSwitch<Operation *, Result>(op)
      .Case([&](AssumeOp assumption) { return assumed(of(assumption.getMatrix()), assumption); })
      .Case([&](StopGradientOp stop) -> Result {
        Matrix matrix = of(stop.getInput());
        return matrix.is(Kind::Dense) || stop.getRefusal() ? denseMatrix(result, matrix.facts)
                                                           : withValues(matrix, stopGradient);
      })
      .Case([&](TransposeOp view) {
        return view.getPermutation()[0] == 1 ? transposed(of(view.getInput())) : of(view.getInput());
      })
      .Case([&](CastOp cast) -> Result {
        Value input = cast.getInput();
        if (dtypeOf(input) == DType::F32 && !of(input).is(Kind::Dense))
          return converted(of(input), result.dtype());
        // An identity matrix is still one after a cast to integers.
        while (auto inner = input.getDefiningOp<CastOp>())
          input = inner.getInput();
        Mask mask = dtypeOf(input) == DType::Bool ? maskOf(input, rewriter.shapes()) : Mask::Other;
        if (mask == Mask::Diagonal && rewriter.same(result.dim(0), result.dim(1)))
          return diagonal(result.like(1), result.dim(0));
        return denseMatrix(result, {.lower = mask == Mask::Lower, .upper = mask == Mask::Upper});
      })
      .Case([&](SelectOp select) { return ofSelect(select); })
      .Case([&](NegOp negation) { return scaled(of(negation.getInput()), result.like(-1)); })
      .Case<MulOp, DivOp>([&](Operation *) { return ofProduct(op); })
      .Case<AddOp, SubOp>([&](Operation *) { return ofSum(op); })
      .Case<SqrtOp, AbsOp, PowOp>([&](Operation *) -> Result {
        bool keepsZeros =
            !llvm::isa<PowOp>(op) || (rankOf(op->getOperand(1)) == 0 && numberOf(op->getOperand(1)) > 0);
        if (!keepsZeros || !of(op->getOperand(0)).is(Kind::Diagonal))
          return std::nullopt;
        Formulas operands = {of(op->getOperand(0)).value};
        if (llvm::isa<PowOp>(op))
          operands.push_back(rewriter.of(op->getOperand(1)));
        return diagonal(apply(op->getName().stripDialect(), operands), result.dim(0));
      })
      .Case([&](ReshapeOp reshape) { return ofKron(reshape); })
      .Case([&](ConcatOp concat) { return ofBlocks(concat); })
      .Default(std::nullopt);
}

Formula Recognizer::vectorAlong(Value matrix, int64_t axis) const {
  if (rankOf(matrix) != 2)
    return {};
  AxisView view = viewOf(matrix, rewriter.shapes());
  Size length = rewriter.shapes().dimOf(matrix, axis);
  if (llvm::count(view.axes, axis) != 1 || llvm::is_contained(view.axes, 1 - axis))
    return {};
  return reshape(rewriter.of(view.base), length);
}

std::optional<Matrix> Recognizer::ofSelect(SelectOp op) const {
  bool inverted = numberOf(op.getOnTrue()) == 0;
  if (!inverted && numberOf(op.getOnFalse()) != 0)
    return std::nullopt;
  Formula result = rewriter.of(op), kept = rewriter.of(inverted ? op.getOnFalse() : op.getOnTrue());
  Mask mask = maskOf(op.getCondition(), rewriter.shapes(), inverted);
  if (mask != Mask::Diagonal || !rewriter.same(result.dim(0), result.dim(1)))
    return denseMatrix(result, {.lower = mask == Mask::Lower, .upper = mask == Mask::Upper});
  Formula entries = splatOf(kept.value) ? kept.with(splatOf(kept.value)) : vectorAlong(kept.value, 0);
  if (!entries)
    entries = vectorAlong(kept.value, 1);
  return diagonal(entries ? entries : diagonalOf(of(kept.value)), result.dim(0));
}

std::optional<Matrix> Recognizer::ofProduct(Operation *op) const {
  bool divides = llvm::isa<DivOp>(op);
  for (unsigned side = 0; side < (divides ? 1 : 2); ++side) {
    Value own = op->getOperand(side), other = op->getOperand(1 - side);
    if (rankOf(own) == 0)
      continue;
    Matrix matrix = of(own);
    if (Value scalar = splatOf(other)) {
      Formula factor = rewriter.of(scalar);
      return divides && matrix.is(Kind::Diagonal) ? diagonal(matrix.value / factor, matrix.rows)
                                                  : scaled(matrix, divides ? 1 / factor : factor);
    }
    Formula byRow = vectorAlong(other, 0), byColumn = vectorAlong(other, 1);
    // Off the diagonal, a quotient by a whole matrix may be 0 / 0.
    if (matrix.is(Kind::Diagonal) && (!divides || byRow || byColumn)) {
      Formula factor = byRow ? byRow : byColumn ? byColumn : diagonalOf(of(other));
      return diagonal(divides ? matrix.value / factor : matrix.value * factor, matrix.rows);
    }
    if (!matrix.is(Kind::Dense) && (byRow || byColumn)) {
      Formula factor = byRow ? byRow : byColumn;
      Matrix scale = diagonal(divides ? 1 / factor : factor, factor.dim(0));
      return byRow ? productOf(scale, matrix) : productOf(matrix, scale);
    }
    if (Formula left = vectorAlong(own, 0); left && byColumn && !divides)
      return productOf(denseMatrix(column(left)), transposed(denseMatrix(column(byColumn))));
  }
  if (divides)
    return std::nullopt;
  Facts a = of(op->getOperand(0)).facts, b = of(op->getOperand(1)).facts;
  return denseMatrix(rewriter.of(op->getResult(0)),
                     {.lower = a.lower || b.lower, .upper = a.upper || b.upper});
}

std::optional<Matrix> Recognizer::ofSum(Operation *op) const {
  Formula result = rewriter.of(op->getResult(0));
  auto term = [&](Value operand) {
    Value scalar = splatOf(operand);
    if (!scalar)
      return of(operand);
    auto ones = [&](int64_t axis) { return denseMatrix(broadcast(result.like(1), {result.dim(axis), 1})); };
    Matrix constant = scaled(productOf(ones(0), transposed(ones(1))), rewriter.of(scalar));
    constant.facts.symmetric = constant.isSquare();
    return constant;
  };
  auto isPlain = [&](Value operand) { return splatOf(operand) || of(operand).is(Kind::Dense); };
  if (llvm::any_of(op->getOperands(), splatOf) && llvm::all_of(op->getOperands(), isPlain))
    return std::nullopt;
  Matrix a = term(op->getOperand(0)), b = term(op->getOperand(1));
  // A product with `1 - eye(n)` sums all entries but one. As a structured sum it would add that entry and
  // subtract it again, which loses the others if it is large. So such a matrix stays dense.
  auto constantOf = [&](Value operand, const Matrix &matrix) {
    Value scalar = matrix.is(Kind::Diagonal) ? splatOf(matrix.value.value) : splatOf(operand);
    return scalar ? numberOf(scalar) : std::nullopt;
  };
  std::optional<double> first = constantOf(op->getOperand(0), a), second = constantOf(op->getOperand(1), b);
  if (a.is(Kind::Diagonal) != b.is(Kind::Diagonal) && first && second &&
      *first == (llvm::isa<SubOp>(op) ? *second : -*second))
    return std::nullopt;
  Matrix total = sumOf(a, llvm::isa<SubOp>(op) ? scaled(b, result.like(-1)) : b);
  total.shared = false;

  // A sum is worth keeping apart only if each term may be much smaller than the whole.
  auto isBulky = [&](const Matrix &part) {
    const Matrix &core = part.is(Kind::Scaled) ? part.parts[0] : part;
    return core.is(Kind::Dense) || core.is(Kind::Inverse) ||
           (core.is(Kind::Product) &&
            rewriter.shapes().provablyLessEqual(part.rows * part.columns, applyCost(part)) &&
            !llvm::any_of(core.parts, [&](const Matrix &factor) {
              return rewriter.shapes().provablyLessEqual(2 * factor.columns, core.columns);
            }));
  };
  return total.is(Kind::Sum) && llvm::any_of(total.parts, isBulky) ? denseMatrix(result, total.facts) : total;
}

std::optional<Matrix> Recognizer::spreadOver(Value value, int64_t rowAxis, int64_t columnAxis) const {
  if (rankOf(value) == 0)
    return std::nullopt;
  Shape shape = rewriter.shapes().shapeOf(value), wanted = {shape[rowAxis], shape[columnAxis]};
  auto fits = [&](const AxisView &view, bool flipped) {
    return rankOf(view.base) == 2 &&
           view.shows({flipped ? columnAxis : rowAxis, flipped ? rowAxis : columnAxis}) &&
           rewriter.shapes().shapeOf(view.base) == Shape{wanted[flipped], wanted[!flipped]};
  };
  AxisView view = viewOf(value, rewriter.shapes(),
                         [&](const AxisView &each) { return fits(each, false) || fits(each, true); });
  if (fits(view, false) || fits(view, true))
    return fits(view, false) ? of(view.base) : transposed(of(view.base));
  return std::nullopt;
}

/// A product of `a[i, None, j, None]` and `b[None, k, None, l]`, reshaped to a matrix.
std::optional<Matrix> Recognizer::ofKron(ReshapeOp op) const {
  Shape blocks = rewriter.shapes().shapeOf(op.getInput());
  Formula result = rewriter.of(op);
  if (blocks.size() != 4 || !rewriter.same(result.dim(0), blocks[0] * blocks[1]) ||
      !rewriter.same(result.dim(1), blocks[2] * blocks[3]))
    return std::nullopt;
  // Axis i of the blocks is axis at[i] of the product.
  Operation *product = op.getInput().getDefiningOp();
  SmallVector<int64_t> at = {0, 1, 2, 3};
  if (auto transpose = llvm::dyn_cast_or_null<TransposeOp>(product)) {
    at.assign(transpose.getPermutation());
    product = transpose.getInput().getDefiningOp();
  }
  if (!llvm::isa_and_nonnull<MulOp, EinsumOp>(product) || product->getNumOperands() != 2)
    return std::nullopt;

  auto factor = [&](unsigned operand, int64_t rowAxis, int64_t columnAxis) -> std::optional<Matrix> {
    Value value = product->getOperand(operand);
    auto contraction = llvm::dyn_cast<EinsumOp>(product);
    if (!contraction)
      return spreadOver(value, rowAxis, columnAxis);
    EinsumSpec spec = EinsumSpec::parse(contraction.getSpec());
    std::string letters = {spec.output[rowAxis], spec.output[columnAxis]};
    if (contraction.getSemiring() != Semiring::Real ||
        !std::ranges::is_permutation(spec.inputs[operand], letters))
      return std::nullopt;
    return spec.inputs[operand] == letters ? of(value) : transposed(of(value));
  };
  for (unsigned first : {0, 1}) {
    std::optional<Matrix> a = factor(first, at[0], at[2]), b = factor(1 - first, at[1], at[3]);
    if (!a || !b)
      continue;
    // A factor is small beside the whole, so one that is a product is simply built.
    for (Matrix *each : {&*a, &*b})
      if (each->is(Kind::Product) && !each->facts.lower && !each->facts.upper)
        *each = denseMatrix(dense(*each), each->facts);
    return kronOf({*a, *b});
  }
  return std::nullopt;
}

/// Recognizes a block-diagonal matrix: a concatenation of bands of rows, each of which is one block with
/// zeros at its sides. Each block must start at the column where the previous one ends.
std::optional<Matrix> Recognizer::ofBlocks(ConcatOp op) const {
  if (op.getAxis() != 0 || op.getInputs().size() < 2)
    return std::nullopt;
  std::vector<Matrix> blocks;
  Size next = 0;
  for (Value band : op.getInputs()) {
    auto row = band.getDefiningOp<ConcatOp>();
    if (!row || row.getAxis() != 1)
      return std::nullopt;
    auto isBlock = [](Value piece) { return numberOf(piece) != 0; };
    if (llvm::count_if(row.getInputs(), isBlock) != 1)
      return std::nullopt;
    Size first = 0;
    for (Value piece : row.getInputs()) {
      if (isBlock(piece)) {
        blocks.push_back(of(piece));
        break;
      }
      first = first + rewriter.shapes().dimOf(piece, 1);
    }
    if (!rewriter.same(first, next))
      return std::nullopt;
    next = next + blocks.back().columns;
  }
  return rewriter.same(next, rewriter.shapes().dimOf(op, 1)) ? std::optional(blocksOf(blocks)) : std::nullopt;
}

} // namespace cofactor
