// `--cof-spread` shares the outermost parallel loops and reductions among the threads. It wraps each in a
// `kernel.spread`, whose body runs a range of one axis, and which tells the runtime the estimated cycles of
// an iteration. A loop that is known to be too short to gain is left alone.
#include "cofactor/abi.h"
#include "dialects/kernel/Emitter.h"
#include "passes/Passes.h"
#include "passes/cpu/CpuPass.h"
#include "passes/cpu/LoopCosts.h"
#include "passes/cpu/Widener.h"
#include "passes/loops/Groups.h"
#include "runtime/routines/Routine.h"

namespace cofactor {

#define GEN_PASS_DEF_SPREAD
#include "passes/Passes.h.inc"

using namespace kernel;
namespace arith = mlir::arith;
namespace scf = mlir::scf;

namespace {

/// The number of iterations of `op`'s regions, as factors. A null factor is not known in advance.
SmallVector<Value> tripFactors(Operation *op) {
  if (auto loop = llvm::dyn_cast<scf::ForOp>(op))
    return {loop.getUpperBound()};
  if (llvm::isa<scf::WhileOp>(op))
    return {Value()};
  return llvm::isa<ParallelOp, ReduceOp>(op) ? SmallVector<Value>(op->getOperands()) : SmallVector<Value>();
}

constexpr int64_t fractionBits = 6;

/// The estimated cost of a loop's body. It is a sum of terms, each a number of cycles times some sizes that
/// are known before the loop starts.
class Work {
public:
  /// The work of one iteration of `axis`, vectorized.
  Work(Operation *loop, unsigned axis, const VectorPlan &plan) : loop(loop) {
    SmallVector<Value> others(loop->getOperands());
    others.erase(others.begin() + axis);
    // If this loop is not vectorized, its inner loops may be. Inside a sequential loop the work counts half,
    // so that it is shared less readily: the next step would have to fetch the results from other cores'
    // caches.
    constexpr double innerGain = 4;
    double gain = (plan.axis ? plan.lanes : innerGain) * (isInLoop(loop) ? 2 : 1);
    add(loop->getRegion(0), others, {1 / gain, {}});
  }

  /// Nothing if it depends on sizes without a bound.
  std::optional<double> bound() const {
    double total = 0;
    for (const Term &term : terms) {
      double cycles = term.cycles;
      for (Value size : term.sizes) {
        std::optional<int64_t> most = upperBound(size);
        if (!most)
          return std::nullopt;
        cycles *= static_cast<double>(std::max<int64_t>(*most, 0));
      }
      total += cycles;
    }
    return total;
  }

  void scale(double factor) {
    for (Term &term : terms)
      term.cycles *= factor;
  }

  /// Emits the cost in 64ths of a cycle, since a term can cost less than one cycle.
  Value emit(mlir::OpBuilder &builder, Location loc) const {
    constexpr double mostCycles = 1e12;
    Value total = emitIndex(builder, loc, 0);
    for (const Term &term : terms) {
      Value product = emitIndex(builder, loc,
                                std::llround(std::clamp(term.cycles * (1 << fractionBits), 1.0, mostCycles)));
      for (Value size : term.sizes)
        product = builder.createOrFold<arith::MulIOp>(loc, size, product);
      total = builder.createOrFold<arith::AddIOp>(loc, product, total);
    }
    return total;
  }

private:
  struct Term {
    double cycles;
    SmallVector<Value, 2> sizes;
  };

  Term times(Term term, ArrayRef<Value> factors) const {
    for (Value factor : factors) {
      if (std::optional<int64_t> known = factor ? constantOf(factor) : std::nullopt)
        term.cycles *= static_cast<double>(std::max<int64_t>(*known, 0));
      else if (factor && factor.getParentRegion()->isProperAncestor(&loop->getRegion(0)))
        term.sizes.push_back(factor);
      else
        term.cycles *= static_cast<double>(
            std::max<int64_t>(factor ? upperBound(factor).value_or(TargetDescription::assumedSize)
                                     : TargetDescription::assumedSize,
                              0));
    }
    return term;
  }

  void add(const Term &term) {
    Term *same = llvm::find_if(terms, [&](const Term &other) { return other.sizes == term.sizes; });
    (same == terms.end() ? terms.emplace_back(Term{0, term.sizes}) : *same).cycles += term.cycles;
  }

  void add(Region &region, ArrayRef<Value> factors, const Term &around) {
    Term scale = times(around, factors);
    double own = 0;
    for (Operation &op : region.getOps()) {
      using Gemm = GemmParameter;
      if (auto call = llvm::dyn_cast<CallOp>(op); call && call.getRoutine() == Routine::Gemm)
        add(times({scale.cycles * cyclesPerProduct, scale.sizes},
                  {call.getArgument(Gemm::batch)[0], call.getArgument(Gemm::m)[0],
                   call.getArgument(Gemm::n)[0], call.getArgument(Gemm::k)[0]}));
      else
        own += cyclesOf(&op);
      for (Region &inner : op.getRegions())
        if (!isRare(inner))
          add(inner, tripFactors(&op), scale);
    }
    add({own * scale.cycles, scale.sizes});
  }

  Operation *loop;
  SmallVector<Term> terms;
};

/// The outermost axis that is long enough to share, or else the longest.
unsigned chooseAxis(Operation *loop) {
  constexpr int64_t longEnough = 32;
  auto length = [&](Value size) { return std::min(constantOf(size).value_or(longEnough), longEnough); };
  return llvm::max_element(loop->getOperands(), [&](Value a, Value b) { return length(a) < length(b); }) -
         loop->operand_begin();
}

/// Restricts `axis` of the loop to `count` iterations from `begin`, and moves the loop to the builder.
void narrow(Operation *loop, unsigned axis, Value begin, Value count, mlir::OpBuilder &builder) {
  loop->remove();
  builder.insert(loop);
  loop->setOperand(axis, count);
  Block &body = loop->getRegion(0).front();
  auto inside = mlir::OpBuilder::atBlockBegin(&body);
  auto index = arith::AddIOp::create(inside, loop->getLoc(), body.getArgument(axis), begin);
  body.getArgument(axis).replaceAllUsesExcept(index, index);
}

/// Leaves the builder in the body.
Block *beginSpread(mlir::OpBuilder &builder, Location loc, Value count, Value cost, int64_t align) {
  auto spread = SpreadOp::create(builder, loc, count, cost, align);
  mlir::Type i64 = builder.getI64Type();
  Block *body = builder.createBlock(&spread.getBody(), {}, {i64, i64}, {loc, loc});
  builder.setInsertionPoint(YieldOp::create(builder, loc, ValueRange()));
  return body;
}

/// The number of the step, if `op` is directly in a sequential loop.
Value stepAround(Operation *op) {
  if (auto counted = llvm::dyn_cast<scf::ForOp>(op->getParentOp()))
    return counted.getInductionVar();
  // Lowering makes each `while` carry its test first, and then a number.
  auto repeated = llvm::dyn_cast<scf::WhileOp>(op->getParentOp());
  ValueRange carried = repeated ? ValueRange(repeated.getAfterArguments()) : ValueRange();
  return carried.size() > 1 && carried[1].getType().isInteger(64) ? carried[1] : Value();
}

/// Makes the odd steps of a sequential loop go through the tiles backwards. Each then starts with the data
/// that the one before it has left in the cache.
void alternate(ParallelOp tiles, Value step) {
  auto builder = mlir::OpBuilder::atBlockBegin(&tiles.getBody().front());
  Value index = tiles.getBody().getArgument(0);
  auto uses = llvm::to_vector(llvm::make_pointer_range(index.getUses()));
  Emitter e(builder, tiles.getLoc());
  Scalar mirrored = e.wrap(tiles.getSizes()[0]) - 1 - e.wrap(index);
  Value chosen = select(equal(e.wrap(step) & 1, 0), e.wrap(index), mirrored).value;
  for (mlir::OpOperand *use : uses)
    use->set(chosen);
}

void spreadParallel(ParallelOp loop, unsigned axis, const Work &work, int64_t align) {
  mlir::OpBuilder builder(loop);
  Location loc = loop.getLoc();
  auto number = [&](int64_t value) { return emitIndex(builder, loc, value); };
  auto op = [&]<typename Op>(Op, Value a, Value b) { return builder.createOrFold<Op>(loc, a, b); };
  // The loop is shared in units of whole vectors. The runtime counts whole cycles, so a light loop gets
  // longer ones.
  Value size = loop.getSizes()[axis], cost = work.emit(builder, loc);
  Value step = loop->hasAttr(tilesName) ? stepAround(loop) : Value();
  constexpr int64_t lightUnit = 64;
  int64_t unit = align > 1 && constantOf(cost).value_or(INT64_MAX) < (8 << fractionBits)
                     ? std::max(align, lightUnit)
                     : align;
  Value units = op(arith::DivSIOp(), op(arith::AddIOp(), size, number(unit - 1)), number(unit));
  cost = op(arith::ShRSIOp(), op(arith::MulIOp(), cost, number(unit)), number(fractionBits));
  Block *task = beginSpread(builder, loc, units, cost, 1);
  Value begin = op(arith::MulIOp(), task->getArgument(0), number(unit)), end = task->getArgument(1);
  if (unit > 1)
    end = op(arith::MinSIOp(), op(arith::MulIOp(), end, number(unit)), size);
  narrow(loop, axis, begin, op(arith::SubIOp(), end, begin), builder);
  if (step)
    alternate(loop, step);
}

/// Reduces blocks on their own, and then their results in order. The blocks depend on the sizes alone, so the
/// result does not depend on the number of threads.
void spreadReduction(ReduceOp loop, unsigned axis, const Work &work, int64_t align) {
  constexpr int64_t mostBlocks = 128, blockCyclesLog2 = 13;
  mlir::OpBuilder builder(loop);
  Location loc = loop.getLoc();
  auto number = [&](int64_t value) { return emitIndex(builder, loc, value); };
  auto op = [&]<typename Op>(Op, Value a, Value b) { return builder.createOrFold<Op>(loc, a, b); };
  auto divideUp = [&](Value a, Value b) {
    return op(arith::DivUIOp(), op(arith::AddIOp(), a, op(arith::SubIOp(), b, number(1))), b);
  };
  Value size = op(arith::MaxSIOp(), loop.getSizes()[axis], number(0)), cost = work.emit(builder, loc);
  Value wanted =
      op(arith::ShRUIOp(), op(arith::MulIOp(), size, cost), number(blockCyclesLog2 + fractionBits));
  wanted = op(arith::AddIOp(), op(arith::MinUIOp(), wanted, number(mostBlocks - 1)), number(1));
  Value units = op(arith::MaxSIOp(), divideUp(divideUp(size, wanted), number(align)), number(1));
  Value length = op(arith::MulIOp(), units, number(align)), blocks = divideUp(size, length);

  mlir::Type type = loop.getType();
  bool isBool = type.isInteger(1);
  mlir::Type stored = isBool ? builder.getI8Type() : type;
  Value partials = AllocOp::create(builder, loc, BufferType::get(builder.getContext(), stored),
                                   number(mostBlocks), COF_F64, nullptr, nullptr);
  Value blockCost = op(arith::ShRSIOp(), op(arith::MulIOp(), length, cost), number(fractionBits));
  Operation *start = builder.getInsertionPoint()->getPrevNode();

  Value total = emitLoopNest(builder, loc, blocks, identityOf(builder, loc, loop.getCombiner(), type),
                             [&](ValueRange block, ValueRange sum) {
                               Value partial =
                                   LoadOp::create(builder, loc, stored, partials, block[0], nullptr);
                               if (isBool)
                                 partial = arith::TruncIOp::create(builder, loc, type, partial);
                               return Carried{combine(builder, loc, loop.getCombiner(), sum[0], partial)};
                             })[0];
  FreeOp::create(builder, loc, partials);
  loop.replaceAllUsesWith(total);

  builder.setInsertionPointAfter(start);
  Block *task = beginSpread(builder, loc, blocks, blockCost, 1);
  auto each = scf::ForOp::create(builder, loc, task->getArgument(0), task->getArgument(1), number(1));
  builder.setInsertionPointToStart(each.getBody());
  Value begin = op(arith::MulIOp(), each.getInductionVar(), length);
  narrow(loop, axis, begin, op(arith::MinSIOp(), op(arith::SubIOp(), size, begin), length), builder);
  Value partial = isBool ? Value(arith::ExtUIOp::create(builder, loc, stored, loop)) : loop;
  StoreOp::create(builder, loc, partial, partials, each.getInductionVar(), nullptr);
}

/// An outermost loop, and how it would be shared.
struct Candidate {
  Candidate(Operation *loop, const CpuTarget &target)
      : loop(loop), axis(chooseAxis(loop)), plan(VectorPlanner(target).plan(loop)), work(loop, axis, plan),
        count(upperBound(loop->getOperand(axis))) {
    if (std::optional<double> each = work.bound(); each && count)
      share = *each * static_cast<double>(*count) / static_cast<double>(target.leastSharedCycles);
    // Splitting a short vector axis would only leave lanes idle.
    if (plan.axis == axis && count && *count < 2 * static_cast<int64_t>(plan.width))
      share = 0;
  }

  void spread() const {
    int64_t align = plan.axis == axis ? std::max(plan.width, 16U) : 1;
    if (auto reduce = llvm::dyn_cast<ReduceOp>(loop))
      spreadReduction(reduce, axis, work, align);
    else
      spreadParallel(llvm::cast<ParallelOp>(loop), axis, work, align);
  }

  Operation *loop;
  unsigned axis;
  VectorPlan plan;
  Work work;
  std::optional<int64_t> count;
  /// Its cycles, as a multiple of the least that are worth sharing.
  double share = INFINITY;
};

/// What a shared loop has touched lies in the caches of all the cores. A shorter loop on one thread would
/// fetch all of that, and in the next step the others would fetch it back. So such a loop is made to look
/// long enough to share.
void followNeighbours(llvm::MutableArrayRef<Candidate> candidates) {
  constexpr double leastShare = 0.15, raisedShare = 1.25;
  llvm::DenseMap<Block *, Effects> shared;
  for (const Candidate &candidate : candidates)
    if (candidate.share >= 1 && std::isfinite(candidate.share))
      shared[candidate.loop->getBlock()].add(Effects(candidate.loop));
  for (Candidate &candidate : candidates)
    if (candidate.share >= leastShare && candidate.share < raisedShare && isInLoop(candidate.loop) &&
        shared[candidate.loop->getBlock()].conflictsWith(Effects(candidate.loop)))
      candidate.work.scale(raisedShare / std::exchange(candidate.share, raisedShare));
}

struct Spread : impl::SpreadBase<Spread> {
  using Base::Base;

  void runOnModule() override {
    std::optional<CpuTarget> target = targetFor(getOperation(), cpu);
    if (!target)
      return signalPassFailure();
    markColdLoops(getOperation(), *target);
    SmallVector<Candidate, 0> outermost;
    getOperation().walk<mlir::WalkOrder::PreOrder>([&](Operation *op) {
      if (llvm::isa<ParallelOp, ReduceOp>(op) && op->getNumOperands() > 0)
        outermost.emplace_back(op, *target);
      return llvm::isa<ParallelOp, ReduceOp, SpreadOp>(op) ? mlir::WalkResult::skip()
                                                           : mlir::WalkResult::advance();
    });
    followNeighbours(outermost);
    // Backwards, since sharing a reduction replaces its result, which may be a size in the work of a later
    // loop.
    for (const Candidate &candidate : llvm::reverse(outermost))
      if (candidate.share >= 1)
        candidate.spread();
  }
};

} // namespace
} // namespace cofactor
