// `--cof-infer-shapes` runs the shape analysis, which writes the sizes that are known into the types.
// `--cof-annotate-shapes` also attaches each op's symbolic result types as an attribute, for people to read.
#include "passes/Passes.h"
#include "passes/shape/GraphPass.h"

namespace cofactor {

#define GEN_PASS_DEF_INFERSHAPES
#define GEN_PASS_DEF_ANNOTATESHAPES
#include "passes/Passes.h.inc"

namespace {

struct InferShapes : impl::InferShapesBase<InferShapes> {
  void runOnModule() override {
    cof::FuncOp function = entryIn(getOperation(), GraphState::Either);
    if (!function || mlir::failed(ShapeAnalysis().run(function)))
      signalPassFailure();
  }
};

struct Annotator : ShapeListener {
  ShapeAnalysis analysis{this};

  void onInferred(Operation *op) override {
    if (op->getNumResults() == 0)
      return;
    mlir::Builder builder(op);
    if (op->getNumResults() == 1 && isSizeLike(op->getResult(0)))
      return op->setAttr("cof.size", builder.getStringAttr(analysis.str(analysis.sizeOf(op->getResult(0)))));
    auto types = llvm::map_range(op->getResults(), [&](Value result) { return analysis.typeStr(result); });
    op->setAttr("cof.types", builder.getStringAttr(llvm::join(llvm::to_vector(types), ", ")));
  }
};

struct AnnotateShapes : impl::AnnotateShapesBase<AnnotateShapes> {
  void runOnModule() override {
    cof::FuncOp function = entryIn(getOperation(), GraphState::Either);
    if (!function || mlir::failed(Annotator().analysis.run(function)))
      signalPassFailure();
  }
};

} // namespace
} // namespace cofactor
