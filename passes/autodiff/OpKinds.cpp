#include "passes/autodiff/OpKinds.h"

#include "passes/rewrite/Matching.h"

namespace cofactor {

using namespace cof;

bool isSum(Operation *op) {
  auto reduction = llvm::dyn_cast<ReduceOp>(op);
  auto running = llvm::dyn_cast<CumulateOp>(op);
  return (reduction && reduction.getCombiner() == Combiner::Sum) ||
         (running && running.getCombiner() == Combiner::Sum) || has<Additive>(op);
}

bool isProduct(Operation *op) {
  auto contraction = llvm::dyn_cast<EinsumOp>(op);
  return contraction ? contraction.getSemiring() == Semiring::Real : llvm::isa<MulOp>(op);
}

bool isExtreme(Operation *op) {
  auto reduction = llvm::dyn_cast<ReduceOp>(op);
  return reduction ? llvm::is_contained({Combiner::Max, Combiner::Min}, reduction.getCombiner())
                   : llvm::isa<MaximumOp, MinimumOp>(op);
}

bool hasKink(Operation *op) {
  auto contraction = llvm::dyn_cast<EinsumOp>(op);
  return contraction ? contraction.getSemiring() == Semiring::Max : isExtreme(op) || llvm::isa<AbsOp>(op);
}

bool isPower(Operation *op, double least, double most) {
  std::optional<double> exponent = llvm::isa<PowOp>(op) ? numberOf(op->getOperand(1)) : std::nullopt;
  return exponent && *exponent >= least && *exponent <= most;
}

bool isRoot(Operation *op) { return llvm::isa<SqrtOp>(op) || isPower(op, 0.5, 0.5); }

} // namespace cofactor
