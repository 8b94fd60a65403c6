// Cuts a graph down to its expected path, so that `explain` does not count fallbacks. A *guard* is a `cof.if`
// that a rewrite made, whose first side is the one that is expected to run.
#include "passes/cost/Costs.h"

#include "llvm/ADT/MapVector.h"

namespace cofactor {

using namespace cof;

/// Notes that `flag` is `value`, and what follows for the flags that it is made of. Sizes may depend on
/// those.
static void expect(Value flag, bool value, llvm::MapVector<Value, bool> &expected) {
  if (rankOf(flag) != 0 || !expected.insert({flag, value}).second)
    return;
  Operation *op = flag.getDefiningOp();
  if (llvm::isa_and_nonnull<NotOp>(op))
    expect(op->getOperand(0), !value, expected);
  else if (value ? llvm::isa_and_nonnull<AndOp>(op) : llvm::isa_and_nonnull<OrOp>(op))
    for (Value operand : op->getOperands())
      expect(operand, value, expected);
}

static bool makesMatrix(Region &region) {
  auto isMatrix = [](Value value) { return rankOf(value) >= 2; };
  auto visit = [&](Operation *op) {
    return llvm::any_of(op->getResults(), isMatrix) ? mlir::WalkResult::interrupt()
                                                    : mlir::WalkResult::advance();
  };
  return region.walk(visit).wasInterrupted();
}

SmallVector<Location> assumeGuardsPass(FuncOp function) {
  SmallVector<Location> fallbacks;
  llvm::MapVector<Value, bool> expected;
  function.walk([&](IfOp branch) {
    if (!branch->hasAttr(guardAttr))
      return;
    expect(branch.getCondition(), true, expected);
    if (makesMatrix(branch.getOnFalse()))
      fallbacks.push_back(branch.getLoc());
  });
  mlir::OpBuilder builder(function);
  for (auto [flag, value] : expected) {
    builder.setInsertionPointAfterValue(flag);
    Location loc = flag.getLoc();
    auto type = llvm::cast<mlir::RankedTensorType>(flag.getType());
    Value constant = ConstantOp::create(builder, loc, type, mlir::DenseElementsAttr::get(type, value));
    flag.replaceAllUsesWith(constant);
    AssertOp::create(builder, loc, EqOp::create(builder, loc, type, flag, constant), "a guard failed",
                     ValueRange());
  }
  return fallbacks;
}

} // namespace cofactor
