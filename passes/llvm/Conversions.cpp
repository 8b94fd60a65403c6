#include "passes/llvm/Conversions.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Iterators.h"
#include "mlir/Rewrite/PatternApplicator.h"

namespace cofactor {

/// A split moves the rest of its block, so in a long one the later ops go first.
mlir::LogicalResult lowerStructuredControlFlow(Operation *root) {
  mlir::RewritePatternSet set(root->getContext());
  mlir::populateSCFToControlFlowConversionPatterns(set);
  mlir::FrozenRewritePatternSet patterns(std::move(set));
  mlir::PatternApplicator applicator(patterns);
  applicator.applyDefaultCostModel();
  SmallVector<Operation *> ops;
  root->walk<mlir::WalkOrder::PreOrder, mlir::ReverseIterator>([&](Operation *op) {
    if (op->getNumRegions() && llvm::isa<mlir::scf::SCFDialect>(op->getDialect()))
      ops.push_back(op);
  });
  mlir::PatternRewriter rewriter(root->getContext());
  return mlir::success(llvm::all_of(
      ops, [&](Operation *op) { return mlir::succeeded(applicator.matchAndRewrite(op, rewriter)); }));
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
  mlir::ConversionConfig quick;
  quick.foldingMode = mlir::DialectConversionFoldingMode::Never;
  quick.allowPatternRollback = false;
  if (mlir::failed(mlir::applyFullConversion(module, target, std::move(patterns), quick)))
    return mlir::failure();
  SmallVector<mlir::UnrealizedConversionCastOp> casts;
  module.walk([&](mlir::UnrealizedConversionCastOp cast) { casts.push_back(cast); });
  mlir::reconcileUnrealizedCasts(casts);
  return mlir::success();
}

} // namespace cofactor
