#include "passes/gpu/OneBlock.h"

#include "passes/LoopEstimates.h"
#include "runtime/routines/Routine.h"

namespace cofactor::gpu {

namespace scf = mlir::scf;

static constexpr int64_t widest = 2048, workOfLaunch = 1 << 16;
/// A routine takes several launches, and makes the host wait for its checks.
static constexpr int64_t workOfRoutine = 4 * workOfLaunch;

/// If `op` is the branch that runs the fallback of a library routine, this is the call that may decline.
static CallOp offerOf(Operation *op) {
  return llvm::isa<scf::IfOp>(op) ? op->getOperand(0).getDefiningOp<CallOp>() : nullptr;
}

static Scalar countOf(ValueRange sizes, Bounds &bounds, int64_t ifUnknown) {
  return minimum(bounds.productOf(sizes).value_or(bounds.e.integer(ifUnknown)), largestFactor);
}

/// An estimate of how often the body of `op` runs. The loops of a routine's fallback run over its matrix, so
/// their bounds are used. The length of a user's loop may depend on data, and is not worth a test at run
/// time.
static Scalar tripsOf(Operation *op, Bounds &bounds, bool isInRoutine) {
  if (isWide(op))
    return countOf(op->getOperands(), bounds, largestFactor);
  auto loop = llvm::dyn_cast<scf::ForOp>(op);
  if (loop && (isInRoutine || upperBound(loop.getUpperBound())))
    return countOf(loop.getUpperBound(), bounds, TargetDescription::assumedSize);
  return bounds.e.integer(llvm::isa<scf::IfOp>(op) ? 1 : TargetDescription::assumedSize);
}

/// Roughly the instructions that `op` takes in all, up to largestFactor.
static Scalar workOf(Operation *op, Bounds &bounds, bool isInRoutine) {
  double straight = 1;
  Scalar nested = bounds.e.integer(0);
  for (Region &region : op->getRegions()) {
    for (Operation &inner : region.getOps()) {
      if (inner.getNumRegions())
        nested = nested + workOf(&inner, bounds, isInRoutine);
      else
        straight += cyclesOf(&inner);
    }
  }
  Scalar body = minimum(nested + std::round(straight), largestFactor);
  return minimum(tripsOf(op, bounds, isInRoutine) * body, largestFactor);
}

static Scalar suits(Operation *op, Bounds &bounds) {
  Scalar all = bounds.e.integer(1, DType::Bool);
  if (CallOp offer = offerOf(op); offer && offer.getRoutine() != Routine::Gemm)
    return workOf(op, bounds, true) <= workOfRoutine;
  // With no sizes, it is one run of an algorithm, on which only one block can work.
  if (isWide(op))
    return !op->getNumOperands()
               ? all
               : (tripsOf(op, bounds, false) <= widest) & (workOf(op, bounds, false) <= workOfLaunch);
  for (Region &region : op->getRegions())
    for (Operation &inner : region.getOps())
      if (inner.getNumRegions() && all.constant() != 0)
        all = all & suits(&inner, bounds);
  return all;
}

Scalar suitsOneBlock(Operation *statement, Bounds &bounds) {
  // The host calls the routine, and the fallback should cost nothing where that does the work.
  return offerOf(statement) ? bounds.e.integer(0, DType::Bool) : suits(statement, bounds);
}

} // namespace cofactor::gpu
