#include "passes/rewrite/Matching.h"
#include "dialects/cof/SearchLimit.h"

#include <numeric>

namespace cofactor {

using namespace cof;

bool AxisView::shows(ArrayRef<int64_t> wanted) const {
  return llvm::equal(axes, wanted, [](int64_t axis, int64_t other) { return axis == lost || axis == other; });
}

/// For each axis of the input of `op`, the axis of the result that shows it.
static std::optional<SmallVector<int64_t, 4>> axesThrough(Operation *op, const ShapeAnalysis &shapes) {
  if (!llvm::isa_and_nonnull<BroadcastOp, TransposeOp, ReshapeOp>(op))
    return std::nullopt;
  Shape input = shapes.shapeOf(op->getOperand(0)), result = shapes.shapeOf(op->getResult(0));
  SmallVector<int64_t, 4> axes(input.size(), AxisView::lost);
  if (auto transpose = llvm::dyn_cast<TransposeOp>(op)) {
    for (auto [axis, from] : llvm::enumerate(transpose.getPermutation()))
      axes[from] = static_cast<int64_t>(axis);
  } else if (auto broadcast = llvm::dyn_cast<BroadcastOp>(op)) {
    std::iota(axes.begin(), axes.end(), result.size() - input.size());
    for (int64_t axis : broadcast.getStretched().value_or(ArrayRef<int64_t>())) {
      if (input[axis] != Size(1))
        return std::nullopt;
      axes[axis] = AxisView::lost;
    }
  } else {
    const Size *next = result.begin();
    auto isProper = [](const Size &size) { return size != Size(1); };
    for (auto [axis, size] : llvm::enumerate(input)) {
      if (!isProper(size))
        continue;
      next = std::find_if(next, std::as_const(result).end(), isProper);
      if (next == result.end() || *next != size)
        return std::nullopt;
      axes[axis] = next++ - result.begin();
    }
    if (std::any_of(next, std::as_const(result).end(), isProper))
      return std::nullopt;
  }
  return axes;
}

AxisView viewOf(Value value, const ShapeAnalysis &shapes, llvm::function_ref<bool(const AxisView &)> isGoal) {
  AxisView view{value, llvm::to_vector<4>(llvm::seq<int64_t>(0, rankOf(value)))};
  while (!isGoal || !isGoal(view)) {
    std::optional<SmallVector<int64_t, 4>> axes = axesThrough(view.base.getDefiningOp(), shapes);
    if (!axes)
      break;
    for (int64_t &axis : *axes)
      axis = axis == AxisView::lost ? axis : view.axes[axis];
    view = {view.base.getDefiningOp()->getOperand(0), *axes};
  }
  return view;
}

Value splatOf(Value value) {
  while (rankOf(value) > 0 &&
         llvm::isa_and_nonnull<BroadcastOp, TransposeOp, ReshapeOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return rankOf(value) == 0 ? value : Value();
}

std::optional<double> numberOf(Value value) {
  Value scalar = splatOf(value);
  if (auto cast = scalar ? scalar.getDefiningOp<CastOp>() : nullptr) {
    // Only what every dtype holds exactly.
    std::optional<double> number = numberOf(cast.getInput());
    return number == 0 || number == 1 ? number : std::nullopt;
  }
  auto constant = (scalar ? scalar : value).getDefiningOp<ConstantOp>();
  auto elements = constant ? llvm::dyn_cast<mlir::SplatElementsAttr>(constant.getValue()) : nullptr;
  if (!elements)
    return std::nullopt;
  if (isFloat(dtypeOf(value)))
    return elements.getSplatValue<mlir::FloatAttr>().getValueAsDouble();
  return elements.getSplatValue<llvm::APInt>().roundToDouble(isSigned(dtypeOf(value)));
}

namespace {

/// The i64 tensor whose element at `index` is `offset + sum(slopes * index)`.
struct Ramp {
  SmallVector<int64_t, 4> slopes;
  Size offset;
};

std::optional<Ramp> rampOf(Value value, int64_t rank, const ShapeAnalysis &shapes, int depth = 0);

std::optional<Ramp> combined(Operation *op, int64_t sign, const ShapeAnalysis &shapes, int depth) {
  int64_t rank = rankOf(op->getResult(0));
  std::optional<Ramp> a = rampOf(op->getOperand(0), rank, shapes, depth),
                      b = rampOf(op->getOperand(1), rank, shapes, depth);
  if (!a || !b)
    return std::nullopt;
  for (auto [slope, other] : llvm::zip_equal(a->slopes, b->slopes))
    slope += sign * other;
  a->offset = a->offset + sign * b->offset;
  return a;
}

std::optional<Ramp> rampOf(Value value, int64_t rank, const ShapeAnalysis &shapes, int depth) {
  constexpr SearchLimit limit = {"a diagonal or triangular mask", 4};
  if (dtypeOf(value) != DType::I64 || (value.getDefiningOp() && limit.stopsAt(value.getDefiningOp(), depth)))
    return std::nullopt;
  AxisView view = viewOf(value, shapes);
  Operation *op = view.base.getDefiningOp();
  std::optional<Ramp> inner;
  if (rankOf(view.base) == 0)
    inner = Ramp{{}, shapes.sizeOf(view.base)};
  else if (llvm::isa_and_nonnull<IotaOp>(op))
    inner = Ramp{{1}, 0};
  else if (llvm::isa_and_nonnull<AddOp, SubOp>(op))
    inner = combined(op, llvm::isa<AddOp>(op) ? 1 : -1, shapes, depth + 1);
  if (!inner)
    return std::nullopt;
  Ramp ramp{SmallVector<int64_t, 4>(rank, 0), inner->offset};
  for (auto [axis, slope] : llvm::zip_equal(view.axes, inner->slopes))
    if (axis != AxisView::lost)
      ramp.slopes[axis] = slope;
  return ramp;
}

/// The flags that `test` negates, or that it gets back from their 0s and 1s.
Value testedFlags(Operation *test) {
  if (llvm::isa_and_nonnull<NotOp>(test))
    return test->getOperand(0);
  Value numbers;
  if (llvm::isa_and_nonnull<CastOp>(test) ||
      (llvm::isa_and_nonnull<EqOp, NeOp>(test) && numberOf(test->getOperand(1)) == 0) ||
      (llvm::isa_and_nonnull<EqOp>(test) && numberOf(test->getOperand(1)) == 1))
    numbers = test->getOperand(0);
  else if (llvm::isa_and_nonnull<LtOp>(test) && numberOf(test->getOperand(0)) == 0)
    numbers = test->getOperand(1);
  auto cast = numbers ? numbers.getDefiningOp<CastOp>() : nullptr;
  return cast && dtypeOf(cast.getInput()) == DType::Bool ? cast.getInput() : Value();
}

} // namespace

Mask maskOf(Value flags, const ShapeAnalysis &shapes, bool inverted) {
  int64_t rank = rankOf(flags);
  AxisView view = viewOf(flags, shapes);
  Operation *op = view.base.getDefiningOp();
  // `eye(n) == 1`, `eye(n) > 0` and `eye(n)` as a condition are the mask that the identity was made of.
  if (Value inner = testedFlags(op); inner && view.base == flags)
    return maskOf(inner, shapes,
                  inverted !=
                      (llvm::isa<NotOp>(op) || (llvm::isa<EqOp>(op) && numberOf(op->getOperand(1)) == 0)));
  if (rank < 2 || !has<Comparison>(op))
    return Mask::Other;
  std::optional<Ramp> difference = combined(op, -1, shapes, 0);
  if (!difference)
    return Mask::Other;
  int64_t ofRow = 0, ofColumn = 0;
  for (auto [axis, slope] : llvm::zip_equal(view.axes, difference->slopes)) {
    if (slope != 0 && axis < rank - 2)
      return Mask::Other;
    (axis == rank - 2 ? ofRow : ofColumn) += slope;
  }
  if (std::abs(ofRow) != 1 || ofRow + ofColumn != 0)
    return Mask::Other;
  if (llvm::isa<EqOp, NeOp>(op))
    return llvm::isa<NeOp>(op) == inverted && difference->offset == Size(0) ? Mask::Diagonal : Mask::Other;

  // The selected entries have ofRow * (row - column) + margin <= 0.
  Size margin = difference->offset + llvm::isa<LtOp>(op);
  if (inverted)
    std::tie(ofRow, margin) = std::pair(-ofRow, 1 - margin);
  return !shapes.provablyLessEqual(0, margin) ? Mask::Other : ofRow < 0 ? Mask::Lower : Mask::Upper;
}

bool isIota(Value indices, const ShapeAnalysis &shapes) {
  std::optional<Ramp> ramp = rankOf(indices) == 1 ? rampOf(indices, 1, shapes) : std::nullopt;
  return ramp && ramp->slopes[0] == 1 && ramp->offset == Size(0);
}

} // namespace cofactor
