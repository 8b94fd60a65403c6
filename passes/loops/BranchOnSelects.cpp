// `--cof-branch-on-selects`. A formula with cases, such as a special function or a masked sum, computes all
// its cases and then selects one. This pass moves what only an expensive case needs into a branch. In
// vectors, a side of a branch runs only if some lane takes it.
#include "passes/LoopEstimates.h"
#include "passes/Passes.h"

namespace cofactor {

#define GEN_PASS_DEF_BRANCHONSELECTS
#include "passes/Passes.h.inc"

namespace arith = mlir::arith;
namespace scf = mlir::scf;

namespace {

/// The ops of the user's block that exist only for `use`, in order.
SmallVector<Operation *> opsOnlyFor(mlir::OpOperand &use) {
  Block *block = use.getOwner()->getBlock();
  llvm::DenseMap<Operation *, unsigned> usesSeen;
  SmallVector<Operation *> ops;
  auto note = [&](Value value) {
    Operation *op = value.getDefiningOp();
    if (op && op->getBlock() == block && !op->getNumRegions() && op->getNumResults() == 1 &&
        mlir::isMemoryEffectFree(op) && !op->hasTrait<mlir::OpTrait::ConstantLike>() &&
        value.hasNUses(++usesSeen[op]))
      ops.push_back(op);
  };
  note(use.get());
  for (size_t i = 0; i < ops.size(); ++i)
    llvm::for_each(ops[i]->getOperands(), note);
  // An op was added only after all its users.
  std::reverse(ops.begin(), ops.end());
  return ops;
}

bool isExpensive(ArrayRef<Operation *> ops) {
  // A branch that the data decide is often mispredicted, which costs about as much.
  constexpr double leastCycles = 20;
  return llvm::sum_of(llvm::map_range(ops, cyclesOf), 0.0) >= leastCycles;
}

/// Whether a flag holds only for particular floats, as that of a zero in a derivative does.
bool isSeldomTrue(Value flag) {
  Operation *op = flag.getDefiningOp();
  if (auto test = llvm::dyn_cast_if_present<arith::CmpFOp>(op))
    return test.getPredicate() == arith::CmpFPredicate::OEQ
               ? test.getRhs().getDefiningOp<arith::ConstantOp>() != nullptr
               : test.getLhs() == test.getRhs();
  if (auto test = llvm::dyn_cast_if_present<arith::CmpIOp>(op))
    return test.getPredicate() == arith::CmpIPredicate::eq && test.getLhs().getDefiningOp<arith::BitcastOp>();
  if (llvm::isa_and_present<arith::AndIOp, arith::OrIOp>(op))
    return llvm::any_of(op->getOperands(), [](Value part) {
      return !llvm::isa_and_present<arith::AndIOp, arith::OrIOp>(part.getDefiningOp()) && isSeldomTrue(part);
    });
  return false;
}

void branchIn(Block &block) {
  for (Operation *op = &block.back(); op; op = op->getPrevNode()) {
    if (auto select = llvm::dyn_cast<arith::SelectOp>(op); select && select.getType().isFloat()) {
      SmallVector<Operation *> sides[] = {opsOnlyFor(select.getTrueValueMutable()),
                                          opsOnlyFor(select.getFalseValueMutable())};
      if (isSeldomTrue(select.getCondition()))
        sides[1].clear();
      if (llvm::none_of(sides, isExpensive))
        continue;
      mlir::OpBuilder builder(select);
      op = scf::IfOp::create(builder, select.getLoc(), select.getType(), select.getCondition(), true);
      for (auto [side, region] : llvm::enumerate(op->getRegions())) {
        builder.setInsertionPointToEnd(&region.front());
        Operation *yield = scf::YieldOp::create(builder, select.getLoc(), select.getOperand(1 + side));
        if (isExpensive(sides[side]))
          for (Operation *moved : sides[side])
            moved->moveBefore(yield);
      }
      select->replaceAllUsesWith(op);
      select.erase();
    }
    for (Region &region : op->getRegions())
      llvm::for_each(region, branchIn);
  }
}

struct BranchOnSelects : impl::BranchOnSelectsBase<BranchOnSelects> {
  void runOnModule() override { branchIn(*getOperation().getBody()); }
};

} // namespace
} // namespace cofactor
