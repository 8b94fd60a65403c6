#include "passes/rewrite/structure/LoopVersions.h"

#include "passes/RegionEdits.h"
#include "passes/rewrite/structure/Solver.h"

#include "mlir/IR/IRMapping.h"

namespace cofactor {

using namespace cof;

namespace {

/// For each outermost loop, the tests that its sizes leave open. They speak of the parameters' sizes alone,
/// whose symbols are the same in every analysis of the function or its copy.
using Tests = llvm::MapVector<Operation *, std::vector<Condition>>;

/// A matrix that is the same in each step is factored before the loop anyway.
bool factorsInEachStep(Operation *op) {
  auto loop = op->getParentOfType<LoopOp>();
  if (!loop || !factorsMatrix(op))
    return false;
  llvm::SetVector<Value> sources;
  sources.insert(op->getOperand(0));
  for (size_t i = 0; i < sources.size(); ++i) {
    Operation *source = sources[i].getDefiningOp();
    if (isOutside(sources[i], loop))
      continue;
    if (!source || source->getNumRegions() > 0)
      return true;
    sources.insert_range(source->getOperands());
  }
  return false;
}

class Versioner : public Traversal {
public:
  Versioner(FuncOp function, const Tests &tests) : Traversal(function), tests(tests) {}

  /// A loop that has checks does not count as unused, so it is erased here.
  mlir::LogicalResult runAndErase() {
    if (mlir::failed(visitAll()))
      return mlir::failure();
    for (Operation *loop : replaced)
      loop->erase();
    return mlir::success();
  }

private:
  void visit(Operation *loop) override {
    // A tape of steps of different lengths has no size that a branch could state.
    if (!tests.contains(loop) || loop->getNumResults() == 0 || llvm::any_of(loop->getResults(), hasOwnLength))
      return;
    Condition isAnyLow = Condition::any(tests.lookup(loop));
    if (llvm::all_of(isAnyLow.parts,
                     [&](const Condition &test) { return analysis.implies(test, isAnyLow.parts[0]); }))
      isAnyLow = tests.lookup(loop)[0];
    if (decide(isAnyLow) != Truth::Unknown)
      return;
    auto copy = [&] {
      mlir::IRMapping mapping;
      return all(clone(*loop, mapping)->getResults());
    };
    Formulas results =
        choose(condition(isAnyLow), copy, copy,
               llvm::map_to_vector(loop->getResults(), [&](Value result) { return of(result).shape(); }));
    // Neither side is rare.
    results[0].value.getDefiningOp()->removeAttr(guardAttr);
    replace(loop, results);
    replaced.push_back(loop);
  }

  const Tests &tests;
  SmallVector<Operation *> replaced;
};

} // namespace

mlir::LogicalResult versionLoopsByRank(FuncOp function,
                                       llvm::function_ref<void(FuncOp, MatrixObserver)> rewrite) {
  auto isCandidate = [](Operation *op) {
    return factorsInEachStep(op) &&
           !llvm::cast<mlir::ShapedType>(op->getOperand(0).getType()).hasStaticShape();
  };
  if (!anyOp(function, isCandidate))
    return mlir::success();
  mlir::IRMapping copies;
  mlir::OwningOpRef<FuncOp> trial = llvm::cast<FuncOp>(function->clone(copies));
  llvm::DenseMap<Operation *, Operation *> outermostLoops;
  function.walk([&](Operation *op) {
    for (Operation *around = isCandidate(op) ? op : nullptr; around;
         around = around->getParentOfType<LoopOp>())
      outermostLoops[copies.lookup(op)] = around;
  });
  Tests tests;
  {
    mlir::ScopedDiagnosticHandler silence(function.getContext(), [](mlir::Diagnostic &) {});
    rewrite(*trial, [&](Operation *op, const Matrix &matrix) {
      std::optional<Condition> test = outermostLoops.contains(op) ? lowRankTest(matrix) : std::nullopt;
      if (test && matrix.rewriter().decide(*test) == Truth::Unknown &&
          matrix.rewriter().shapes().dependsOnParametersAlone(*test))
        tests[outermostLoops[op]].push_back(*test);
    });
  }
  return tests.empty() ? mlir::success() : Versioner(function, tests).runAndErase();
}

} // namespace cofactor
