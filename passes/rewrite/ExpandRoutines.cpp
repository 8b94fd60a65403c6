// `--cof-expand-routines`. A device would run a routine that has no GPU function on the host. This pass
// writes the formula in the place of those that have one.
#include "passes/Passes.h"
#include "passes/RegionEdits.h"
#include "passes/rewrite/Traversal.h"
#include "passes/shape/GraphPass.h"
#include "runtime/routines/Routine.h"

namespace cofactor {

#define GEN_PASS_DEF_EXPANDROUTINES
#include "passes/Passes.h.inc"

namespace {

bool hasFormula(Operation *op) {
  auto routine = llvm::dyn_cast<cof::RoutineOp>(op);
  return routine && routine.getRoutine() == Routine::CholeskyCotangent;
}

class Expander : public Traversal {
public:
  using Traversal::Traversal;

private:
  /// inv(l).T @ phi(l.T @ g) @ inv(l), symmetrized, where phi keeps the lower triangle and halves the
  /// diagonal.
  void visit(Operation *op) override {
    if (!hasFormula(op))
      return;
    Formula l = of(op->getOperand(0)), inner = transposedTimes(l, triangle(of(op->getOperand(1)), true));
    Formula half =
        solveTriangular(transpose(l), 0.5 * (triangle(inner, true) + triangle(inner, true, 1)), false);
    replace(op, symmetrized(solveTriangular(transpose(l), transpose(half), false)));
  }
};

struct ExpandRoutines : impl::ExpandRoutinesBase<ExpandRoutines> {
  void runOnModule() override {
    cof::FuncOp function = entryIn(getOperation(), GraphState::Fixed);
    if (!function || (anyOp(function, hasFormula) && mlir::failed(Expander(function).run())))
      signalPassFailure();
  }
};

} // namespace
} // namespace cofactor
