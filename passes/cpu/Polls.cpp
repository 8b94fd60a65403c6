#include "passes/cpu/RuntimeCalls.h"

#include "passes/cpu/LoopCosts.h"

namespace cofactor {

namespace scf = mlir::scf;

/// An innermost loop over vectors is left alone: it is too hot, and memory bounds its length.
static bool mayRunLong(scf::ForOp loop) {
  constexpr int64_t fewIterations = 4096;
  if (upperBound(loop.getUpperBound()).value_or(fewIterations + 1) <= fewIterations)
    return false;
  bool hasLoops = false, hasVectors = false;
  loop.getRegion().walk([&](Operation *op) {
    hasLoops |= llvm::isa<scf::ForOp, scf::WhileOp, kernel::CallOp>(op);
    hasVectors |= llvm::any_of(op->getResultTypes(), llvm::IsaPred<mlir::VectorType>);
  });
  return hasLoops || !hasVectors || kernel::constantOf(loop.getStep()) == 1;
}

void addPolls(mlir::ModuleOp module) {
  module.walk([](Operation *op) {
    auto counted = llvm::dyn_cast<scf::ForOp>(op);
    if (counted ? !mayRunLong(counted) : !llvm::isa<scf::WhileOp>(op))
      return;
    auto builder = mlir::OpBuilder::atBlockBegin(&op->getRegions().back().front());
    kernel::CallOp::create(builder, op->getLoc(), mlir::Type(), "poll", ValueRange(), ArrayRef<int64_t>());
  });
}

} // namespace cofactor
