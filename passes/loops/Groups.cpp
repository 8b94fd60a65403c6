#include "passes/loops/Groups.h"

#include "passes/LoopEstimates.h"
#include "passes/RegionEdits.h"

namespace cofactor {

using namespace kernel;

Effects::Effects(Operation *statement) {
  statement->walk([&](Operation *op) {
    if (auto load = llvm::dyn_cast<LoadOp>(op)) {
      reads.insert(load.getBuffer());
    } else if (auto store = llvm::dyn_cast<StoreOp>(op)) {
      writes.insert(store.getBuffer());
    } else if (llvm::isa<CallOp, ResultOp>(op)) {
      for (Value operand : op->getOperands())
        if (llvm::isa<BufferType>(operand.getType()))
          (mlir::hasEffect<mlir::MemoryEffects::Write>(op, operand) ? writes : reads).insert(operand);
    } else if (llvm::isa<CheckOp, mlir::scf::WhileOp>(op)) {
      guardsLater = true;
    } else if (!op->getNumRegions() && !llvm::isa<AllocOp>(op) && !mlir::isMemoryEffectFree(op)) {
      isBarrier = true;
    }
  });
}

void Effects::add(const Effects &other) {
  reads.insert_range(other.reads);
  writes.insert_range(other.writes);
}

bool Effects::conflictsWith(const Effects &other) const {
  auto isWritten = [&](Value buffer) { return writes.contains(buffer); };
  return llvm::any_of(other.reads, isWritten) || llvm::any_of(other.writes, [&](Value buffer) {
           return isWritten(buffer) || reads.contains(buffer);
         });
}

SmallVector<Block *> Grouper::blocksOf(Operation *root) {
  // A longer block is an unrolled loop. Its kernels must stay equal, so that they are compiled once.
  constexpr unsigned mostLoops = 300;
  SmallVector<Block *> blocks;
  root->walk([&](Block *block) {
    auto loops = llvm::count_if(*block, llvm::IsaPred<ParallelOp, ReduceOp, CallOp>);
    if (loops >= 2 && loops <= mostLoops && !isInRareCode(&block->front()))
      blocks.push_back(block);
  });
  return blocks;
}

const Effects &Grouper::effectsOf(Operation *statement) {
  std::unique_ptr<Effects> &effects = known[statement];
  if (!effects)
    effects = std::make_unique<Effects>(statement);
  return *effects;
}

Grouper::Group Grouper::find(Operation *first, llvm::function_ref<bool(Operation *)> join) {
  // Going further would keep many more buffers alive.
  constexpr int mostPassed = 24;
  Group group{{first}, {}};
  Effects ofMembers = effectsOf(first), ofFollowers;
  // The statements that use a result of a member or of a follower.
  llvm::SmallPtrSet<Operation *, 16> dependent;
  auto markUsers = [&](Operation *op) {
    for (Operation *user : op->getUsers())
      dependent.insert(first->getBlock()->findAncestorOpInBlock(*user));
  };
  markUsers(first);
  size_t followers = 0;
  int passed = 0;
  for (Operation *op = first->getNextNode(); op->getNextNode() && passed < mostPassed;
       op = op->getNextNode()) {
    if (!op->getNumRegions() && mlir::isMemoryEffectFree(op) && !dependent.contains(op))
      continue;
    const Effects &effects = effectsOf(op);
    if (effects.isBarrier)
      break;
    bool isFree = !dependent.contains(op) && !ofFollowers.conflictsWith(effects);
    if (isFree && !effects.guardsLater && join(op)) {
      group.members.push_back(op);
      ofMembers.add(effects);
      markUsers(op);
      followers = group.followers.size();
      passed = 0;
      continue;
    }
    passed += op->getNumRegions() > 0;
    if (isFree && !ofMembers.conflictsWith(effects))
      continue;
    if (effects.guardsLater)
      break;
    group.followers.push_back(op);
    ofFollowers.add(effects);
    markUsers(op);
  }
  group.followers.truncate(followers);
  return group;
}

void Grouper::gather(const Group &group) {
  Operation *last = group.members.back();
  for (Operation *member : ArrayRef(group.members).drop_back())
    member->moveBefore(last);
  for (Operation *follower : llvm::reverse(group.followers))
    follower->moveAfter(last);
  // New ops may get the addresses of erased ones.
  known.clear();
}

} // namespace cofactor
