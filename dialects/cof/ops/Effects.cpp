// The rules of the ops of Effects.td, which check a condition or print.
#include "dialects/cof/Lowering.h"

namespace cofactor::cof {

void RequireOp::inferShapes(ShapeAnalysis &shapes) {
  std::optional<Condition> condition = shapes.conditionOf(getCondition());
  if (!condition)
    return;
  if (!shapes.isFixed()) {
    shapes.require(*condition, [&] { return shapes.describe(getMessage(), getValues()); });
    return shapes.settle(*this, {});
  }
  if (condition->decide(shapes.facts()) == Truth::Unknown)
    shapes.assume(*condition);
}

void AssertOp::inferShapes(ShapeAnalysis &) {}

void PrintOp::inferShapes(ShapeAnalysis &) {}

template <typename Op>
static void lowerCheck(Op op, Lowering &lowering) {
  kernel::Emitter &e = lowering.emitter();
  Message message = Message::fromFormat(op.getMessage(), [&](size_t i) {
    if (i >= op.getValues().size())
      return Message() << "?";
    Value value = op.getValues()[i];
    return isSizeLike(value) ? Message() << lowering.size(value)
                             : ShapeAnalysis::describe(dtypeOf(value), lowering.shape(value));
  });
  e.check(lowering.scalar(op.getCondition()), message.format(), e.sizes(message.sizes()));
}

void RequireOp::lower(Lowering &lowering) { lowerCheck(*this, lowering); }

void AssertOp::lower(Lowering &lowering) { lowerCheck(*this, lowering); }

void PrintOp::lower(Lowering &lowering) {
  kernel::Emitter &e = lowering.emitter();
  SmallVector<Value> buffers;
  Scalars types;
  for (Value value : getValues()) {
    Array array = contiguous(lowering.array(value));
    buffers.push_back(array.layout->buffer.value);
    types.append(
        {e.integer(static_cast<int64_t>(array.dtype)), e.integer(static_cast<int64_t>(array.rank()))});
    types.append(e.sizes(array.shape));
  }
  kernel::PrintOp::create(e.builder, e.loc, getFormat(), buffers, valuesOf(types));
}

} // namespace cofactor::cof
