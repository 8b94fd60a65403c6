#include "passes/cpu/FirstFault.h"
#include "passes/RegionEdits.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Iterators.h"

namespace cofactor {

using namespace kernel;

/// Whether some lanes may fail the check while others pass it, or do not come to it.
static bool differsBetweenLanes(CheckOp check, const Lanes &lanes) {
  for (Operation *around = check->getParentOp(); around != lanes.loop; around = around->getParentOp())
    if (lanes.diverges(around))
      return true;
  return !lanes.of(check.getCondition()).isUniform();
}

bool reordersFaults(const Lanes &lanes) {
  int varying = 0;
  bool isNested = false;
  lanes.loop->walk([&](CheckOp check) {
    // Once a later lane can have failed, even a uniform check may hold the fault of an earlier one.
    if (varying > 0 || differsBetweenLanes(check, lanes)) {
      ++varying;
      isNested |= check->getParentOp() != lanes.loop;
    }
  });
  // The vector axis goes innermost.
  return varying > 1 || isNested || (varying == 1 && lanes.axis + 1 < lanes.loop->getNumOperands());
}

/// The checks of a loop, and the ops in it on which they depend.
static llvm::SetVector<Operation *> neededByChecks(Operation *loop) {
  llvm::SetVector<Operation *> needed;
  llvm::DenseMap<Value, SmallVector<Operation *, 2>> storesAndFrees;
  loop->walk([&](Operation *op) {
    if (llvm::isa<CheckOp>(op))
      needed.insert(op);
    else if (auto store = llvm::dyn_cast<StoreOp>(op))
      storesAndFrees[store.getBuffer()].push_back(op);
    else if (llvm::isa<FreeOp>(op))
      storesAndFrees[op->getOperand(0)].push_back(op);
  });
  auto need = [&](Operation *op) {
    if (op && loop->isProperAncestor(op))
      needed.insert(op);
  };
  for (size_t i = 0; i < needed.size(); ++i) {
    Operation *op = needed[i];
    need(op->getParentOp());
    for (Value operand : op->getOperands())
      need(operand.getDefiningOp());
    for (Region &region : op->getRegions())
      for (Block &block : region)
        need(block.getTerminator());
    if (auto load = llvm::dyn_cast<LoadOp>(op))
      needed.insert_range(std::exchange(storesAndFrees[load.getBuffer()], {}));
  }
  return needed;
}

bool canRepeatChecks(Operation *loop) {
  constexpr size_t mostCopiedOps = 8000;
  llvm::SetVector<Operation *> needed = neededByChecks(loop);
  auto changesInput = [&](Operation *op) {
    return llvm::isa<StoreOp>(op) && isOutside(llvm::cast<StoreOp>(op).getBuffer(), loop);
  };
  return llvm::none_of(needed, changesInput) &&
         needed.size() * llvm::count_if(needed, llvm::IsaPred<CheckOp>) <= mostCopiedOps;
}

Operation *repeatChecks(Operation *loop, Operation *failure) {
  mlir::OpBuilder builder(failure);
  Value unusedTerm;
  if (auto reduce = llvm::dyn_cast<ReduceOp>(loop))
    unusedTerm = identityOf(builder, loop->getLoc(), reduce.getCombiner(), reduce.getType());
  mlir::IRMapping copies;
  Operation *copy = builder.clone(*loop, copies), *end = loop->getRegion(0).front().getTerminator();
  if (unusedTerm)
    copies.lookup(end)->setOperand(0, unusedTerm);
  llvm::SetVector<Operation *> needed = neededByChecks(loop);
  // Backwards, so that an op goes after its users.
  loop->walk<mlir::WalkOrder::PostOrder, mlir::ReverseIterator>([&](Operation *op) {
    if (op != loop && op != end && !needed.contains(op))
      copies.lookup(op)->erase();
  });
  return copy;
}

} // namespace cofactor
