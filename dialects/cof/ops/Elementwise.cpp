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

static bool isHugeConstant(const Size &size) {
  constexpr int64_t huge = int64_t{1} << 59;
  return size.constant() && (size.offset() > huge || size.offset() < -huge);
}

/// The value of an op that is no sum or product, where an operand can be any integer. It gets a name, since a
/// canonical form such as `max(k - 1, 0)` for `max(k, 1) - 1` wraps around at other values.
static std::optional<Size> namedResult(Operation *op, ArrayRef<Size> x, ShapeAnalysis &shapes) {
  // The magnitude of the least integer wraps around, so the prover learns nothing of these.
  if (llvm::isa<AbsOp>(op))
    return shapes.named(max(x[0], shapes.named(-x[0])));
  if (llvm::isa<FloorDivOp, ModOp>(op) && x[1].constant().value_or(0) < 0) {
    Size rest = shapes.named(mod(x[0], -x[1])), isInexact = min(rest, 1);
    return shapes.named(llvm::isa<ModOp>(op) ? rest + x[1] * isInexact
                                             : -shapes.named(floorDiv(x[0], -x[1])) - isInexact);
  }
  std::optional<Size> size = sizeResult(op, x);
  if (!size || !size->isValid())
    return std::nullopt;
  // The least integer over -1 is the one quotient that wraps around.
  bool isTrue = !llvm::isa<FloorDivOp>(op) || shapes.provablyLessEqual(0, x[1]);
  if (Size simple = isTrue ? shapes.facts().simplify(*size) : *size;
      simple.constant() || llvm::is_contained(x, simple))
    return simple;
  Size symbol = shapes.named(*size, SizeFacts().isLessEqual(0, *size) == Truth::True);
  if (isTrue && !shapes.isFixed() && llvm::none_of(x, isHugeConstant))
    shapes.assume(Condition::equal(symbol, *size));
  return symbol;
}

/// Follows sizes, and conditions on them, through an op whose operands are all sizes. Returns whether it
/// could.
static bool inferFromSizes(Operation *op, ShapeAnalysis &shapes) {
  Value result = op->getResult(0);
  bool isRing = llvm::isa<AddOp, SubOp, MulOp, NegOp, ShiftLeftOp, PowOp>(op);
  auto sizes = llvm::map_to_vector<2>(op->getOperands(), [&](Value operand) {
    return isRing ? shapes.sizeOf(operand) : shapes.exactSizeOf(operand);
  });
  bool mayWrap = llvm::any_of(sizes, [&](const Size &size) { return shapes.mayWrap(size); });
  if (dtypeOf(result) == DType::Bool) {
    std::optional<Condition> condition = comparison(op, sizes);
    if (!condition || (mayWrap && llvm::any_of(sizes, isHugeConstant)))
      return false;
    shapes.setCondition(result, *condition);
    return true;
  }
  std::optional<Size> size = mayWrap && !isRing ? namedResult(op, sizes, shapes) : sizeResult(op, sizes);
  if (size && !size->isValid()) {
    for (Size &operand : sizes)
      operand = shapes.named(operand);
    size = sizeResult(op, sizes);
  }
  if (size)
    shapes.setSize(result, *size);
  return size.has_value();
}

/// Follows sizes, and conditions on them, through scalar arithmetic.
static void inferScalar(Operation *op, ShapeAnalysis &shapes) {
  Value result = op->getResult(0);
  if (auto select = llvm::dyn_cast<SelectOp>(op))
    if (Truth truth = shapes.decide(select.getCondition()); truth != Truth::Unknown)
      return shapes.forward(truth == Truth::True ? select.getOnTrue() : select.getOnFalse(), result);

  if (llvm::all_of(op->getOperands(), isSizeLike)) {
    if (inferFromSizes(op, shapes))
      return;
  } else if (std::optional<Condition> condition = logic(op, shapes)) {
    return shapes.setCondition(result, *condition);
  }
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

void lowerElementwise(Operation *op, Lowering &lowering, int64_t cost,
                      Scalar (*scalar)(Operation *, Index, DType)) {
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
      cotangents.add(
          operand.value,
          cast(operand.rank() < term.rank() ? d.sum(term, allAxes(term.rank())) : term, operand.dtype()));
  }
}

} // namespace cofactor::cof
