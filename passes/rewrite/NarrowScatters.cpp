#include "passes/rewrite/NarrowScatters.h"

#include "dialects/cof/ops/Axes.h"
#include "passes/rewrite/Traversal.h"

namespace cofactor {

using namespace cof;

namespace {

class Narrowing : public Traversal {
public:
  using Traversal::Traversal;

private:
  void visit(Operation *op) override {
    auto window = llvm::dyn_cast<SliceOp>(op);
    if (!window || !window.getDropped().empty() || !window.getInput().hasOneUse())
      return;
    auto turned = window.getInput().getDefiningOp<TransposeOp>();
    auto scatter = (turned ? turned.getInput() : window.getInput()).getDefiningOp<ScatterOp>();
    if (!scatter || !scatter->hasOneUse() || scatter->getBlock() != op->getBlock())
      return;
    SmallVector<int64_t> order =
        turned ? SmallVector<int64_t>(turned.getPermutation()) : allAxes(rankOf(window));
    auto others = without(allAxes(order.size()), scatter.getAxes());
    if (!llvm::all_of(window.getRanged(),
                      [&](int64_t axis) { return llvm::is_contained(others, order[axis]); }))
      return;

    Value input = scatter.getInput(), value = scatter.getValue();
    for (auto [axis, first, length, step] :
         llvm::zip_equal(window.getRanged(), window.getFirsts(), window.getLengths(), window.getSteps())) {
      auto narrowed = [&](Value whole, int64_t along) {
        Window part;
        part.addRange(along, first, length, step);
        return graph().slice(whole, part);
      };
      input = narrowed(input, order[axis]);
      value = narrowed(value, rankOf(value) - (others.end() - llvm::find(others, order[axis])));
    }
    Formula result =
        of(graph().scatter(input, scatter.getIndices(), scatter.getAxes(), value, scatter.getAccumulate()));
    fired(Rule::NarrowScatter);
    replace(op, turned ? transpose(result, order) : result);
  }
};

} // namespace

mlir::LogicalResult narrowScatters(FuncOp function) {
  bool hasScatter = function.walk([](ScatterOp) { return mlir::WalkResult::interrupt(); }).wasInterrupted();
  return hasScatter ? Narrowing(function).run() : mlir::success();
}

} // namespace cofactor
