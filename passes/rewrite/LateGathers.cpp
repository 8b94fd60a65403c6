#include "passes/rewrite/LateGathers.h"

#include "passes/RegionEdits.h"
#include "passes/rewrite/Traversal.h"

namespace cofactor {

using namespace cof;

namespace {

class GatherDelayer : public Traversal {
public:
  using Traversal::Traversal;

private:
  void visit(Operation *op) override {
    if (!op->hasTrait<Elementwise>() || op->getNumResults() != 1 || !mlir::isMemoryEffectFree(op) ||
        !isFloat(dtypeOf(op->getResult(0))))
      return;
    GatherOp model;
    Formulas tables;
    bool dropsGathers = true;
    for (Value operand : op->getOperands()) {
      auto gather = operand.getDefiningOp<GatherOp>();
      if (rankOf(operand) > 0 && (!gather || (model && !readAlike(gather, model))))
        return;
      tables.push_back(of(rankOf(operand) > 0 ? (model = gather).getInput() : operand));
      dropsGathers &= rankOf(operand) == 0 || operand.hasOneUse();
    }
    // A further gather costs more than a sum or a product.
    if (!model || (!dropsGathers && has<ExactlyRounded>(op) && !llvm::isa<DivOp, SqrtOp>(op)))
      return;
    std::optional<int64_t> before = elementCount(of(model.getInput()).shape()).constant(),
                           after = elementCount(of(model).shape()).constant();
    if (!before || !after || *before > *after / 2)
      return;
    fired(Rule::GatherLate);
    replace(op, of(graph().gather(copyOf(op, tables).value, model.getIndices(), model.getAxes())));
  }

  bool readAlike(GatherOp a, GatherOp b) {
    return llvm::equal(a.getIndices(), b.getIndices()) && a.getAxes() == b.getAxes() &&
           of(a.getInput()).shape() == of(b.getInput()).shape();
  }
};

} // namespace

mlir::LogicalResult gatherLate(FuncOp function) {
  return anyOp(function, llvm::IsaPred<GatherOp>) ? GatherDelayer(function).run() : mlir::success();
}

} // namespace cofactor
