#include "dialects/cof/ShapeAnalysis.h"
#include "dialects/cof/ops/Axes.h"

namespace cofactor::cof {

static void inferWithout(Operation *op, ArrayRef<int64_t> axes, ShapeAnalysis &shapes) {
  Shape input = shapes.shapeOf(op->getOperand(0));
  if (shapes.expect(areAscendingAxes(axes, input.size()), "no such axes"))
    shapes.setShape(op->getResult(0), without(input, axes));
}

void ReduceOp::inferShapes(ShapeAnalysis &shapes) { inferWithout(*this, getAxes(), shapes); }

void ArgReduceOp::inferShapes(ShapeAnalysis &shapes) {
  if (shapes.expect(getCombiner() == Combiner::Max || getCombiner() == Combiner::Min, "it needs max or min"))
    inferWithout(*this, static_cast<int64_t>(getAxis()), shapes);
}

void CumulateOp::inferShapes(ShapeAnalysis &shapes) {
  if (shapes.expect(getAxis() < static_cast<uint64_t>(rankOf(getInput())), "no such axis"))
    shapes.setShape(*this, shapes.shapeOf(getInput()));
}

void ArgsortOp::inferShapes(ShapeAnalysis &shapes) {
  if (shapes.expect(rankOf(getInput()) > 0, "no such axis"))
    shapes.setShape(*this, shapes.shapeOf(getInput()));
}

} // namespace cofactor::cof
