#include "passes/Passes.h"
#include "passes/RegionEdits.h"
#include "passes/Targets.h"
#include "passes/fusion/Fusion.h"
#include "passes/shape/GraphPass.h"

namespace cofactor {

#define GEN_PASS_DEF_FUSE
#include "passes/Passes.h.inc"

namespace {

struct Fuse : impl::FuseBase<Fuse> {
  using Base::Base;

  void runOnModule() override {
    cof::FuncOp graph = entryIn(getOperation(), GraphState::Fixed);
    if (!graph)
      return signalPassFailure();
    auto isAbstract = [](Operation *op) {
      return !llvm::isa<cof::LoweringRule, cof::YieldOp>(op) || llvm::isa<cof::CompositeOp>(op);
    };
    if (anyOp(graph, isAbstract)) {
      mlir::emitError(graph.getLoc(), "this graph has composites, matrix ops or derivatives: run "
                                      "`--cof-decompose`, `--cof-structure` and "
                                      "`--cof-differentiate` first");
      return signalPassFailure();
    }
    mlir::OpBuilder builder(graph);
    auto function = mlir::func::FuncOp::create(builder, graph.getLoc(), kernel::entrySymbol,
                                               builder.getFunctionType({}, {}));
    function.addEntryBlock();
    if (mlir::failed(Fusion(function, device ? anyGpu : anyCpu, enable).run(graph)))
      return signalPassFailure();
    graph.erase();
    removeUnusedOps(function.front());
  }
};

} // namespace
} // namespace cofactor
