// `--cof-free-buffers` frees each buffer after its last use. It runs once the loops have their final order.
#include "passes/Passes.h"

namespace cofactor {

#define GEN_PASS_DEF_FREEBUFFERS
#include "passes/Passes.h.inc"

using namespace kernel;

namespace {

Operation *lastUser(AllocOp alloc) {
  Operation *last = alloc;
  for (Operation *user : alloc->getUsers())
    if (Operation *statement = alloc->getBlock()->findAncestorOpInBlock(*user);
        last->isBeforeInBlock(statement))
      last = statement;
  return last;
}

struct FreeBuffers : impl::FreeBuffersBase<FreeBuffers> {
  void runOnModule() override {
    // Inserting an op invalidates the block's cached order of ops, so all the last users are found before any
    // `kernel.free` is inserted.
    SmallVector<std::pair<AllocOp, Operation *>> ends;
    getOperation().walk([&](AllocOp alloc) {
      if (!alloc.getResultIndex())
        ends.emplace_back(alloc, lastUser(alloc));
    });
    mlir::OpBuilder builder(&getContext());
    for (auto [alloc, last] : ends) {
      builder.setInsertionPointAfter(last);
      FreeOp::create(builder, alloc.getLoc(), alloc);
    }
  }
};

} // namespace
} // namespace cofactor
