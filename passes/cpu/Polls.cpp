// Lets the host cancel and watch a running call. A *poll* is a test, at the start of a loop's body, of
// whether the call has been cancelled. RuntimeCalls.h declares both functions.
#include "passes/cpu/RuntimeCalls.h"

#include "passes/cpu/LoopCosts.h"
#include "passes/cpu/Widener.h"

namespace cofactor {

namespace scf = mlir::scf;

/// An innermost loop over vectors is left alone: it is too hot, and memory bounds its length.
static bool mayRunLong(scf::ForOp loop) {
  constexpr int64_t fewIterations = 4096;
  if (upperBound(loop.getUpperBound()).value_or(fewIterations + 1) <= fewIterations)
    return false;
  bool hasLoops = false, hasVectors = false;
  double cycles = 0;
  loop.getRegion().walk([&](Operation *op) {
    cycles += cyclesOf(op);
    hasLoops |= llvm::isa<scf::ForOp, scf::WhileOp>(op) || op->hasTrait<kernel::CallsRuntime>();
    hasVectors |= llvm::any_of(op->getResultTypes(), llvm::IsaPred<mlir::VectorType>);
  });
  // About a millisecond.
  constexpr double fewCycles = 3e6;
  if (std::optional<int64_t> steps = upperBound(loop.getUpperBound());
      !hasLoops && steps && static_cast<double>(*steps) * cycles <= fewCycles)
    return false;
  return hasLoops || !hasVectors || kernel::constantOf(loop.getStep()) == 1;
}

void addPolls(mlir::ModuleOp module) {
  module.walk([](Operation *op) {
    auto counted = llvm::dyn_cast<scf::ForOp>(op);
    if (counted ? !mayRunLong(counted) : !llvm::isa<scf::WhileOp>(op))
      return;
    auto builder = mlir::OpBuilder::atBlockBegin(&op->getRegions().back().front());
    kernel::PollOp::create(builder, op->getLoc());
  });
}

static bool runsOutsideLoops(mlir::func::FuncOp function) {
  auto isInLoop = function->getAttrOfType<mlir::BoolAttr>(kernel::outlinedName);
  return isInLoop ? !isInLoop.getValue() : function.getName() == kernel::entrySymbol;
}

void reportProgress(mlir::ModuleOp module) {
  int64_t count = 0;
  module.walk<mlir::WalkOrder::PreOrder>([&](Operation *op) {
    if (auto function = llvm::dyn_cast<mlir::func::FuncOp>(op); function && !runsOutsideLoops(function))
      return mlir::WalkResult::skip();
    auto counted = llvm::dyn_cast<scf::ForOp>(op);
    if (!counted && !llvm::isa<scf::WhileOp>(op))
      return llvm::isa<kernel::SpreadOp>(op) ? mlir::WalkResult::skip() : mlir::WalkResult::advance();
    Block &body = op->getRegions().back().front();
    bool isBrief = counted && !mayRunLong(counted) && llvm::none_of(body, [](Operation &inner) {
                     return inner.getNumRegions() || inner.hasTrait<kernel::CallsRuntime>() ||
                            llvm::isa<kernel::LaunchOp>(inner);
                   });
    if (isBrief || (counted && (kernel::constantOf(counted.getStep()) != 1 ||
                                kernel::constantOf(counted.getLowerBound()) != 0)))
      return mlir::WalkResult::skip();
    mlir::OpBuilder builder(op);
    Location loc = op->getLoc();
    kernel::BeginProgressOp::create(builder, loc, ++count,
                                    counted ? counted.getUpperBound() : emitIndex(builder, loc, 0));
    builder.setInsertionPointToStart(&body);
    kernel::StepProgressOp::create(builder, loc, counted ? counted.getInductionVar() : Value());
    builder.setInsertionPointAfter(op);
    kernel::EndProgressOp::create(builder, loc);
    return mlir::WalkResult::skip();
  });
}

} // namespace cofactor
