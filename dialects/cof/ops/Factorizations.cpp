#include "dialects/kernel/Factorizations.h"

#include "dialects/cof/Lowering.h"
#include "dialects/cof/ops/Matrices.h"

namespace cofactor::cof {

void LuOp::inferShapes(ShapeAnalysis &shapes) {
  Size n = orderOf(getInput(), shapes);
  shapes.setShape(getFactors(), {n, n});
  shapes.setShape(getPivots(), {n});
}

void LuSolveOp::inferShapes(ShapeAnalysis &shapes) {
  Shape shape = solutionShape(getFactors(), getRhs(), shapes);
  if (shapes.expect(shapes.isFixed() && rankOf(getPivots()) == 1, "it needs the results of `cof.lu`"))
    shapes.setShape(*this, shape);
}

void CholeskyOp::inferShapes(ShapeAnalysis &shapes) { shapes.setShape(*this, Shape(2, orderOf(getInput(), shapes))); }

void TriangularSolveOp::inferShapes(ShapeAnalysis &shapes) { shapes.setShape(*this, solutionShape(getMatrix(), getRhs(), shapes)); }

void QrOp::inferShapes(ShapeAnalysis &shapes) {
  auto [m, n] = sidesOf(getInput(), shapes);
  Size inner = getComplete() ? m : shapes.facts().simplify(min(m, n));
  shapes.setShape(getQ(), {m, inner});
  shapes.setShape(getR(), {inner, n});
}

void EighOp::inferShapes(ShapeAnalysis &shapes) {
  Size n = orderOf(getInput(), shapes);
  shapes.setShape(getValues(), {n});
  if (getVectors())
    shapes.setShape(getVectors(), {n, n});
}

void SvdOp::inferShapes(ShapeAnalysis &shapes) {
  auto [m, n] = sidesOf(getInput(), shapes);
  Size least = shapes.facts().simplify(min(m, n));
  shapes.setShape(getValues(), {least});
  if (getVectors().empty() || !shapes.expect(getVectors().size() == 2, "it gives one result or three"))
    return;
  shapes.setShape(getVectors()[0], {m, getComplete() ? m : least});
  shapes.setShape(getVectors()[1], {getComplete() ? n : least, n});
}

void LuOp::lower(Lowering &lowering) {
  Array input = lowering.array(getInput());
  input.shape = lowering.shape(getFactors());
  auto [factors, pivots] = kernel::emitLu(input);
  lowering.define(getFactors(), factors);
  lowering.define(getPivots(), pivots);
}

} // namespace cofactor::cof
