#include "passes/cpu/FirstFault.h"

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

static bool isReadIn(Operation *loop, Value buffer) {
  return llvm::any_of(buffer.getUsers(),
                      [&](Operation *user) { return llvm::isa<LoadOp>(user) && loop->isAncestor(user); });
}

bool canRepeatChecks(Operation *loop) {
  constexpr size_t mostCopiedOps = 8000;
  size_t ops = 0, checks = 0;
  bool changesInputs = false;
  loop->walk([&](Operation *op) {
    ++ops;
    checks += llvm::isa<CheckOp>(op);
    if (auto store = llvm::dyn_cast<StoreOp>(op))
      changesInputs |= !loop->isAncestor(store.getBuffer().getParentRegion()->getParentOp()) &&
                       isReadIn(loop, store.getBuffer());
  });
  return !changesInputs && ops * checks <= mostCopiedOps;
}

Operation *repeatChecks(Operation *loop, Operation *failure) {
  Operation *copy = mlir::OpBuilder(failure).clone(*loop);
  copy->walk([&](StoreOp store) {
    if (!isReadIn(copy, store.getBuffer()))
      store.erase();
  });
  return copy;
}

} // namespace cofactor
