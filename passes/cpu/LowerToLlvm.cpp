#include "passes/Passes.h"
#include "passes/cpu/RuntimeCalls.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"

namespace cofactor {

#define GEN_PASS_DEF_LOWERTOLLVM
#include "passes/Passes.h.inc"

static mlir::ConversionConfig quickConversion() {
  mlir::ConversionConfig config;
  config.foldingMode = mlir::DialectConversionFoldingMode::Never;
  return config;
}

mlir::LogicalResult lowerStructuredControlFlow(Operation *root) {
  mlir::RewritePatternSet patterns(root->getContext());
  mlir::populateSCFToControlFlowConversionPatterns(patterns);
  mlir::ConversionTarget target(*root->getContext());
  target.addIllegalDialect<mlir::scf::SCFDialect>();
  target.markUnknownOpDynamicallyLegal([](Operation *) { return true; });
  return mlir::applyPartialConversion(root, target, std::move(patterns), quickConversion());
}

mlir::LogicalResult lowerUpstreamDialects(mlir::ModuleOp module) {
  mlir::LLVMTypeConverter types(module.getContext());
  mlir::RewritePatternSet patterns(module.getContext());
  mlir::arith::populateArithToLLVMConversionPatterns(types, patterns);
  mlir::cf::populateControlFlowToLLVMConversionPatterns(types, patterns);
  mlir::populateFuncToLLVMConversionPatterns(types, patterns);
  mlir::populateMathToLLVMConversionPatterns(types, patterns);
  mlir::populateVectorToLLVMConversionPatterns(types, patterns);
  mlir::ub::populateUBToLLVMConversionPatterns(types, patterns);
  mlir::LLVMConversionTarget target(*module.getContext());
  target.addLegalOp<mlir::ModuleOp>();
  target.addLegalDialect("nvvm");
  if (mlir::failed(mlir::applyFullConversion(module, target, std::move(patterns), quickConversion())))
    return mlir::failure();
  SmallVector<mlir::UnrealizedConversionCastOp> casts;
  module.walk([&](mlir::UnrealizedConversionCastOp cast) { casts.push_back(cast); });
  mlir::reconcileUnrealizedCasts(casts);
  return mlir::success();
}

namespace {

struct LowerToLlvm : impl::LowerToLlvmBase<LowerToLlvm> {
  void runOnOperation() override {
    mlir::ModuleOp module = getOperation();
    auto unfinished = [](Operation *op) {
      bool isEarly = llvm::isa<kernel::ParallelOp, kernel::ReduceOp, kernel::CopyOp>(op);
      return isEarly ? mlir::WalkResult::interrupt() : mlir::WalkResult::advance();
    };
    if (!module.lookupSymbol<mlir::func::FuncOp>(kernel::entrySymbol) ||
        module.walk(unfinished).wasInterrupted()) {
      mlir::emitError(module.getLoc(), "run `--cof-fuse`, `--cof-plan-memory` and `--cof-vectorize` first");
      return signalPassFailure();
    }
    addPolls(module);
    reportProgress(module);
    outlineTasks(module);
    splitLargeFunctions(module);
    if (mlir::failed(lowerStructuredControlFlow(module)))
      return signalPassFailure();
    lowerKernelOps(module);
    module->setDiscardableAttrs(ArrayRef<mlir::NamedAttribute>());
    if (mlir::failed(lowerUpstreamDialects(module)))
      signalPassFailure();
  }
};

} // namespace
} // namespace cofactor
