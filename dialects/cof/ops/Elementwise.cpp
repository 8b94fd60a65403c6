#include "dialects/cof/Lowering.h"
#include "dialects/cof/formula/Link.h"
#include "dialects/cof/ops/Axes.h"

#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

namespace cofactor::cof {

/// The value of an op on sizes, if size expressions can spell it.
static std::optional<Size> sizeResult(Operation *op, ArrayRef<Size> x) {
  using Result = std::optional<Size>;
  auto smallConstant = [&](int64_t most) {
    int64_t value = x[1].constant().value_or(-1);
    return value >= 0 && value <= most ? std::optional(value) : std::nullopt;
  };
  return llvm::TypeSwitch<Operation *, Result>(op)
      .Case([&](NegOp) { return -x[0]; })
      .Case([&](AbsOp) { return max(x[0], -x[0]); })
      .Case([&](AddOp) { return x[0] + x[1]; })
      .Case([&](SubOp) { return x[0] - x[1]; })
      .Case([&](MulOp) { return x[0] * x[1]; })
      .Case([&](FloorDivOp) { return floorDiv(x[0], x[1]); })
      .Case([&](ModOp) { return mod(x[0], x[1]); })
      .Case([&](MinimumOp) { return min(x[0], x[1]); })
      .Case([&](MaximumOp) { return max(x[0], x[1]); })
      .Case([&](PowOp) -> Result {
        std::optional<int64_t> exponent = smallConstant(x[0].constant() ? 62 : 8);
        return exponent ? Result(elementCount(Shape(*exponent, x[0]))) : std::nullopt;
      })
      .Case<ShiftLeftOp, ShiftRightOp>([&](Operation *) -> Result {
        std::optional<int64_t> bits = smallConstant(62);
        if (!bits)
          return std::nullopt;
        Size power = int64_t{1} << *bits;
        return llvm::isa<ShiftLeftOp>(op) ? x[0] * power : floorDiv(x[0], power);
      })
      .Default(std::nullopt);
}

static std::optional<Condition> comparison(Operation *op, ArrayRef<Size> x) {
  return llvm::TypeSwitch<Operation *, std::optional<Condition>>(op)
      .Case([&](EqOp) { return Condition::equal(x[0], x[1]); })
      .Case([&](NeOp) { return Condition::notEqual(x[0], x[1]); })
      .Case([&](LtOp) { return Condition::lessEqual(x[0] + 1, x[1]); })
      .Case([&](LeOp) { return Condition::lessEqual(x[0], x[1]); })
      .Case([&](CastOp) { return Condition::notEqual(x[0], 0); })
      .Default(std::nullopt);
}

static std::optional<Condition> logic(Operation *op, ShapeAnalysis &shapes) {
  std::vector<Condition> parts;
  for (Value operand : op->getOperands()) {
    std::optional<Condition> part = shapes.conditionOf(operand);
    if (!part)
      return std::nullopt;
    parts.push_back(*part);
  }
  return llvm::TypeSwitch<Operation *, std::optional<Condition>>(op)
      .Case([&](NotOp) { return parts[0].negated(); })
      .Case([&](AndOp) { return Condition::all(parts); })
      .Case([&](OrOp) { return Condition::any(parts); })
      .Default(std::nullopt);
}

/// Whether `size` may wrap around in practice, as a hash does. Sums and products of it still are what the
/// polynomial says, modulo 2^64, but quotients and comparisons are not.
static bool mayWrap(const Size &size, ShapeAnalysis &shapes) {
  constexpr int64_t large = int64_t{1} << 32;
  auto isLarge = [&](int64_t value) { return value > large || value < -large; };
  if (!size.constant() && isLarge(size.offset()))
    return true;
  int dataTerms = 0;
  for (const SizeTerm &term : size.terms()) {
    int data = 0, indices = 0;
    for (const SizeAtom &factor : term.factors) {
      auto uses = [&](ShapeAnalysis::Symbol::Kind kind) {
        auto isOfKind = [&](SymbolId id) { return shapes.symbol(id).kind == kind; };
        return factor.kind == SizeAtom::Kind::Symbol
                   ? isOfKind(factor.symbol)
                   : llvm::any_of(factor.operands,
                                  [&](const Size &operand) { return operand.anySymbol(isOfKind); });
      };
      data += uses(ShapeAnalysis::Symbol::Kind::Data);
      indices += uses(ShapeAnalysis::Symbol::Kind::LoopIndex);
    }
    dataTerms += data;
    if (isLarge(term.coefficient) || indices > 2 ||
        (data && (term.factors.size() > 1 || std::abs(term.coefficient) > 1)))
      return true;
  }
  return dataTerms > 2;
}

/// Follows sizes, and conditions on them, through scalar arithmetic.
static void inferScalar(Operation *op, ShapeAnalysis &shapes) {
  Value result = op->getResult(0);
  if (auto select = llvm::dyn_cast<SelectOp>(op))
    if (Truth truth = shapes.decide(select.getCondition()); truth != Truth::Unknown)
      return shapes.forward(truth == Truth::True ? select.getOnTrue() : select.getOnFalse(), result);

  std::optional<Condition> condition;
  if (llvm::all_of(op->getOperands(), isSizeLike)) {
    auto sizes =
        llvm::map_to_vector<2>(op->getOperands(), [&](Value operand) { return shapes.sizeOf(operand); });
    bool isRing = llvm::isa<AddOp, SubOp, MulOp, NegOp, EqOp, NeOp, ShiftLeftOp, PowOp>(op);
    if (!isRing && llvm::any_of(sizes, [&](const Size &size) { return mayWrap(size, shapes); }))
      return shapes.setShape(result, {});
    if (std::optional<Size> size = sizeResult(op, sizes))
      return shapes.setSize(result, *size);
    if (dtypeOf(result) == DType::Bool)
      condition = comparison(op, sizes);
  } else {
    condition = logic(op, shapes);
  }
  if (condition)
    return shapes.setCondition(result, *condition);
  shapes.setShape(result, {});
}

void inferElementwise(Operation *op, ShapeAnalysis &shapes) {
  SmallVector<Shape, 3> operands;
  for (Value operand : op->getOperands())
    if (rankOf(operand) > 0)
      operands.push_back(shapes.shapeOf(operand));
  if (operands.empty())
    return inferScalar(op, shapes);

  Shape common = shapes.commonShape(operands);
  auto describe = [&] {
    Message text;
    text << "cannot broadcast ";
    for (auto [i, shape] : llvm::enumerate(operands)) {
      auto tensors = llvm::make_filter_range(op->getOperands(), [](Value v) { return rankOf(v) > 0; });
      text << (i == 0   ? ""
               : i == 1 ? " with "
                        : " and ")
           << ShapeAnalysis::describe(dtypeOf(*std::next(tensors.begin(), static_cast<ptrdiff_t>(i))), shape);
    }
    return text;
  };
  for (mlir::OpOperand &operand : op->getOpOperands())
    if (rankOf(operand.get()) > 0)
      shapes.broadcastOperand(operand, common, describe);
  shapes.setShape(op->getResult(0), common);
}

void lowerElementwise(Operation *op, Lowering &lowering, int64_t cost, Scalar (*scalar)(Operation *, Index, DType)) {
  Value result = op->getResult(0);
  auto operands =
      llvm::map_to_vector<3>(op->getOperands(), [&](Value operand) { return lowering.array(operand); });
  if (llvm::isa<PowOp>(op) && operands[1].rank() == 0 && operands[1].scalar().realConstant() == 2)
    cost = 1;
  DType dtype = dtypeOf(result);
  Array array =
      mapped(dtype, lowering.shape(result), operands, cost, [=](Index x) { return scalar(op, x, dtype); });
  constexpr int64_t leastCostOfFunction = 20;
  array.roundsByKernel |= isFloat(dtype) && cost >= leastCostOfFunction;
  lowering.define(result, array);
}

void pushElementwise(Operation *op, Derivatives &tangents, Partial partial) {
  Formulas x = tangents.rewriter.all(op->getOperands());
  Formula y = tangents.primal(op->getResult(0)), total;
  for (auto [i, operand] : llvm::enumerate(x))
    if (Formula t = tangents.of(operand.value))
      total = plus(total, partial(Link(tangents, op, i), cast(t, y.dtype()), i, x, y));
  if (total)
    tangents.set(y.value, broadcast(total, y.shape()));
}

void pullElementwise(Operation *op, Derivatives &cotangents, Partial partial) {
  Formulas x = cotangents.rewriter.all(op->getOperands());
  Formula y = cotangents.primal(op->getResult(0));
  for (auto [i, operand] : llvm::enumerate(x)) {
    if (!cotangents.isActive(operand.value))
      continue;
    Link d(cotangents, op, i);
    if (Formula term = partial(d, cotangents.of(y.value), i, x, y))
      cotangents.add(operand.value, cast(operand.rank() < term.rank() ? d.sum(term, allAxes(term.rank())) : term, operand.dtype()));
  }
}

} // namespace cofactor::cof
