// The verifiers that all ops of the graph share. What each op needs stands in its record.
#include "dialects/cof/Cof.h"

namespace cofactor::cof {

mlir::LogicalResult verifyResultRanks(Operation *op) {
  auto rule = llvm::cast<ShapeRule>(op);
  for (mlir::OpResult result : op->getResults())
    if (int64_t rank = rule.resultRank(result.getResultNumber()); rankOf(result) != rank)
      return op->emitOpError() << "result #" << result.getResultNumber() << " has rank " << rankOf(result)
                               << ", but must have rank " << rank;
  return mlir::success();
}

mlir::LogicalResult verifyShapeRule(Operation *op) {
  if (StringRef need = llvm::cast<ShapeRule>(op).unmetNeed(); !need.empty())
    return op->emitOpError() << "needs " << need;
  // An op with regions checks its results later, once it knows that the regions yield something for each.
  return op->getNumRegions() > 0 ? mlir::success() : verifyResultRanks(op);
}

mlir::LogicalResult verifyElementwise(Operation *op) {
  auto function = op->getParentOfType<FuncOp>();
  if (!function || !function.getFixed())
    return mlir::success();
  for (mlir::OpOperand &operand : op->getOpOperands())
    if (int64_t rank = rankOf(operand.get()); rank != 0 && rank != highestRank(op->getOperands()))
      return op->emitOpError() << "operand #" << operand.getOperandNumber()
                               << " needs a `cof.broadcast`, since the graph is fixed";
  return mlir::success();
}

} // namespace cofactor::cof
