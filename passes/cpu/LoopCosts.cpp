#include "passes/cpu/LoopCosts.h"

namespace cofactor {

using namespace kernel;
namespace arith = mlir::arith;
namespace math = mlir::math;
namespace scf = mlir::scf;

namespace {

struct Interval {
  double low = -std::numeric_limits<double>::infinity(), high = std::numeric_limits<double>::infinity();
};

Interval intervalOf(Value value, int depth) {
  if (std::optional<int64_t> constant = constantOf(value))
    return {static_cast<double>(*constant), static_cast<double>(*constant)};
  constexpr int deepest = 8;
  if (depth > deepest)
    return {};
  if (auto argument = llvm::dyn_cast<mlir::BlockArgument>(value)) {
    Operation *owner = argument.getOwner()->getParentOp();
    if (auto loop = llvm::dyn_cast<scf::ForOp>(owner); loop && value == loop.getInductionVar())
      return {intervalOf(loop.getLowerBound(), depth + 1).low,
              intervalOf(loop.getUpperBound(), depth + 1).high - 1};
    if (llvm::isa<ParallelOp, ReduceOp>(owner))
      return {0, intervalOf(owner->getOperand(argument.getArgNumber()), depth + 1).high - 1};
    return {};
  }
  Operation *op = value.getDefiningOp();
  if (!llvm::isa<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::MinSIOp, arith::MaxSIOp>(op))
    return {};
  Interval a = intervalOf(op->getOperand(0), depth + 1), b = intervalOf(op->getOperand(1), depth + 1);
  if (llvm::isa<arith::AddIOp>(op))
    return {a.low + b.low, a.high + b.high};
  if (llvm::isa<arith::SubIOp>(op))
    return {a.low - b.high, a.high - b.low};
  if (llvm::isa<arith::MinSIOp>(op))
    return {std::min(a.low, b.low), std::min(a.high, b.high)};
  if (llvm::isa<arith::MaxSIOp>(op))
    return {std::max(a.low, b.low), std::max(a.high, b.high)};
  if (!std::isfinite(a.high - a.low + b.high - b.low))
    return {};
  auto [low, high] = std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
  return {low, high};
}

constexpr double typicalTrips = 64;

double tripsOf(Value size) {
  if (std::optional<int64_t> constant = constantOf(size))
    return std::max(static_cast<double>(*constant), 0.0);
  std::optional<int64_t> bound = upperBound(size);
  return bound ? std::max(static_cast<double>(*bound) / 2, 1.0) : typicalTrips;
}

/// How often one run of `op` runs its regions.
double tripsOf(Operation *op) {
  if (auto loop = llvm::dyn_cast<scf::ForOp>(op))
    return tripsOf(loop.getUpperBound());
  double trips = llvm::isa<scf::WhileOp>(op) ? typicalTrips : 1;
  if (llvm::isa<ParallelOp, ReduceOp>(op))
    for (Value size : op->getOperands())
      trips *= tripsOf(size);
  return trips;
}

bool isElementaryFunction(Operation *op) {
  return llvm::isa<math::MathDialect>(op->getDialect()) &&
         !llvm::isa<math::AbsFOp, math::CopySignOp, math::FloorOp, math::CeilOp, math::RoundEvenOp,
                    math::SqrtOp>(op);
}

/// What a body comes to when its lanes run in lockstep.
struct Lockstep {
  const Lanes &lanes;
  double width;
  size_t instructions = 0;
  bool accumulates = false, hasFunctions = false, hasScatteredAccess = false, hasPrivateBuffers = false;

  double accessCycles(Value buffer, Value offset) {
    if (lanes.of(offset).isUniform() || (!lanes.isPrivate(buffer) && lanes.of(offset).isConsecutive()))
      return 0.5;
    hasScatteredAccess = true;
    return width * (lanes.of(offset).isLinear() ? 0.7 : 1);
  }

  double cycles(Block &block) {
    constexpr size_t functionInstructions = 25;
    double total = 0;
    for (Operation &op : block.without_terminator()) {
      bool varies = op.getNumResults() && lanes.of(op.getResult(0)).kind == Lane::Kind::Varying;
      hasFunctions |= isElementaryFunction(&op);
      hasPrivateBuffers |= llvm::isa<AllocOp>(op);
      instructions += isElementaryFunction(&op) ? functionInstructions : varies || llvm::isa<StoreOp>(op);
      if (op.getNumRegions()) {
        accumulates |= varies && !llvm::isa<scf::IfOp>(op);
        for (Region &region : op.getRegions())
          total += region.empty() ? 0 : tripsOf(&op) * (cycles(region.front()) + 0.5);
      } else if (auto load = llvm::dyn_cast<LoadOp>(op)) {
        total += accessCycles(load.getBuffer(), load.getOffset());
      } else if (auto store = llvm::dyn_cast<StoreOp>(op)) {
        total += 1.5 * accessCycles(store.getBuffer(), store.getOffset());
      } else {
        bool isLaneByLane = llvm::isa<LibmOp, arith::DivSIOp, arith::DivUIOp, arith::RemUIOp>(op);
        total += cyclesOf(&op) * (varies && isLaneByLane ? width : 1);
      }
    }
    return total;
  }
};

} // namespace

std::optional<int64_t> upperBound(Value value) {
  constexpr double largest = 1e15;
  double high = intervalOf(value, 0).high;
  return std::abs(high) < largest ? std::optional(static_cast<int64_t>(high)) : std::nullopt;
}

double cyclesOf(Operation *op) {
  if (llvm::isa<CallOp, PrintOp>(op))
    return 20000;
  if (llvm::isa<LibmOp>(op))
    return 60;
  if (isElementaryFunction(op))
    return 20;
  if (llvm::isa<arith::DivFOp, math::SqrtOp, arith::DivSIOp, arith::DivUIOp, arith::RemUIOp>(op))
    return 5;
  if (llvm::isa<AllocOp, FreeOp, arith::ConstantOp>(op))
    return 0;
  // Most integer arithmetic is addressing, which LLVM folds away.
  return llvm::isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op) ? 0.1
         : llvm::isa<StoreOp>(op)                                   ? 0.75
                                                                    : 0.5;
}

double VectorPlanner::scalarCycles(Block &block) {
  double total = 0;
  for (Operation &op : block.without_terminator()) {
    if (llvm::isa<ParallelOp, ReduceOp>(op))
      total += plan(&op).cycles;
    else if (!op.getNumRegions())
      total += cyclesOf(&op);
    else
      for (Region &region : op.getRegions())
        total += region.empty() ? 0 : tripsOf(&op) * (scalarCycles(region.front()) + 0.5);
  }
  return total;
}

/// The bytes of the elements that should fill a register.
static unsigned elementBytes(const Lanes &lanes) {
  unsigned bits = 64;
  lanes.loop->walk([&](Operation *op) {
    auto store = llvm::dyn_cast<StoreOp>(op);
    Value value = store ? store.getValue() : llvm::isa<LoadOp>(op) ? op->getResult(0) : Value();
    if (value && (store || !lanes.of(value).isUniform()))
      bits = std::min(bits, value.getType().getIntOrFloatBitWidth());
  });
  return std::max(bits / 8, 4U);
}

VectorPlan VectorPlanner::planAxis(const Lanes &lanes) const {
  Operation *loop = lanes.loop;
  VectorPlan plan{lanes.axis, vectorBytes / elementBytes(lanes)};
  double trips = tripsOf(loop->getOperand(lanes.axis));
  Lockstep body{lanes, std::min<double>(plan.lanes, trips)};
  double iteration = body.cycles(loop->getRegion(0).front()) + 0.5;

  bool reduces = llvm::isa<ReduceOp>(loop);
  constexpr double horizontalCycles = 6, tailCycles = 3;
  double steps = std::ceil(trips / plan.lanes);
  plan.cycles = tripsOf(loop) / std::max(trips, 1.0) *
                    (steps * iteration + (constantOf(loop->getOperand(lanes.axis)) ? 0 : tailCycles)) +
                (reduces ? horizontalCycles : 0);

  // Several registers at once hide the latency of a running sum, or of a polynomial.
  constexpr size_t smallBody = 12, largeBody = 130;
  bool isLarge = body.instructions > largeBody || body.hasPrivateBuffers;
  unsigned registers = 1;
  if (!isLarge && !body.hasScatteredAccess && (reduces || body.accumulates || body.hasFunctions))
    registers = body.instructions <= smallBody || (body.hasFunctions && !body.accumulates) ? 4 : 2;
  plan.width = plan.lanes * registers;
  plan.alwaysMasked = isLarge;
  return plan;
}

VectorPlan VectorPlanner::plan(Operation *loop) {
  if (auto found = plans.find(loop); found != plans.end())
    return found->second;
  // A scalar running sum waits for each addition.
  double overhead = llvm::isa<ReduceOp>(loop) && tripsOf(loop) > 4 ? 2 : 0.5;
  VectorPlan best;
  best.cycles = tripsOf(loop) * (scalarCycles(loop->getRegion(0).front()) + overhead);
  for (unsigned axis = loop->getNumOperands(); axis-- > 0;) {
    if (tripsOf(loop->getOperand(axis)) < 2)
      continue;
    if (Lanes lanes(loop, axis); lanes.isFeasible())
      if (VectorPlan candidate = planAxis(lanes); candidate.cycles < best.cycles)
        best = candidate;
  }
  return plans[loop] = best;
}

} // namespace cofactor
