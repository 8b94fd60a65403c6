#include "dialects/cof/ops/SizeArithmetic.h"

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

void inferScalar(Operation *op, ShapeAnalysis &shapes) {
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

} // namespace cofactor::cof
