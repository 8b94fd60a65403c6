// The rules that all elementwise ops share.
#include "dialects/cof/Lowering.h"
#include "dialects/cof/formula/Link.h"
#include "dialects/cof/ops/Axes.h"
#include "dialects/cof/ops/SizeArithmetic.h"

namespace cofactor::cof {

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

void lowerElementwise(Operation *op, Lowering &lowering, int64_t instructions,
                      Scalar (*scalar)(Operation *, Index, DType)) {
  Value result = op->getResult(0);
  auto operands =
      llvm::map_to_vector<3>(op->getOperands(), [&](Value operand) { return lowering.array(operand); });
  // A square is emitted as one product.
  bool isSquare = llvm::isa<PowOp>(op) && operands[1].rank() == 0 && operands[1].scalar().realConstant() == 2;
  DType dtype = dtypeOf(result);
  Array array = mapped(dtype, lowering.shape(result), operands, isSquare ? 1 : instructions,
                       [=](Index x) { return scalar(op, x, dtype); });
  array.mayRoundDifferently |= isFloat(dtype) && !has<ExactlyRounded>(op) && !isSquare;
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
