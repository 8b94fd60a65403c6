#include "dialects/cof/ShapeAnalysis.h"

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

} // namespace cofactor::cof
