#include "dialects/cof/ops/Matrices.h"

#include "dialects/cof/formula/Derivatives.h"

namespace cofactor::cof {

std::pair<Size, Size> sidesOf(Value matrix, ShapeAnalysis &shapes) {
  return {shapes.dimOf(matrix, 0), shapes.dimOf(matrix, 1)};
}

static void requireSquare(Value matrices, const Size &rows, const Size &columns, ShapeAnalysis &shapes) {
  shapes.requireEqual(rows, columns, [&] {
    return Message() << "a square matrix is needed, but this is " << shapes.describe(matrices);
  });
}

Size orderOf(Value matrix, ShapeAnalysis &shapes) {
  auto [rows, columns] = sidesOf(matrix, shapes);
  requireSquare(matrix, rows, columns, shapes);
  return shapes.facts().simplify(rows);
}

Shape solutionShape(Value matrix, Value rhs, ShapeAnalysis &shapes) {
  Size order = orderOf(matrix, shapes);
  auto [rows, columns] = sidesOf(rhs, shapes);
  shapes.requireEqual(order, rows, [&] {
    return Message() << "the matrix is " << shapes.describe(matrix) << ", but the right-hand side has "
                     << rows << " rows";
  });
  return {shapes.facts().simplify(rows), columns};
}

void SolveOp::inferShapes(ShapeAnalysis &shapes) {
  shapes.setShape(*this, solutionShape(getMatrix(), getRhs(), shapes));
}

void InverseOp::inferShapes(ShapeAnalysis &shapes) {
  shapes.setShape(*this, Shape(2, orderOf(getMatrix(), shapes)));
}

void DetOp::inferShapes(ShapeAnalysis &shapes) {
  orderOf(getMatrix(), shapes);
  shapes.setShape(*this, {});
}

void SlogdetOp::inferShapes(ShapeAnalysis &shapes) {
  orderOf(getMatrix(), shapes);
  shapes.setShape(getSign(), {});
  shapes.setShape(getLogAbs(), {});
}

void AssumeOp::inferShapes(ShapeAnalysis &shapes) {
  Shape shape = shapes.shapeOf(getMatrix());
  for (StringRef fact : getFacts().getAsValueRange<mlir::StringAttr>())
    if (!fact.ends_with("triangular") && fact != "diagonal")
      requireSquare(getMatrix(), shape[shape.size() - 2], shape.back(), shapes);
  shapes.setShape(*this, shapes.shapeOf(getMatrix()));
}

/// The nearest change of the matrix that keeps the facts true.
static Formula projected(AssumeOp op, Formula change, Formula zero) {
  bool symmetric = false, lower = false, upper = false;
  for (StringRef fact : op.getFacts().getAsValueRange<mlir::StringAttr>()) {
    symmetric |= fact == "symmetric" || fact == "positive_definite";
    lower |= fact == "lower_triangular" || fact == "diagonal";
    upper |= fact == "upper_triangular" || fact == "diagonal";
  }
  if (!lower && !upper)
    return symmetric ? symmetrized(change) : change;
  change = lower || symmetric ? triangle(change, true, 0, zero) : change;
  return upper || symmetric ? triangle(change, false, 0, zero) : change;
}

void AssumeOp::pushForward(Derivatives &tangents) {
  Formula t = tangents.of(getMatrix());
  tangents.set(*this, projected(*this, t, tangents.zero(*this, t)));
}

bool AssumeOp::pullBack(Derivatives &cotangents) {
  Formula t = cotangents.of(*this);
  cotangents.add(getMatrix(), projected(*this, t, cotangents.zero(getMatrix(), t)));
  return true;
}

} // namespace cofactor::cof
