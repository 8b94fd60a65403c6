#include "passes/Passes.h"
#include "passes/cpu/CpuPass.h"
#include "passes/cpu/LoopCosts.h"
#include "passes/cpu/Widener.h"
#include "passes/rewrite/Surgery.h"

namespace cofactor {

#define GEN_PASS_DEF_VECTORIZE
#include "passes/Passes.h.inc"

using namespace kernel;
namespace arith = mlir::arith;
namespace scf = mlir::scf;
namespace vec = mlir::vector;

namespace {

/// A run of iterations of the vector axis, from `begin` to `end` in steps of `width`.
struct Stretch {
  Value begin, end;
  unsigned width;
  /// The last step may have idle lanes.
  bool masked;
};

SmallVector<Stretch, 2> cutAxis(mlir::OpBuilder &builder, Location loc, Value size, const VectorPlan &plan) {
  auto number = [&](int64_t value) { return emitIndex(builder, loc, value); };
  if (std::optional<int64_t> count = constantOf(size)) {
    auto rest = static_cast<unsigned>(*count % plan.width);
    if (*count < plan.width || rest == 0)
      return {{number(0), size, rest ? rest : plan.width, false}};
    if (!plan.alwaysMasked)
      return {{number(0), number(*count - rest), plan.width, false},
              {number(*count - rest), size, rest, false}};
  }
  if (plan.alwaysMasked || upperBound(size).value_or(plan.width + 1) <= plan.width)
    return {{number(0), size, plan.lanes, true}};
  Value whole = arith::AndIOp::create(builder, loc, arith::MaxSIOp::create(builder, loc, size, number(0)),
                                      number(-static_cast<int64_t>(plan.width)));
  return {{number(0), whole, plan.width, false}, {whole, size, plan.lanes, true}};
}

/// Combines the lanes in a tree.
Value reduceLanes(mlir::OpBuilder &builder, Location loc, Combiner combiner, Value lanes) {
  int64_t width = llvm::cast<mlir::VectorType>(lanes.getType()).getNumElements();
  if (width == 1)
    return vec::ExtractOp::create(builder, loc, lanes, 0);
  auto part = [&](int64_t begin, int64_t end) -> Value {
    return vec::ShuffleOp::create(builder, loc, lanes, lanes, llvm::to_vector(llvm::seq(begin, end)));
  };
  auto half = static_cast<int64_t>(llvm::PowerOf2Ceil(width) / 2);
  Value low = part(0, half), high = part(half, width);
  if (2 * half == width)
    return reduceLanes(builder, loc, combiner, combine(builder, loc, combiner, low, high));
  low = reduceLanes(builder, loc, combiner, low);
  return combine(builder, loc, combiner, low, reduceLanes(builder, loc, combiner, high));
}

/// The vector axis goes innermost. A reduction keeps one vector of partial results for each stretch.
void vectorize(Operation *loop, unsigned axis, const VectorPlan &plan) {
  mlir::OpBuilder builder(loop);
  Location loc = loop->getLoc();
  Lanes lanes(loop, axis);
  auto reduce = llvm::dyn_cast<ReduceOp>(loop);
  SmallVector<Stretch, 2> stretches = cutAxis(builder, loc, loop->getOperand(axis), plan);
  Carried inits;
  for (const Stretch &stretch : stretches)
    if (reduce)
      inits.push_back(identityOf(builder, loc, reduce.getCombiner(),
                                 mlir::VectorType::get(stretch.width, reduce.getType())));

  auto emitStretch = [&](const Stretch &stretch, ValueRange outer, ValueRange partial) {
    Value step = emitIndex(builder, loc, stretch.width);
    auto body = [&](mlir::OpBuilder &, Location, Value i, ValueRange carried) {
      SmallVector<Value> index(outer);
      index.insert(index.begin() + axis, i);
      Value active;
      if (stretch.masked)
        active =
            arith::MinSIOp::create(builder, loc, arith::SubIOp::create(builder, loc, stretch.end, i), step);
      Value terms = Widener(lanes, builder, stretch.width, active).emitBody(index);
      scf::YieldOp::create(builder, loc,
                           reduce ? Carried{combine(builder, loc, reduce.getCombiner(), carried[0], terms)}
                                  : Carried());
    };
    return scf::ForOp::create(builder, loc, stretch.begin, stretch.end, step, partial, body).getResults();
  };
  SmallVector<Value> others(loop->getOperands());
  others.erase(others.begin() + axis);
  Carried partials = emitLoopNest(builder, loc, others, inits, [&](ValueRange outer, ValueRange carried) {
    Carried next;
    for (auto [i, stretch] : llvm::enumerate(stretches))
      llvm::append_range(next, emitStretch(stretch, outer, reduce ? carried.slice(i, 1) : carried));
    return next;
  });

  Value total;
  for (Value partial : partials) {
    Value part = reduceLanes(builder, loc, reduce.getCombiner(), partial);
    total = total ? combine(builder, loc, reduce.getCombiner(), total, part) : part;
  }
  if (reduce)
    reduce.replaceAllUsesWith(total);
  loop->erase();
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

struct Vectorize : impl::VectorizeBase<Vectorize> {
  using Base::Base;

  void runOnOperation() override {
    std::optional<CpuTarget> target = targetFor(getOperation(), cpu);
    if (!target)
      return signalPassFailure();
    // All plans come first, since they look at the loops around and inside.
    VectorPlanner planner(*target);
    SmallVector<std::pair<Operation *, VectorPlan>> plans;
    getOperation().walk<mlir::WalkOrder::PreOrder>([&](Operation *op) {
      if (!llvm::isa<ParallelOp, ReduceOp>(op))
        return mlir::WalkResult::advance();
      return plans.emplace_back(op, planner.plan(op)).second.axis ? mlir::WalkResult::skip()
                                                                  : mlir::WalkResult::advance();
    });
    for (auto &[loop, plan] : llvm::reverse(plans))
      plan.axis ? vectorize(loop, *plan.axis, plan) : scalarize(loop);
    removeUnusedOps(*getOperation().getBody());
  }
};

} // namespace
} // namespace cofactor
