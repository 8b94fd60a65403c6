// `--cof-split-scans`. A recurrence runs in scalars, one step at a time, but often only a little of its body
// is recurrent. The variance of a GARCH model takes two products in each step, and its logarithm and
// quotients feed no later step. This pass moves the expensive ops that need nothing from the step before into
// a parallel loop ahead of the recurrence, and those that no later step needs into one behind it. Both then
// run in vectors.
#include "passes/LoopEstimates.h"
#include "passes/LoopNests.h"
#include "passes/Passes.h"
#include "passes/RegionEdits.h"
#include "passes/loops/Affine.h"
#include "passes/loops/Groups.h"

#include "dialects/kernel/Emitter.h"

#include "mlir/IR/IRMapping.h"

namespace cofactor {

#define GEN_PASS_DEF_SPLITSCANS
#include "passes/Passes.h.inc"

using namespace kernel;
namespace scf = mlir::scf;

namespace {

using Ops = llvm::SetVector<Operation *>;

/// Moving work pays if it is more than the store and the load of each value that it passes on.
bool isWorthMoving(const Ops &ops, size_t passedValues) {
  constexpr double cyclesOfValue = 2.5;
  double cycles = 0;
  for (Operation *op : ops)
    cycles += llvm::isa<LoadOp, StoreOp>(op) ? 0 : cyclesOf(op);
  return cycles >= cyclesOfValue * static_cast<double>(passedValues + 1);
}

class Splitter {
public:
  explicit Splitter(scf::ForOp loop) : loop(loop), body(*loop.getBody()), effects(loop) {}

  void moveBehind() {
    // Going backwards, all the users of an op have been seen before it.
    Ops late;
    for (Operation &op : llvm::reverse(body.without_terminator()))
      if (isResultStore(&op) ||
          (isMovable(&op) && !op.use_empty() &&
           llvm::all_of(op.getUsers(), [&](Operation *user) { return late.contains(user); })))
        late.insert(&op);
    // A store of what the recurrence computes anyway stays.
    late.remove_if([&](Operation *op) {
      return llvm::isa<StoreOp>(op) && !late.contains(op->getOperand(0).getDefiningOp());
    });
    findEarly();
    llvm::SetVector<Value> passed;
    for (Operation *op : late)
      for (Value operand : op->getOperands())
        if (operand.getParentBlock() == &body && operand != loop.getInductionVar() &&
            !late.contains(operand.getDefiningOp()) && !early.contains(operand.getDefiningOp()))
          passed.insert(operand);
    if (!isWorthMoving(late, passed.size()))
      return;
    auto buffers = llvm::map_to_vector(passed, [&](Value value) { return bufferOf(value); });
    mlir::OpBuilder after(loop->getBlock(), std::next(loop->getIterator()));
    emitParallel(after, [&](Emitter &e, Scalar step, mlir::IRMapping &mapping) {
      for (auto [value, buffer] : llvm::zip_equal(passed, buffers))
        mapping.map(value, e.load(buffer, step).value);
      for (Operation &op : body.without_terminator())
        if (late.contains(&op) || early.contains(&op))
          e.builder.clone(op, mapping);
    });
    for (Operation *op : late)
      if (llvm::isa<StoreOp>(op))
        op->erase();
    removeUnusedOps(body);
  }

  void moveAhead() {
    findEarly();
    // What is cheap to compute from loads alone is not passed on, but computed again.
    llvm::DenseSet<Operation *> expensive;
    SmallVector<Value> passed;
    Ops moved;
    for (Operation *op : early) {
      constexpr double leastCycles = 4;
      if (cyclesOf(op) < leastCycles && llvm::none_of(op->getOperands(), [&](Value operand) {
            return expensive.contains(operand.getDefiningOp());
          }))
        continue;
      expensive.insert(op);
      moved.insert(op);
      if (!llvm::all_of(op->getUsers(), [&](Operation *user) { return early.contains(user); }))
        passed.push_back(op->getResult(0));
    }
    if (!isWorthMoving(moved, passed.size()))
      return;
    auto buffers = llvm::map_to_vector(passed, [&](Value value) { return allocateFor(value); });
    emitParallel(mlir::OpBuilder(loop), [&](Emitter &e, Scalar step, mlir::IRMapping &mapping) {
      for (Operation *op : early)
        e.builder.clone(*op, mapping);
      for (auto [value, buffer] : llvm::zip_equal(passed, buffers))
        e.store(buffer, step, e.wrap(mapping.lookup(value)));
    });
    Emitter e(mlir::OpBuilder::atBlockBegin(&body), loop.getLoc());
    for (auto [value, buffer] : llvm::zip_equal(passed, buffers))
      value.replaceAllUsesWith(e.load(buffer, e.wrap(loop.getInductionVar())).value);
  }

private:
  /// Whether the op gives the same before, in and after the loop, if its operands do.
  bool isMovable(Operation *op) const {
    auto load = llvm::dyn_cast<LoadOp>(op);
    return load ? isOutside(load.getBuffer(), loop) && !effects.writes.contains(load.getBuffer())
                : !op->getNumRegions() && op->getNumResults() == 1 && mlir::isMemoryEffectFree(op) &&
                      op->getResult(0).getType().isIntOrFloat();
  }

  /// Whether the op stores to a place of this step's own, in a buffer that nothing else in the loop touches.
  bool isResultStore(Operation *op) {
    auto store = llvm::dyn_cast<StoreOp>(op);
    if (!store || !isOutside(store.getBuffer(), loop) ||
        llvm::count_if(store.getBuffer().getUsers(),
                       [&](Operation *user) { return loop->isAncestor(user); }) > 1)
      return false;
    Affine offset = Affine::of(store.getOffset());
    return offset.coefficientOf(loop.getInductionVar()) != 0 &&
           llvm::all_of(offset.terms, [&](const Affine::Term &term) {
             return term.factor ? isOutside(term.factor, loop) && isOutside(term.value, loop)
                                : term.value == loop.getInductionVar() || isOutside(term.value, loop);
           });
  }

  void findEarly() {
    early.clear();
    for (Operation &op : body.without_terminator())
      if (isMovable(&op) && llvm::all_of(op.getOperands(), [&](Value operand) {
            return operand == loop.getInductionVar() || isOutside(operand, loop) ||
                   early.contains(operand.getDefiningOp());
          }))
        early.insert(&op);
  }

  Buffer allocateFor(Value value) {
    Emitter e(mlir::OpBuilder(loop), loop.getLoc());
    return e.allocateElements(e.wrap(value).dtype, e.wrap(loop.getUpperBound()));
  }

  /// A buffer that gets the value of each step. There often is one already, for the backward pass.
  Buffer bufferOf(Value value) {
    Emitter e(mlir::OpBuilder(body.getTerminator()), loop.getLoc());
    for (Operation *user : value.getUsers())
      if (auto store = llvm::dyn_cast<StoreOp>(user);
          store && store->getBlock() == &body && store.getValue() == value &&
          store.getOffset() == loop.getInductionVar() && isResultStore(store))
        return {store.getBuffer(), e.wrap(value).dtype};
    Buffer buffer = allocateFor(value);
    e.store(buffer, e.wrap(loop.getInductionVar()), e.wrap(value));
    return buffer;
  }

  void emitParallel(const mlir::OpBuilder &place,
                    llvm::function_ref<void(Emitter &, Scalar, mlir::IRMapping &)> fill) {
    Emitter e(place, loop.getLoc());
    e.parallel(e.wrap(loop.getUpperBound()), [&](Index step) {
      mlir::IRMapping mapping;
      mapping.map(loop.getInductionVar(), step[0].value);
      fill(e, step[0], mapping);
    });
  }

  scf::ForOp loop;
  Block &body;
  Effects effects;
  /// The ops that need nothing from the step before, in order.
  Ops early;
};

/// The values that are passed on take memory for each step, so the number of steps must be moderate. A loop
/// in a map may share its vectors with the other batch elements already.
bool suits(scf::ForOp loop) {
  constexpr int64_t fewestSteps = 64, mostSteps = 1 << 18;
  std::optional<int64_t> steps = constantOf(loop.getUpperBound());
  if (steps < fewestSteps || steps > mostSteps || constantOf(loop.getLowerBound()) != 0 ||
      isInRareCode(loop) || loop->getParentOfType<ParallelOp>() || loop->getParentOfType<ReduceOp>())
    return false;
  Effects effects(loop);
  return !effects.guardsLater && !effects.isBarrier && !anyOp(loop, llvm::IsaPred<CallOp>);
}

struct SplitScans : impl::SplitScansBase<SplitScans> {
  void runOnModule() override {
    SmallVector<scf::ForOp> loops;
    getOperation().walk([&](scf::ForOp loop) {
      if (suits(loop))
        loops.push_back(loop);
    });
    for (scf::ForOp loop : loops) {
      Splitter(loop).moveBehind();
      Splitter(loop).moveAhead();
    }
    removeUnusedOps(*getOperation().getBody());
  }
};

} // namespace
} // namespace cofactor
