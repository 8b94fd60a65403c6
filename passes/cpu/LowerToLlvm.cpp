// `--cof-lower-to-llvm`, the last pass. It adds tests for cancellation and reports of progress, moves the
// threads' tasks into functions, and lowers all ops to the LLVM dialect.
#include "passes/Passes.h"
#include "passes/RegionEdits.h"
#include "passes/cpu/RuntimeCalls.h"
#include "passes/llvm/Conversions.h"

namespace cofactor {

#define GEN_PASS_DEF_LOWERTOLLVM
#include "passes/Passes.h.inc"

namespace {

struct LowerToLlvm : impl::LowerToLlvmBase<LowerToLlvm> {
  void runOnModule() override {
    mlir::ModuleOp module = getOperation();
    if (!module.lookupSymbol<mlir::func::FuncOp>(kernel::entrySymbol) ||
        anyOp(module, llvm::IsaPred<kernel::ParallelOp, kernel::ReduceOp, kernel::CopyOp>)) {
      mlir::emitError(module.getLoc(), "run `--cof-fuse`, `--cof-plan-memory` and `--cof-vectorize` first");
      return signalPassFailure();
    }
    addPolls(module);
    reportProgress(module);
    outlineTasks(module);
    if (mlir::failed(lowerStructuredControlFlow(module)))
      return signalPassFailure();
    mlir::ArrayAttr routines = routinesCalledIn(module);
    lowerKernelOps(module);
    module->setDiscardableAttrs(ArrayRef<mlir::NamedAttribute>());
    if (!routines.empty())
      module->setAttr(kernel::routinesName, routines);
    if (mlir::failed(lowerUpstreamDialects(module)))
      signalPassFailure();
  }
};

} // namespace
} // namespace cofactor
