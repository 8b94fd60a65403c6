// `--cof-vectorize` turns each `kernel.parallel` and `kernel.reduce` into `scf` loops, over vectors where
// that pays. Lanes.h finds how values differ between iterations, LoopCosts.h chooses the axis and the width,
// and Widener.h emits the body. This file cuts the axis into a main loop and a tail, and emits the loops
// around it.
#include "passes/Passes.h"
#include "passes/RegionEdits.h"
#include "passes/cpu/CpuPass.h"
#include "passes/cpu/FirstFault.h"
#include "passes/cpu/LoopCosts.h"
#include "passes/cpu/Shuffles.h"
#include "passes/cpu/Widener.h"

#include "mlir/IR/Matchers.h"

namespace cofactor {

#define GEN_PASS_DEF_VECTORIZE
#include "passes/Passes.h.inc"

using namespace kernel;
namespace arith = mlir::arith;
namespace scf = mlir::scf;

namespace {

/// A run of iterations of the vector axis from `begin` to `end`. Each step has a vector of each of `widths`.
struct Stretch {
  Value begin, end;
  SmallVector<unsigned, 2> widths;
  /// If set, there is one vector, whose lanes from this index on are idle.
  Value limit;
};

/// LLVM keeps a vector of several registers in scalars between blocks, unless its length is a power of 2.
SmallVector<unsigned, 2> splitWidth(unsigned width, unsigned lanes) {
  SmallVector<unsigned, 2> widths;
  for (; width > 0; width -= widths.back())
    widths.push_back(width > lanes ? llvm::bit_floor(width) : width);
  return widths;
}

SmallVector<Stretch, 2> cutAxis(mlir::OpBuilder &builder, Location loc, Value size, const VectorPlan &plan) {
  auto number = [&](int64_t value) { return emitIndex(builder, loc, value); };
  if (std::optional<int64_t> count = constantOf(size)) {
    auto rest = static_cast<unsigned>(*count % plan.width);
    if (*count < plan.width || rest == 0)
      return {{number(0), size, splitWidth(rest ? rest : plan.width, plan.lanes)}};
    if (!plan.alwaysMasked)
      return {{number(0), number(*count - rest), {plan.width}},
              {number(*count - rest), size, splitWidth(rest, plan.lanes)}};
  }
  int64_t factor = knownFactorOf(size);
  if (factor >= plan.width)
    return {{number(0), size, {plan.width}}};
  if (plan.alwaysMasked)
    return {{number(0), size, {plan.width}, size}};
  // Whole registers need no mask.
  Value limit = factor >= plan.lanes ? Value() : size;
  if (upperBound(size).value_or(plan.width + 1) <= (plan.accumulates ? plan.lanes : plan.width))
    return {{number(0), size, {plan.lanes}, limit}};
  // With inner sums, a partly idle step of the wide loop costs less than several passes of the tail. So the
  // tail takes only a remainder that fits in one register.
  bool masksWideLoop = plan.accumulates && limit;
  int64_t extra = masksWideLoop ? plan.width - plan.lanes - 1 : 0;
  Value reach = builder.createOrFold<arith::AddIOp>(
      loc, arith::MaxSIOp::create(builder, loc, size, number(0)), number(extra));
  Value whole = arith::AndIOp::create(builder, loc, reach, number(-static_cast<int64_t>(plan.width)));
  return {{number(0), whole, {plan.width}, masksWideLoop ? size : Value()},
          {whole, size, {plan.lanes}, limit}};
}

void scalarize(Operation *loop) {
  mlir::OpBuilder builder(loop);
  Location loc = loop->getLoc();
  auto reduce = llvm::dyn_cast<ReduceOp>(loop);
  Carried inits;
  if (reduce)
    inits.push_back(identityOf(builder, loc, reduce.getCombiner(), reduce.getType()));
  loop->replaceAllUsesWith(
      emitLoopNest(builder, loc, loop->getOperands(), inits, [&](ValueRange index, ValueRange carried) {
        Carried terms = moveBody(loop->getRegion(0), builder, index);
        return reduce ? Carried{combine(builder, loc, reduce.getCombiner(), carried[0], terms[0])} : terms;
      }));
  loop->erase();
}

/// `code` is the vectorized form of `loop`. Before each failure in it, this inserts a scalar copy of the
/// loop's checks, so that the fault of the earliest iteration is reported (FirstFault.h).
void findFirstFaults(Operation *loop, llvm::iterator_range<Block::iterator> code) {
  SmallVector<CheckOp> failures;
  for (Operation &op : code)
    op.walk([&](CheckOp check) {
      if (mlir::matchPattern(check.getCondition(), mlir::m_Zero()))
        failures.push_back(check);
    });
  for (CheckOp failure : failures) {
    SmallVector<Operation *> nests;
    repeatChecks(loop, failure)->walk([&](Operation *op) {
      if (llvm::isa<ParallelOp, ReduceOp>(op))
        nests.push_back(op);
    });
    llvm::for_each(nests, scalarize);
  }
}

/// The vector axis goes innermost. A reduction keeps partial results for each vector.
void vectorize(Operation *loop, unsigned axis, const VectorPlan &plan) {
  mlir::OpBuilder builder(loop);
  Location loc = loop->getLoc();
  Lanes lanes(loop, axis);
  Operation *previous = loop->getPrevNode();
  auto reduce = llvm::dyn_cast<ReduceOp>(loop);
  SmallVector<Stretch, 2> stretches = cutAxis(builder, loc, loop->getOperand(axis), plan);
  Carried inits;
  for (const Stretch &stretch : stretches)
    for (unsigned width : stretch.widths)
      if (reduce)
        inits.push_back(
            identityOf(builder, loc, reduce.getCombiner(), mlir::VectorType::get(width, reduce.getType())));

  auto emitStretch = [&](const Stretch &stretch, ValueRange outer, ValueRange partials) {
    Value step = emitIndex(builder, loc, llvm::sum_of(stretch.widths));
    auto body = [&](mlir::OpBuilder &, Location, Value i, ValueRange carried) {
      SmallVector<Value> index(outer);
      index.insert(index.begin() + axis, i);
      Value active;
      if (stretch.limit)
        active =
            arith::MinSIOp::create(builder, loc, arith::SubIOp::create(builder, loc, stretch.limit, i), step);
      auto parts = llvm::map_to_vector<1>(
          stretch.widths, [&](unsigned width) { return Widener(lanes, plan, builder, width, active); });
      scf::YieldOp::create(builder, loc, Widener::emitTogether(parts, index, carried));
    };
    return scf::ForOp::create(builder, loc, stretch.begin, stretch.end, step, partials, body).getResults();
  };
  SmallVector<Value> others(loop->getOperands());
  others.erase(others.begin() + axis);
  Carried partials = emitLoopNest(builder, loc, others, inits, [&](ValueRange outer, ValueRange carried) {
    Carried next;
    for (const Stretch &stretch : stretches)
      llvm::append_range(
          next,
          emitStretch(stretch, outer, reduce ? carried.slice(next.size(), stretch.widths.size()) : carried));
    return next;
  });

  if (reordersFaults(lanes))
    findFirstFaults(loop, {previous ? std::next(previous->getIterator()) : loop->getBlock()->begin(),
                           loop->getIterator()});

  Value total;
  for (Value partial : partials) {
    Value part = reduceLanes(builder, loc, reduce.getCombiner(), partial);
    total = total ? combine(builder, loc, reduce.getCombiner(), total, part) : part;
  }
  if (reduce)
    reduce.replaceAllUsesWith(total);
  loop->erase();
}

struct Vectorize : impl::VectorizeBase<Vectorize> {
  using Base::Base;

  void runOnModule() override {
    std::optional<CpuTarget> target = targetFor(getOperation(), cpu);
    if (!target)
      return signalPassFailure();
    // All plans come first, since they look at the loops around and inside.
    getOperation().walk([](ParallelOp loop) {
      auto around = loop->getParentOfType<ParallelOp>();
      if (!isInRareCode(loop) && !loop->hasAttr(coldName) && (!around || around->hasAttr(tilesName)))
        nestIfTransposing(loop);
    });
    constexpr size_t mostLoopsOfShort = 400;
    size_t loops = 0;
    getOperation().walk([&](Operation *op) { loops += llvm::isa<ParallelOp, ReduceOp>(op); });
    VectorPlanner planner(*target, loops > mostLoopsOfShort);
    SmallVector<std::pair<Operation *, VectorPlan>> plans;
    getOperation().walk<mlir::WalkOrder::PreOrder>([&](Operation *op) {
      if (!llvm::isa<ParallelOp, ReduceOp>(op))
        return mlir::WalkResult::advance();
      return plans.emplace_back(op, planner.plan(op)).second.axis ? mlir::WalkResult::skip()
                                                                  : mlir::WalkResult::advance();
    });
    for (auto &[loop, plan] : llvm::reverse(plans))
      plan.axis ? vectorize(loop, *plan.axis, plan) : scalarize(loop);
    // Short axes leave many loops of one iteration, which LLVM takes far longer to remove.
    mlir::IRRewriter rewriter(&getContext());
    getOperation().walk([&](scf::ForOp loop) { std::ignore = loop.promoteIfSingleIteration(rewriter); });
    removeUnusedOps(*getOperation().getBody());
  }
};

} // namespace
} // namespace cofactor
