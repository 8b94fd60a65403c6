// `--cof-plan-memory`. Lowering gives every update, loop and branch a fresh buffer and a copy. This pass
// merges the two ends of each copy into one buffer where they do not interfere (Interference.h), as a
// register allocator coalesces moves. So `y[i] = v` writes in place if the old `y` is dead. It then turns the
// remaining copies into loops.
#include "passes/Passes.h"
#include "passes/memory/Interference.h"

#include "mlir/IR/Dominance.h"

#include <map>

namespace cofactor {

#define GEN_PASS_DEF_PLANMEMORY
#include "passes/Passes.h.inc"

using namespace kernel;

namespace {

size_t loopDepth(Operation *op) {
  size_t depth = 0;
  while ((op = op->getParentOp()))
    depth += llvm::isa<mlir::LoopLikeOpInterface>(op);
  return depth;
}

/// The number of elements, as a constant and the other factors.
std::pair<uint64_t, SmallVector<void *>> factorsOf(AllocOp alloc) {
  uint64_t constant = 1;
  SmallVector<void *> others;
  for (SmallVector<Value> pending(alloc.getSizes()); !pending.empty();) {
    Value size = pending.pop_back_val();
    if (std::optional<int64_t> known = constantOf(size))
      constant *= *known;
    else if (auto product = size.getDefiningOp<mlir::arith::MulIOp>())
      llvm::append_range(pending, product->getOperands());
    else
      others.push_back(size.getAsOpaquePointer());
  }
  llvm::sort(others);
  return {constant, others};
}

/// Whether `kept` has the size of `dropped` wherever that exists. The two ends of a copy have one size where
/// the copy runs, but that may be due to a branch around it or to a check just before it.
bool canStandFor(AllocOp kept, AllocOp dropped, CopyOp copy) {
  Operation *before = copy->getPrevNode();
  while (before && mlir::isPure(before))
    before = before->getPrevNode();
  return before == dropped || factorsOf(kept) == factorsOf(dropped);
}

/// Gives the two ends of a copy one buffer wherever they do not interfere, starting with the hottest copies.
void coalesce(mlir::func::FuncOp function) {
  function.walk([](ResultOp result) {
    if (auto alloc = result.getBuffer().getDefiningOp<AllocOp>())
      alloc.setResultIndex(constantOf(result.getIndex()));
  });
  std::multimap<size_t, CopyOp, std::greater<>> copies;
  function.walk([&](CopyOp copy) { copies.emplace(loopDepth(copy), copy); });

  Interference interference(function);
  mlir::DominanceInfo dominance;
  SmallVector<Operation *> obsolete;
  for (auto [depth, copy] : copies) {
    auto first = copy.getSource().getDefiningOp<AllocOp>(),
         second = copy.getTarget().getDefiningOp<AllocOp>();
    if (!first || !second)
      continue;
    if (first != second) {
      if (interference.interfere(first, second) || (first.getResultIndex() && second.getResultIndex()))
        continue;
      if (!dominance.properlyDominates(first.getOperation(), second.getOperation()))
        std::swap(first, second);
      if (!canStandFor(first, second, copy))
        continue;
      if (second.getResultIndex())
        first.setResultIndex(second.getResultIndex());
      interference.merge(first, second);
      second.getBuffer().replaceAllUsesWith(first.getBuffer());
      obsolete.push_back(second);
    }
    obsolete.push_back(copy);
  }
  for (Operation *op : obsolete)
    op->erase();
}

/// As a loop, a copy is vectorized and threaded like any other.
void expandCopy(CopyOp copy) {
  mlir::OpBuilder builder(copy);
  Location loc = copy.getLoc();
  if (copy.getSource() != copy.getTarget()) {
    auto loop = ParallelOp::create(builder, loc, copy.getCount(), nullptr);
    Value i = builder.createBlock(&loop.getBody(), {}, builder.getI64Type(), loc)->getArgument(0);
    Value element = LoadOp::create(builder, loc, copy.getSource().getType().getElementType(),
                                   copy.getSource(), i, nullptr);
    StoreOp::create(builder, loc, element, copy.getTarget(), i, nullptr);
    YieldOp::create(builder, loc, ValueRange());
  }
  copy.erase();
}

struct PlanMemory : impl::PlanMemoryBase<PlanMemory> {
  void runOnModule() override {
    for (auto function : getOperation().getOps<mlir::func::FuncOp>()) {
      if (function.isDeclaration())
        continue;
      coalesce(function);
      function.walk(expandCopy);
    }
  }
};

} // namespace
} // namespace cofactor
