#include "dialects/cof/ShapeAnalysis.h"
#include "dialects/cof/ops/Axes.h"

namespace cofactor::cof {

/// 1 if `x` is positive, else 0.
static Size isPositive(const Size &x) { return min(max(x, 0), 1); }

/// An index counted from the start of an axis of `size`.
static Size fromStart(const Size &index, const Size &size, ShapeAnalysis &shapes) {
  return shapes.facts().simplify(index + size * shapes.facts().simplify(isPositive(-index)));
}

/// A slice's bound, counted from the start and clamped to [low, size + low].
static Size clampBound(const Size &bound, const Size &size, int64_t low, ShapeAnalysis &shapes) {
  Size high = size + low;
  if (shapes.provablyLessEqual(0, bound))
    return min(bound, high);
  if (shapes.provablyLessEqual(bound, -1))
    return max(bound + size, low);
  // In `x[:n - 1]` the bound is negative only where counting from the end changes nothing.
  if (shapes.implies(Condition::lessEqual(bound, -1), Condition::equal(max(bound + size, low), max(bound, low))))
    return min(max(bound, low), high);
  return min(max(fromStart(bound, size, shapes), low), high);
}

void SliceRangeOp::inferShapes(ShapeAnalysis &shapes) {
  Size size = shapes.sizeOf(getSize()), step = shapes.sizeOf(getStep());
  shapes.require(Condition::notEqual(step, 0), [] { return Message() << "the step of a slice cannot be 0"; });

  auto select = [&](bool forward) {
    int64_t low = forward ? 0 : -1;
    auto bound = [&](Value written, bool atLowEnd) {
      return shapes.facts().simplify(written    ? clampBound(shapes.sizeOf(written), size, low, shapes)
                                     : atLowEnd ? Size(low)
                                                : size + low);
    };
    Size first = bound(getStart(), forward), stop = bound(getStop(), !forward);
    Size stride = forward ? step : -step;
    auto steps = [&](const Size &distance) {
      return shapes.facts().simplify(max(floorDiv((forward ? distance : -distance) - 1, stride) + 1, 0));
    };
    Size length = steps(stop - first);
    // `x[i:i + 1]` has at most one element wherever i lies. Bounds in the wrong order may still select many,
    // as `x[0:-1]` does.
    if (getStart() && getStop() && !length.constant()) {
      Size distance = shapes.sizeOf(getStop()) - shapes.sizeOf(getStart());
      if (distance.constant() && (forward ? *distance.constant() >= 0 : *distance.constant() <= 0) &&
          !shapes.provablyLessEqual(length, steps(distance)))
        length = min(length, steps(distance));
    }
    return std::pair(first, length);
  };

  Size forward = shapes.facts().simplify(isPositive(step));
  if (std::optional<int64_t> known = forward.constant()) {
    auto [first, length] = select(*known != 0);
    return shapes.settle(*this, {first, length});
  }
  auto [up, down] = std::pair(select(true), select(false));
  shapes.settle(*this, {forward * up.first + (1 - forward) * down.first,
                        max(forward * up.second + (1 - forward) * down.second, 0)});
}

void IndexOp::inferShapes(ShapeAnalysis &shapes) {
  if (rankOf(getIndex()) > 0)
    return shapes.setShape(*this, shapes.shapeOf(getIndex()));
  Size index = shapes.sizeOf(getIndex()), size = shapes.sizeOf(getSize());
  shapes.require(Condition::all({Condition::lessEqual(-size, index), Condition::lessEqual(index + 1, size)}), [&] {
    return Message() << "index " << index << " is out of range for axis " << std::to_string(getAxis()) << ", of size "
                     << size;
  });
  shapes.settle(*this, {fromStart(index, size, shapes)});
}

/// The shape of the elements that a gather reads and a scatter writes.
template <typename Op> static std::optional<Shape> selectedShape(Op op, ShapeAnalysis &shapes) {
  Shape input = shapes.shapeOf(op.getInput());
  if (!shapes.expect(areAscendingAxes(op.getAxes(), input.size()) && op.getAxes().size() == op.getIndices().size() &&
                         !op.getAxes().empty(),
                     "its indices do not match its axes"))
    return std::nullopt;
  auto indices = llvm::map_to_vector(op.getIndices(), [&](Value index) { return shapes.shapeOf(index); });
  Shape shape = shapes.commonShape(indices);
  for (mlir::OpOperand &index : op.getIndicesMutable())
    shapes.broadcastOperand(index, shape, [&] {
      Message text;
      for (auto [i, each] : llvm::enumerate(indices))
        text << (i ? " and " : "cannot broadcast the indices ") << ShapeAnalysis::describe(DType::I64, each);
      return text;
    });
  shape.append(without(input, op.getAxes()));
  return shape;
}

void GatherOp::inferShapes(ShapeAnalysis &shapes) {
  if (std::optional<Shape> shape = selectedShape(*this, shapes))
    shapes.setShape(*this, *shape);
}

void ScatterOp::inferShapes(ShapeAnalysis &shapes) {
  std::optional<Shape> selected = selectedShape(*this, shapes);
  if (!selected)
    return;
  shapes.broadcastOperand(getValueMutable(), *selected, [&] {
    return Message() << "cannot write " << shapes.describe(getValue()) << " into indexed elements that form "
                     << ShapeAnalysis::describe(dtypeOf(getInput()), *selected);
  });
  shapes.setShape(*this, shapes.shapeOf(getInput()));
}

} // namespace cofactor::cof
