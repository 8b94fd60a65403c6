#include "passes/cpu/Lanes.h"
#include "passes/RegionEdits.h"

namespace cofactor {

using namespace kernel;
namespace arith = mlir::arith;
namespace scf = mlir::scf;

bool hasChecks(Operation *op) { return anyOp(op, llvm::IsaPred<CheckOp>); }

/// Whether the op is a long recurrence whose steps are too small to fill vectors on their own.
static bool isNarrowRecurrence(Operation &op) {
  constexpr int64_t fewestSteps = 32, longestInner = 8;
  auto isLong = [&](Operation *inner) {
    return llvm::isa<ParallelOp, ReduceOp>(inner) && llvm::any_of(inner->getOperands(), [&](Value size) {
             return constantOf(size).value_or(INT64_MAX) > longestInner;
           });
  };
  auto steps = llvm::dyn_cast<scf::ForOp>(op);
  return steps && constantOf(steps.getUpperBound()) >= fewestSteps && !anyOp(steps, isLong);
}

Lanes::Lanes(Operation *loop, unsigned axis)
    : loop(loop), axis(axis), isRecurrent(llvm::any_of(loop->getRegion(0).front(), isNarrowRecurrence)) {
  Block &body = loop->getRegion(0).front();
  lanes[body.getArgument(axis)] = {Lane::Kind::Linear, 1};
  visit(body);
}

void Lanes::visit(Block &block) {
  for (Operation &op : block.without_terminator())
    if (feasible)
      visit(&op);
}

bool Lanes::diverges(Operation *op) const {
  if (auto loop = llvm::dyn_cast<scf::WhileOp>(op))
    return !of(loop.getConditionOp().getCondition()).isUniform();
  if (auto loop = llvm::dyn_cast<scf::ForOp>(op))
    return !of(loop.getUpperBound()).isUniform();
  return llvm::isa<scf::IfOp>(op) && !of(op->getOperand(0)).isUniform();
}

void Lanes::requireUniform(ValueRange values) {
  feasible &= llvm::all_of(values, [&](Value value) { return of(value).isUniform(); });
}

Lane Lanes::ofArithmetic(Operation *op) const {
  auto all = [&](auto predicate) {
    return llvm::all_of(op->getOperands(), [&](Value v) { return predicate(of(v)); });
  };
  if (all([](Lane lane) { return lane.isUniform(); }))
    return {};
  Lane varying{Lane::Kind::Varying, std::nullopt};
  if (!llvm::isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op) ||
      !all([](Lane lane) { return lane.kind != Lane::Kind::Varying; }))
    return varying;

  bool isProduct = llvm::isa<arith::MulIOp>(op);
  if (isProduct && all([](Lane lane) { return lane.isLinear(); }))
    return varying;
  auto factor = [&](Value v) { return of(v).isLinear() ? of(v).stride : isProduct ? constantOf(v) : 0; };
  std::optional<int64_t> a = factor(op->getOperand(0)), b = factor(op->getOperand(1));
  int64_t stride = 0;
  bool isKnown = a && b &&
                 !(isProduct                      ? llvm::MulOverflow(*a, *b, stride)
                   : llvm::isa<arith::AddIOp>(op) ? llvm::AddOverflow(*a, *b, stride)
                                                  : llvm::SubOverflow(*a, *b, stride));
  return {Lane::Kind::Linear, isKnown ? std::optional(stride) : std::nullopt};
}

/// Visits an inner loop until no more carried values turn out to vary. Each list of `receivers` holds values
/// that stand for the carried ones: a block's arguments, or the loop's results.
void Lanes::visitLoop(Block &body, ValueRange inits, ArrayRef<ValueRange> receivers) {
  auto spread = [&](ValueRange values) {
    bool changed = false;
    for (auto [i, value] : llvm::enumerate(values)) {
      if (of(value).isUniform() || !of(receivers.front()[i]).isUniform())
        continue;
      changed = true;
      for (ValueRange each : receivers)
        vary(each[i]);
    }
    return changed;
  };
  spread(inits);
  do
    visit(body);
  while (feasible && spread(body.getTerminator()->getOperands()));
}

void Lanes::visit(Operation *op) {
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](AllocOp alloc) {
        requireUniform(alloc.getSizes());
        feasible &= loop->hasAttr(smallMatricesName) ||
                    alloc.getStaticBytes().value_or(INT64_MAX) <= largestPrivateBytes ||
                    (alloc.getStaticBytes().value_or(INT64_MAX) <= largestStreamedBytes && isRecurrent);
      })
      .Case([&](LoadOp load) {
        if (isPrivate(load.getBuffer()) || !of(load.getOffset()).isUniform())
          vary(load);
      })
      .Case([&](StoreOp store) {
        feasible &= isPrivate(store.getBuffer()) || !of(store.getOffset()).isUniform();
      })
      .Case<FreeOp, CheckOp>([](Operation *) {})
      .Case<ParallelOp, ReduceOp>([&](Operation *) {
        Block &body = op->getRegion(0).front();
        requireUniform(op->getOperands());
        visit(body);
        if (op->getNumResults() && !of(body.getTerminator()->getOperand(0)).isUniform())
          vary(op->getResult(0));
      })
      .Case([&](scf::ForOp loop) {
        requireUniform({loop.getLowerBound(), loop.getStep()});
        if (diverges(loop))
          for (Value carried :
               llvm::concat<Value>(ValueRange(loop.getRegionIterArgs()), ValueRange(loop.getResults())))
            vary(carried);
        visitLoop(*loop.getBody(), loop.getInitArgs(), {loop.getRegionIterArgs(), loop.getResults()});
      })
      .Case([&](scf::WhileOp loop) {
        // Lowering makes only loops whose test forwards its arguments.
        feasible &= llvm::hasSingleElement(*loop.getBeforeBody()) &&
                    llvm::equal(loop.getConditionOp().getArgs(), loop.getBeforeArguments());
        if (!feasible)
          return;
        SmallVector<ValueRange, 3> receivers = {loop.getAfterArguments(), loop.getBeforeArguments(),
                                                loop.getResults()};
        visitLoop(*loop.getAfterBody(), loop.getInits(), receivers);
        if (!diverges(loop))
          return;
        // What counts the steps is the same in the lanes that still run, but not in those that have stopped.
        for (mlir::OpResult result : loop.getResults())
          for (ValueRange each : result.use_empty() ? ArrayRef<ValueRange>() : receivers)
            vary(each[result.getResultNumber()]);
        visitLoop(*loop.getAfterBody(), loop.getInits(), receivers);
      })
      .Case([&](scf::IfOp branch) {
        for (Region &region : branch->getRegions()) {
          if (region.empty())
            continue;
          visit(region.front());
          for (auto [result, value] :
               llvm::zip_equal(branch.getResults(), region.front().getTerminator()->getOperands()))
            if (!of(branch.getCondition()).isUniform() || !of(value).isUniform())
              vary(result);
        }
      })
      .Default([&](Operation *) {
        feasible &= op->getNumResults() == 1 && op->getNumRegions() == 0 && mlir::isMemoryEffectFree(op);
        if (feasible)
          lanes[op->getResult(0)] = ofArithmetic(op);
      });
}

} // namespace cofactor
