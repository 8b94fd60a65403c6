// `--cof-fix-shapes` turns an *open* graph, whose broadcasts, size checks and slice arithmetic are implied by
// its shape rules, into a *fixed* one, where they are ops. For `x + y` it inserts a `cof.require` that the
// sizes are compatible, and a `cof.broadcast` of each operand that needs one.
#include "passes/Passes.h"
#include "passes/shape/GraphPass.h"

namespace cofactor {

#define GEN_PASS_DEF_FIXSHAPES
#include "passes/Passes.h.inc"

using namespace cof;

namespace {

/// Adds ops while the analysis runs, but rewires operands and erases ops only at the end, since the analysis
/// keys its results by value.
class Fixer : ShapeListener {
public:
  mlir::LogicalResult run(FuncOp function) {
    if (mlir::failed(analysis.run(function)))
      return mlir::failure();
    for (auto [operand, value] : rewired)
      operand->set(value);
    for (auto &[branch, sizes] : branchSizes)
      branch.getSizesMutable().assign(sizes);
    for (auto &[op, values] : replaced)
      op->replaceAllUsesWith(values);
    for (auto &[op, values] : replaced)
      op->erase();
    function.setFixed(true);
    return mlir::success();
  }

private:
  SizeWriter before(Operation *op) { return {analysis, op, op->getLoc()}; }

  void onCheck(Operation *place, Location loc, const Condition &condition, const Message &message) override {
    SizeWriter writer(analysis, place, loc);
    Value holds = writer.condition(condition);
    RequireOp::create(writer.builder, loc, holds, message.format(), writer.sizes(message.sizes()));
  }

  void onBroadcast(mlir::OpOperand &operand, ArrayRef<Size> target, ArrayRef<int64_t> stretched) override {
    if (auto broadcast = llvm::dyn_cast<BroadcastOp>(operand.getOwner()))
      return broadcast.setStretched(stretched);
    SizeWriter writer = before(operand.getOwner());
    Value value = operand.get();
    auto type = mlir::RankedTensorType::get(SmallVector<int64_t>(target.size(), mlir::ShapedType::kDynamic),
                                            mlir::getElementTypeOrSelf(value));
    SmallVector<int64_t> axes(stretched);
    if (int64_t extra = rankOf(value) - static_cast<int64_t>(target.size()); extra > 0) {
      Shape kept(ArrayRef(analysis.shapeOf(value)).drop_front(extra));
      value = ReshapeOp::create(writer.builder, writer.loc, type, value, writer.sizes(kept));
      llvm::erase_if(axes, [&](int64_t axis) { return axis < extra; });
      for (int64_t &axis : axes)
        axis -= extra;
    }
    rewired.emplace_back(&operand,
                         BroadcastOp::create(writer.builder, writer.loc, type, value, writer.sizes(target),
                                             writer.builder.getDenseI64ArrayAttr(axes)));
  }

  void onSettledOperand(mlir::OpOperand &operand, const Size &size) override {
    rewired.emplace_back(&operand, before(operand.getOwner()).size(size));
  }

  void onSettledOp(Operation *op, ArrayRef<Size> results) override {
    replaced.emplace_back(op, before(op).sizes(results));
  }

  /// Writes the result sizes of each branch into the op. Finding the common shape of its two sides takes
  /// proofs, which might fail if they were repeated after `--cof-specialize`.
  void onInferred(Operation *op) override {
    auto branch = llvm::dyn_cast<IfOp>(op);
    if (!branch)
      return;
    SizeWriter writer = before(op);
    if (Truth truth = analysis.decide(branch.getCondition()); truth != Truth::Unknown)
      rewired.emplace_back(&branch.getConditionMutable(),
                           writer.condition(truth == Truth::True ? Condition::all({}) : Condition::any({})));
    SmallVector<Value> &sizes = branchSizes.emplace_back(branch, SmallVector<Value>()).second;
    for (Value result : branch.getResults())
      sizes.append(writer.sizes(analysis.shapeOf(result)));
  }

  ShapeAnalysis analysis{this};
  SmallVector<std::pair<mlir::OpOperand *, Value>> rewired;
  SmallVector<std::pair<Operation *, SmallVector<Value>>, 0> replaced;
  SmallVector<std::pair<IfOp, SmallVector<Value>>, 0> branchSizes;
};

struct FixShapes : impl::FixShapesBase<FixShapes> {
  void runOnModule() override {
    FuncOp function = entryIn(getOperation(), GraphState::Open);
    if (!function || mlir::failed(Fixer().run(function)))
      signalPassFailure();
  }
};

} // namespace
} // namespace cofactor
