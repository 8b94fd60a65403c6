#include "dialects/cof/Sampling.h"

#include "llvm/ADT/SetVector.h"

namespace cofactor {

/// `depth` is enough to see through the arithmetic that wraps a negative index.
static bool isPivot(Value position, int depth = 2) {
  Operation *op = position.getDefiningOp();
  if (!op || llvm::isa<cof::ArgReduceOp>(op))
    return op != nullptr;
  return depth > 0 && (llvm::isa<cof::IndexOp>(op) || op->hasTrait<cof::Elementwise>()) &&
         llvm::any_of(op->getOperands(), [&](Value operand) { return isPivot(operand, depth - 1); });
}

static bool readsOneLine(Operation *user) {
  if (auto slice = llvm::dyn_cast<cof::SliceOp>(user))
    return llvm::any_of(slice.getPositions(), [](Value position) { return isPivot(position); });
  auto gather = llvm::dyn_cast<cof::GatherOp>(user);
  return gather && gather.getIndices().size() == 2 && llvm::all_equal(gather.getIndices()) &&
         gather.getIndices().front().getDefiningOp<cof::IotaOp>();
}

bool isSampled(Value value, const Shape &shape) {
  constexpr int64_t leastCount = 1 << 16;
  if (shape.size() < 2 || elementCount(shape).constant().value_or(leastCount) < leastCount)
    return false;
  llvm::SmallSetVector<Value, 8> reached;
  reached.insert(value);
  for (size_t next = 0; next < reached.size(); ++next) {
    Value current = reached[next];
    for (mlir::OpOperand &use : current.getUses()) {
      Operation *user = use.getOwner();
      if (user->hasTrait<cof::Elementwise>() || llvm::isa<cof::TransposeOp>(user))
        reached.insert(user->getResult(0));
      else if (auto map = llvm::dyn_cast<cof::MapOp>(user))
        reached.insert(map.getRegion().getArgument(use.getOperandNumber()));
      else if (!llvm::isa<cof::DimOp>(user) && !readsOneLine(user))
        return false;
    }
  }
  return true;
}

} // namespace cofactor
