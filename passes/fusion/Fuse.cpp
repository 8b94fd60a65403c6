#include "dialects/cof/Lowering.h"
#include "passes/Passes.h"
#include "passes/rewrite/Surgery.h"
#include "passes/shape/GraphPass.h"

namespace cofactor {

#define GEN_PASS_DEF_FUSE
#include "passes/Passes.h.inc"

namespace {

struct Fuse : impl::FuseBase<Fuse> {
  using Base::Base;

  void runOnOperation() override {
    cof::FuncOp graph = entryIn(getOperation(), GraphState::Fixed);
    if (!graph)
      return signalPassFailure();
    if (graph.walk([](cof::CompositeOp) { return mlir::WalkResult::interrupt(); }).wasInterrupted()) {
      mlir::emitError(graph.getLoc(), "this graph has composites: run `--cof-decompose` first");
      return signalPassFailure();
    }
    mlir::OpBuilder builder(graph);
    auto function = mlir::func::FuncOp::create(builder, graph.getLoc(), kernel::entrySymbol, builder.getFunctionType({}, {}));
    function.addEntryBlock();
    if (mlir::failed(Lowering(function, enable).run(graph)))
      return signalPassFailure();
    graph.erase();
    removeUnusedOps(function.front());
  }
};

} // namespace
} // namespace cofactor
