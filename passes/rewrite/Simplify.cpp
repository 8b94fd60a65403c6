// `--cof-simplify` uses the shape analysis to replace known sizes and conditions by constants, drop checks
// that always pass, and inline branches whose condition is known. It then removes unused and repeated ops.
#include "passes/rewrite/Simplify.h"

#include "passes/Passes.h"
#include "passes/RegionEdits.h"
#include "passes/rewrite/Tidy.h"
#include "passes/shape/GraphPass.h"

namespace cofactor {

#define GEN_PASS_DEF_SIMPLIFY
#include "passes/Passes.h.inc"

using namespace cof;

namespace {

/// Replaces what the analysis knows. A `cof.dim` moves to where its size comes from, so that it keeps no
/// other tensor alive.
class Folder : ShapeListener {
public:
  /// Returns whether a branch was inlined, which may make more sizes known.
  mlir::FailureOr<bool> run(FuncOp function) {
    if (mlir::failed(analysis.run(function)))
      return mlir::failure();
    // Backwards, since an earlier value may be the replacement of a later one.
    for (auto [value, replacement] : llvm::reverse(replaced))
      value.replaceAllUsesWith(replacement);
    for (Operation *check : passed)
      check->erase();
    for (Region *region : taken)
      inlineRegion(*region, {});
    return !taken.empty();
  }

private:
  void onInferred(Operation *op) override {
    if (llvm::isa<RequireOp, AssertOp>(op) && isKnownTrue.contains(op->getOperand(0)))
      passed.push_back(op);
    if (auto branch = llvm::dyn_cast<IfOp>(op))
      if (Truth truth = analysis.decide(branch.getCondition()); truth != Truth::Unknown)
        taken.push_back(truth == Truth::True ? &branch.getOnTrue() : &branch.getOnFalse());
    if (op->getNumResults() == 1)
      if (Value replacement = fold(op, op->getResult(0)))
        replaced.emplace_back(op->getResult(0), replacement);
  }

  Value fold(Operation *op, Value result) {
    SizeWriter writer(analysis, op, op->getLoc());
    if (std::optional<Condition> condition = analysis.conditionOf(result)) {
      Truth truth = condition->decide(analysis.facts());
      if (truth == Truth::True)
        isKnownTrue.insert(result);
      // A run-time integer may wrap around, so only checks may rely on its arithmetic.
      if (truth != Truth::Unknown && !llvm::isa<ConstantOp>(op) && !analysis.dependsOnData(*condition))
        return writer.condition(truth == Truth::True ? Condition::all({}) : Condition::any({}));
    }
    if (isSizeLike(result) && !llvm::isa<ConstantOp>(op))
      if (Size size = analysis.sizeOf(result); size.constant() || llvm::isa<DimOp>(op))
        return writer.size(size);
    return isIdentity(op) ? op->getOperand(0) : Value();
  }

  bool isIdentity(Operation *op) {
    if (auto transpose = llvm::dyn_cast<TransposeOp>(op))
      return llvm::is_sorted(transpose.getPermutation());
    // A stretched axis that keeps its size has the size 1 or 0.
    return llvm::isa<BroadcastOp, ReshapeOp>(op) &&
           analysis.shapeOf(op->getOperand(0)) == analysis.shapeOf(op->getResult(0));
  }

  ShapeAnalysis analysis{this};
  SmallVector<std::pair<Value, Value>> replaced;
  llvm::DenseSet<Value> isKnownTrue;
  SmallVector<Operation *> passed;
  SmallVector<Region *> taken;
};

struct Simplify : impl::SimplifyBase<Simplify> {
  void runOnModule() override {
    FuncOp function = entryIn(getOperation(), GraphState::Fixed);
    if (!function || mlir::failed(simplify(function)))
      signalPassFailure();
  }
};

} // namespace

mlir::LogicalResult simplify(FuncOp function) {
  tidy(function);
  for (bool again = true; again;) {
    mlir::FailureOr<bool> inlined = Folder().run(function);
    if (mlir::failed(inlined))
      return mlir::failure();
    again = *inlined;
    tidy(function);
  }
  return mlir::success();
}

} // namespace cofactor
