// `--cof-version-small-matrices`. If sizes are symbolic, a loop over a batch of factorizations holds library
// calls and buffers of unbounded size, so it cannot run one batch element in each vector lane. This pass adds
// a copy of the loop that has only the portable kernels, and a run-time test that takes the copy if the
// matrices are small.
#include "passes/Passes.h"
#include "passes/RegionEdits.h"
#include "passes/cpu/Lanes.h"

#include "dialects/kernel/Emitter.h"

namespace cofactor {

#define GEN_PASS_DEF_VERSIONSMALLMATRICES
#include "passes/Passes.h.inc"

using namespace kernel;
namespace scf = mlir::scf;

namespace {

/// A test of sizes that chooses between a portable kernel and a call.
bool choosesKernel(Operation *op, Operation *loop) {
  auto branch = llvm::dyn_cast<scf::IfOp>(op);
  return branch && isOutside(branch.getCondition(), loop) && !branch.getElseRegion().empty() &&
         !branch.getElseRegion().getOps<CallOp>().empty() && branch.getThenRegion().getOps<CallOp>().empty();
}

void split(ParallelOp loop) {
  SmallVector<scf::IfOp> choices;
  loop.walk([&](scf::IfOp branch) {
    if (choosesKernel(branch, loop))
      choices.push_back(branch);
  });
  if (choices.empty())
    return;
  mlir::OpBuilder builder(loop);
  mlir::IRMapping copies;
  Operation *small = builder.clone(*loop, copies);
  small->setAttr(smallMatricesName, builder.getUnitAttr());
  for (scf::IfOp choice : choices)
    inlineRegion(copies.lookup(choice.getOperation())->getRegion(0), {});
  SmallVector<AllocOp> buffers;
  small->walk([&](AllocOp alloc) { buffers.push_back(alloc); });
  bool areSizesKnown = llvm::all_of(buffers, [&](AllocOp alloc) {
    return llvm::all_of(alloc.getSizes(), [&](Value size) { return isOutside(size, small); });
  });
  if (!areSizesKnown || !Lanes(small, loop.getNumOperands() - 1).isFeasible())
    return small->erase();

  Emitter e(builder, loop.getLoc());
  constexpr double fewestMatrices = 3;
  Scalar suits = e.wrap(loop.getSizes().back()) >= fewestMatrices;
  for (scf::IfOp choice : choices)
    suits = suits & e.wrap(choice.getCondition());
  for (AllocOp alloc : buffers) {
    Scalar bits = e.number(alloc.getType().getElementType().getIntOrFloatBitWidth(), DType::F64);
    for (Value size : alloc.getSizes())
      bits = bits * e.wrap(size).as(DType::F64);
    suits = suits & (bits <= 8 * largestPrivateBytes);
  }
  auto branch = scf::IfOp::create(builder, loop.getLoc(), suits.value, /*withElseRegion=*/true);
  small->moveBefore(branch.thenYield());
  loop->moveBefore(branch.elseYield());
}

struct VersionSmallMatrices : impl::VersionSmallMatricesBase<VersionSmallMatrices> {
  void runOnModule() override {
    SmallVector<ParallelOp> outermost;
    getOperation().walk<mlir::WalkOrder::PreOrder>([&](ParallelOp loop) {
      if (loop.getNumOperands() > 0)
        outermost.push_back(loop);
      return mlir::WalkResult::skip();
    });
    llvm::for_each(outermost, split);
  }
};

} // namespace
} // namespace cofactor
