#include "passes/rewrite/Liveness.h"

namespace cofactor {

using namespace cof;

namespace {

class Liveness {
public:
  explicit Liveness(FuncOp function) {
    ops.insert(function);
    need(yieldsOf(function.getBody()));
    function.getBody().walk([&](Operation *op) {
      if (op->getNumRegions() == 0 && !mlir::isMemoryEffectFree(op))
        run(op);
    });
    while (!pending.empty())
      follow(pending.pop_back_val());
  }

  bool isLive(Value value) const { return values.contains(value); }

private:
  void need(ValueRange some) {
    for (Value value : some)
      if (values.insert(value).second)
        pending.push_back(value);
  }

  /// Notes that an op runs, and with it those around it.
  void run(Operation *op) {
    for (; ops.insert(op).second; op = op->getParentOp()) {
      if (auto loop = llvm::dyn_cast<LoopOp>(op)) {
        need(op->getOperands().drop_back(loop.getInits().size()));
        need(loop.getRegion().front().getTerminator()->getOperands().take_front(loop.getCondition() ? 1 : 0));
        continue;
      }
      need(op->getOperands());
      if (!llvm::isa<IfOp, MapOp>(op))
        for (Region &region : op->getRegions())
          need(yieldsOf(region));
    }
  }

  void follow(Value value) {
    if (auto argument = llvm::dyn_cast<mlir::BlockArgument>(value)) {
      auto loop = llvm::dyn_cast<LoopOp>(argument.getOwner()->getParentOp());
      if (size_t number = argument.getArgNumber(); loop && number > 0)
        need({loop.getInits()[number - 1], yieldsOf(loop.getRegion())[number - 1]});
      return;
    }
    Operation *op = value.getDefiningOp();
    run(op);
    size_t number = llvm::cast<mlir::OpResult>(value).getResultNumber();
    if (auto loop = llvm::dyn_cast<LoopOp>(op); loop && number < loop.getInits().size())
      need(loop.getRegion().getArgument(number + 1));
    else if (llvm::isa<IfOp, LoopOp, MapOp>(op))
      for (Region &region : op->getRegions())
        need(yieldsOf(region)[number]);
  }

  llvm::DenseSet<Value> values;
  llvm::DenseSet<Operation *> ops;
  SmallVector<Value> pending;
};

} // namespace

bool cutDeadCycles(FuncOp function) {
  SmallVector<LoopOp> loops;
  function.walk([&](LoopOp loop) { loops.push_back(loop); });
  if (loops.empty())
    return false;
  Liveness liveness(function);
  bool found = false;
  for (LoopOp loop : loops) {
    for (mlir::BlockArgument argument : loop.getRegion().getArguments().drop_front()) {
      if (liveness.isLive(argument))
        continue;
      loop.getRegion().front().getTerminator()->setOperand(argument.getArgNumber() - !loop.getCondition(),
                                                           argument);
      found = true;
    }
  }
  return found;
}

} // namespace cofactor
