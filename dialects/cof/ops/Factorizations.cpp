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

void CholeskyOp::inferShapes(ShapeAnalysis &shapes) {
  shapes.setShape(*this, Shape(2, orderOf(getInput(), shapes)));
}

void TriangularSolveOp::inferShapes(ShapeAnalysis &shapes) {
  shapes.setShape(*this, solutionShape(getMatrix(), getRhs(), shapes));
}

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

/// The array of `operand`, with the sizes in the form that the op's own rule found, which may know more.
static Array shaped(Lowering &lowering, Value operand, const Shape &shape) {
  Array array = lowering.array(operand);
  array.shape = shape;
  return array;
}

static void defineAll(Lowering &lowering, ValueRange results, ArrayRef<Array> arrays) {
  for (auto [result, array] : llvm::zip_equal(results, arrays)) {
    Array known = array;
    known.shape = lowering.shape(result);
    lowering.define(result, known);
  }
}

void LuOp::lower(Lowering &lowering) {
  auto [factors, pivots] = kernel::emitLu(shaped(lowering, getInput(), lowering.shape(getFactors())));
  defineAll(lowering, getResults(), {factors, pivots});
}

void LuSolveOp::lower(Lowering &lowering) {
  Shape shape = lowering.shape(*this);
  lowering.define(*this, kernel::emitLuSolve(shaped(lowering, getFactors(), Shape(2, shape[0])),
                                             shaped(lowering, getPivots(), {shape[0]}),
                                             shaped(lowering, getRhs(), shape), getTransposed()));
}

void CholeskyOp::lower(Lowering &lowering) {
  lowering.define(*this, kernel::emitCholesky(shaped(lowering, getInput(), lowering.shape(*this))));
}

void TriangularSolveOp::lower(Lowering &lowering) {
  Shape shape = lowering.shape(*this);
  kernel::Triangle triangle{shaped(lowering, getMatrix(), Shape(2, shape[0])), getLower(), getUnit()};
  lowering.define(*this, kernel::emitTriangularSolves(triangle, shaped(lowering, getRhs(), shape)));
}

void QrOp::lower(Lowering &lowering) {
  Shape left = lowering.shape(getQ()), right = lowering.shape(getR());
  auto [q, r] = kernel::emitQr(shaped(lowering, getInput(), {left[0], right[1]}), left[1]);
  defineAll(lowering, getResults(), {q, r});
}

void EighOp::lower(Lowering &lowering) {
  Array input = shaped(lowering, getInput(), Shape(2, lowering.shape(getValues())[0]));
  defineAll(lowering, getResults(), kernel::emitEigh(input, getNumResults() > 1));
}

void SvdOp::lower(Lowering &lowering) {
  defineAll(lowering, getResults(),
            kernel::emitSvd(lowering.array(getInput()), !getVectors().empty(), getComplete()));
}

} // namespace cofactor::cof
