// `--cof-swap-buffers`. A step that reads the neighbours of each element cannot work in place, so it fills a
// new buffer and ends by copying that to the carried one. This pass gives such a loop one buffer with two
// halves. Even steps read the first and write the second, and odd steps do the opposite.
#include "passes/Passes.h"
#include "passes/RegionEdits.h"
#include "passes/loops/Affine.h"

#include "dialects/kernel/Emitter.h"

namespace cofactor {

#define GEN_PASS_DEF_SWAPBUFFERS
#include "passes/Passes.h.inc"

using namespace kernel;
namespace scf = mlir::scf;

namespace {

int64_t lengthOf(AllocOp alloc) {
  return alloc.getStaticBytes().value_or(0) / (alloc.getType().getElementType().getIntOrFloatBitWidth() / 8);
}

/// Whether the store, over the iterations of the loop around it, copies all of a step's own buffer to one
/// from outside, and is the last thing that the step does with either.
bool endsStep(StoreOp store, scf::ForOp loop) {
  // LLVM keeps a small buffer in registers, which it could not do if the offsets changed.
  constexpr int64_t shortest = 256;
  auto copy = llvm::dyn_cast<ParallelOp>(store->getParentOp());
  auto load = store.getValue().getDefiningOp<LoadOp>();
  if (!copy || copy->getParentOp() != loop || copy.getNumOperands() != 1 || !load ||
      load->getParentOp() != copy)
    return false;
  auto next = load.getBuffer().getDefiningOp<AllocOp>(), carried = store.getBuffer().getDefiningOp<AllocOp>();
  Value index = copy.getBody().getArgument(0);
  if (!next || !carried || next->getParentOp() != loop || !isOutside(carried, loop) ||
      load.getOffset() != index || store.getOffset() != index || lengthOf(next) < shortest ||
      lengthOf(next) != lengthOf(carried) || constantOf(copy.getSizes()[0]) != lengthOf(next))
    return false;
  auto suits = [&](Operation *user) {
    Operation *statement = loop.getBody()->findAncestorOpInBlock(*user);
    return !statement || user == store || user == load ||
           (llvm::isa<LoadOp, StoreOp, CallOp>(user) && statement->isBeforeInBlock(copy));
  };
  return llvm::all_of(next->getUsers(), suits) && llvm::all_of(carried->getUsers(), suits);
}

void swap(StoreOp store, scf::ForOp loop) {
  auto next = store.getValue().getDefiningOp<LoadOp>().getBuffer().getDefiningOp<AllocOp>();
  Value carried = store.getBuffer();
  store.erase();
  Emitter e(mlir::OpBuilder(loop), loop.getLoc());
  Scalar length = e.integer(lengthOf(next));
  auto both = llvm::cast<AllocOp>(e.builder.clone(*next));
  // A load waits for a recent store whose address has the same last 12 bits, so the halves lie half a page
  // apart.
  constexpr int64_t page = 4096;
  int64_t bytes = *next.getStaticBytes(), width = bytes / lengthOf(next);
  Scalar gap = e.integer((bytes + llvm::mod(page / 2 - bytes, page)) / width);
  both.getSizesMutable().assign((gap + length).value);
  auto copy = [&](Value from, Scalar first, Value to) {
    e.parallel(length, [&](Index i) {
      Value element = LoadOp::create(e.builder, e.loc, elementsOf(from), from, (first + i[0]).value, nullptr);
      StoreOp::create(e.builder, e.loc, element, to, i[0].value, nullptr);
    });
  };
  copy(carried, e.integer(0), both);
  Scalar lastHalf = (maximum(e.wrap(loop.getUpperBound()), 0) & 1) * gap;
  e.builder.setInsertionPointAfter(loop);
  copy(both, lastHalf, carried);

  Emitter step(mlir::OpBuilder::atBlockBegin(loop.getBody()), loop.getLoc());
  Scalar half = (step.wrap(loop.getInductionVar()) & 1) * step.wrap(gap.value);
  for (auto [buffer, first] : {std::pair(carried, half), {next, step.wrap(gap.value) - half}})
    for (mlir::OpOperand &use : llvm::make_early_inc_range(buffer.getUses())) {
      Operation *user = use.getOwner();
      if (!loop->isAncestor(user))
        continue;
      // Each of these ops takes an offset directly after a buffer.
      mlir::OpOperand &offset = user->getOpOperand(use.getOperandNumber() + 1);
      mlir::OpBuilder builder(user);
      offset.set(mlir::arith::AddIOp::create(builder, user->getLoc(), first.value, offset.get()));
      use.set(both);
    }
  next.erase();
}

struct SwapBuffers : impl::SwapBuffersBase<SwapBuffers> {
  void runOnModule() override {
    SmallVector<scf::ForOp> loops;
    getOperation().walk([&](scf::ForOp loop) {
      // The copies before and after the loop must pay.
      constexpr int64_t fewestSteps = 4;
      if (constantOf(loop.getLowerBound()) == 0 &&
          constantOf(loop.getUpperBound()).value_or(fewestSteps) >= fewestSteps)
        loops.push_back(loop);
    });
    for (scf::ForOp loop : loops)
      for (auto copy : loop.getOps<ParallelOp>())
        for (auto store : llvm::make_early_inc_range(copy.getOps<StoreOp>()))
          if (endsStep(store, loop))
            swap(store, loop);
    removeUnusedOps(*getOperation().getBody());
  }
};

} // namespace
} // namespace cofactor
