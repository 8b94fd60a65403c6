#include "passes/cpu/LoopCosts.h"
#include "passes/RegionEdits.h"
#include "passes/cpu/FirstFault.h"

namespace cofactor {

using namespace kernel;
namespace arith = mlir::arith;
namespace scf = mlir::scf;

namespace {

double tripsOf(Value size) {
  if (std::optional<int64_t> constant = constantOf(size))
    return std::max(static_cast<double>(*constant), 0.0);
  std::optional<int64_t> bound = upperBound(size);
  return bound ? std::max(static_cast<double>(*bound) / 2, 1.0) : TargetDescription::assumedSize;
}

/// How often one run of `op` runs its regions. Before vectorization a `for` has the step 1, and its upper
/// bound is close enough, since it starts at 0 or runs over a triangle.
double tripsOf(Operation *op) {
  if (auto loop = llvm::dyn_cast<scf::ForOp>(op))
    return tripsOf(loop.getUpperBound());
  double trips = llvm::isa<scf::WhileOp>(op) ? TargetDescription::assumedSize : 1;
  if (llvm::isa<ParallelOp, ReduceOp>(op))
    for (Value size : op->getOperands())
      trips *= tripsOf(size);
  return trips;
}

/// Estimates the cycles of a loop's body when one iteration runs in each lane, and on the way counts its
/// instructions and notes what it contains. The figures are rough reciprocal throughputs, which only have to
/// rank the axes: half a cycle for a load or a loop's branch, half as much again for a store, and most of a
/// cycle for each lane of a gather.
struct Lockstep {
  const Lanes &lanes;
  const Rows &rows;
  double width;
  size_t instructions = 0;
  bool accumulates = false, hasFunctions = false, hasScatteredAccess = false, hasStridedAccess = false,
       hasPrivateBuffers = false;

  double accessCycles(Operation *access) {
    auto [buffer, offset] = placeOf(access);
    if (lanes.of(offset).isUniform() || (!lanes.isPrivate(buffer) && lanes.of(offset).isConsecutive()))
      return 0.5;
    hasScatteredAccess = true;
    hasStridedAccess |= lanes.of(offset).isLinear();
    // Transposing a tile takes log2(width) rounds of shuffles, which overlap with other work.
    double transposition = 1 + std::log2(rows.width) / 3;
    if (rows.isTiled(access))
      return transposition;
    if (const Rows::Run *run = rows.runOf(access))
      return transposition * static_cast<double>(rows.width) / static_cast<double>(run->loads.size());
    return width * (lanes.of(offset).isLinear() ? 0.7 : 1);
  }

  double cyclesAlongRows(Operation *reduce) {
    hasScatteredAccess = hasStridedAccess = true;
    double length = tripsOf(reduce->getOperands().back()), step = 0;
    for (Operation &op : reduce->getRegion(0).front().without_terminator())
      step += cyclesOf(&op);
    instructions += 4 * rows.width;
    double steps =
        tripsOf(reduce) / std::max(length, 1.0) * std::ceil(length / static_cast<double>(rows.width));
    return width * (steps * step + 1);
  }

  double cycles(Block &block) {
    constexpr size_t functionInstructions = 25;
    double total = 0;
    for (Operation &op : block.without_terminator()) {
      bool varies = op.getNumResults() && lanes.of(op.getResult(0)).kind == Lane::Kind::Varying;
      hasFunctions |= isElementaryFunction(&op);
      hasPrivateBuffers |= llvm::isa<AllocOp>(op);
      instructions += isElementaryFunction(&op) ? functionInstructions : varies || llvm::isa<StoreOp>(op);
      if (rows.isReducedAlong(&op)) {
        total += cyclesAlongRows(&op);
      } else if (op.getNumRegions()) {
        accumulates |= varies && !llvm::isa<scf::IfOp>(op);
        // All lanes wait for the one that takes the most steps.
        double trips = tripsOf(&op) * (!llvm::isa<scf::IfOp>(op) && lanes.diverges(&op) ? 2 : 1);
        for (Region &region : op.getRegions())
          total += region.empty() ? 0 : trips * (cycles(region.front()) + 0.5);
      } else if (llvm::isa<LoadOp, StoreOp>(op)) {
        total += (llvm::isa<StoreOp>(op) ? 1.5 : 1) * accessCycles(&op);
      } else {
        bool isLaneByLane = llvm::isa<LibmOp, arith::DivSIOp, arith::DivUIOp, arith::RemUIOp>(op);
        total += cyclesOf(&op) * (varies && isLaneByLane ? width : 1);
      }
    }
    return total;
  }
};

/// The cycles from the start of a body to its last result, if the CPU had any number of units.
double latencyOf(Block &block, llvm::DenseMap<Value, double> &ready) {
  double longest = 0;
  for (Operation &op : block) {
    double end = 0;
    for (Value operand : op.getOperands())
      end = std::max(end, ready.lookup(operand));
    for (Region &region : op.getRegions())
      end = region.empty() ? end : std::max(end, tripsOf(&op) * latencyOf(region.front(), ready));
    bool isFloat = op.getNumResults() == 1 && op.getResult(0).getType().isFloat();
    end += !isFloat || llvm::isa<arith::SelectOp>(op) ? 1 : std::max(3 * cyclesOf(&op), 3.5);
    for (Value result : op.getResults())
      ready[result] = end;
    longest = std::max(longest, end);
  }
  return longest;
}

/// The cycles of all runs of a loop or a call, as far as they can be guessed.
double totalCyclesOf(Operation *op, VectorPlanner &planner) {
  double cycles = llvm::isa<CallOp>(op) ? cyclesOfCall(llvm::cast<CallOp>(op)) : planner.plan(op).cycles;
  for (Operation *around = op->getParentOp(); around; around = around->getParentOp())
    cycles *= tripsOf(around);
  return cycles;
}

bool hasKnownTrips(Operation *op) {
  if (auto loop = llvm::dyn_cast<scf::ForOp>(op))
    return upperBound(loop.getUpperBound()).has_value();
  if (llvm::isa<ParallelOp, ReduceOp>(op))
    return llvm::all_of(op->getOperands(), [](Value size) { return upperBound(size).has_value(); });
  return !llvm::isa<scf::WhileOp>(op) && !op->hasAttr(outlinedName);
}

} // namespace

void markColdLoops(mlir::ModuleOp module, const CpuTarget &target) {
  VectorPlanner planner(target);
  SmallVector<std::pair<Operation *, double>> loops;
  double total = 0;
  module.walk<mlir::WalkOrder::PreOrder>([&](Operation *op) {
    bool isLoop = llvm::isa<ParallelOp, ReduceOp>(op);
    if (!hasKnownTrips(op) || (isLoop && isInRareCode(op)))
      return mlir::WalkResult::skip();
    if (!(isLoop && planner.plan(op).axis) && !llvm::isa<CallOp>(op))
      return mlir::WalkResult::advance();
    // The side of a branch may never run, so it does not make other loops look small.
    double cycles = totalCyclesOf(op, planner);
    total += op->getParentOfType<scf::IfOp>() ? 0 : cycles;
    if (isLoop && !anyOp(op, std::not_fn(hasKnownTrips)))
      loops.emplace_back(op, cycles);
    return mlir::WalkResult::skip();
  });
  // The loops that together take this share of the time may run about twice as long.
  constexpr double coldShare = 0.03;
  llvm::sort(loops, llvm::less_second());
  double spent = 0;
  for (auto [loop, cycles] : loops)
    if ((spent += cycles) < coldShare * total)
      loop->setAttr(coldName, mlir::UnitAttr::get(module.getContext()));
}

bool needsChains(Operation *reduce) {
  constexpr double shortest = 24, mostCycles = 5;
  double cycles = 0;
  for (Operation &op : reduce->getRegion(0).front())
    cycles += op.getNumRegions() ? mostCycles : cyclesOf(&op);
  return reduce->getResult(0).getType().isFloat() && cycles < mostCycles &&
         tripsOf(reduce->getOperands().back()) >= shortest;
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
  bool isCompact = loop->hasAttr(coldName) || isInRareCode(loop) || (isProgramLong && !isInLoop(loop));
  if (!isCompact)
    plan.rows = Rows(lanes, plan.lanes);
  Lockstep body{lanes, plan.rows, std::min<double>(plan.lanes, trips)};
  double iteration = body.cycles(loop->getRegion(0).front()) + 0.5;

  bool reduces = llvm::isa<ReduceOp>(loop);
  constexpr double horizontalCycles = 6, tailCycles = 3;
  double steps = std::ceil(trips / plan.lanes);
  plan.cycles = tripsOf(loop) / std::max(trips, 1.0) *
                    (steps * iteration + (constantOf(loop->getOperand(lanes.axis)) ? 0 : tailCycles)) +
                (reduces ? horizontalCycles : 0);

  // Several registers at once hide the latency of a running sum, or of a polynomial.
  constexpr size_t smallBody = 12, largeBody = 130;
  plan.alwaysMasked = body.instructions > largeBody || body.hasPrivateBuffers || isCompact;
  unsigned registers = 1;
  if (!plan.alwaysMasked && !body.hasScatteredAccess && (reduces || body.accumulates || body.hasFunctions)) {
    bool isOneChain = body.hasFunctions && !body.accumulates;
    registers = body.instructions <= smallBody || isOneChain ? 4 : 2;
    plan.accumulates = body.accumulates && registers == 4;
  }
  // A long chain of dependent instructions is more than the CPU looks ahead, so it needs others beside it.
  constexpr double longChain = 100;
  constexpr size_t mostInFourRegisters = 400, mostInTwoRegisters = 600;
  llvm::DenseMap<Value, double> ready;
  if (!isCompact && !body.hasPrivateBuffers && (!body.accumulates || body.hasScatteredAccess) &&
      !body.hasStridedAccess && body.instructions <= mostInTwoRegisters &&
      latencyOf(loop->getRegion(0).front(), ready) >= (plan.alwaysMasked ? longChain / 2 : longChain))
    registers = body.instructions <= mostInFourRegisters ? 4 : 2;
  if (plan.accumulates) {
    // Two units with a latency of four cycles need eight running sums.
    constexpr unsigned sums = 8, mostChains = 4;
    bool isOnePass = constantOf(loop->getOperand(lanes.axis)) && steps <= sums;
    plan.chains = isOnePass ? std::clamp(sums / static_cast<unsigned>(steps), 1U, mostChains) : 2;
    registers = isOnePass ? sums : registers;
  }
  plan.width = plan.lanes * registers;
  plan.maskedStoresAreFast = vectorBytes == 64;
  return plan;
}

VectorPlan VectorPlanner::plan(Operation *loop) {
  if (auto found = plans.find(loop); found != plans.end())
    return found->second;
  // A scalar running sum waits for each addition.
  double overhead = llvm::isa<ReduceOp>(loop) && tripsOf(loop) > 4 ? 2 : 0.5;
  VectorPlan best;
  best.cycles = tripsOf(loop) * (scalarCycles(loop->getRegion(0).front()) + overhead);
  for (unsigned axis = loop->hasAttr(tilesName) ? 0 : loop->getNumOperands(); axis-- > 0;) {
    if (tripsOf(loop->getOperand(axis)) < 2)
      continue;
    Lanes lanes(loop, axis);
    if (!lanes.isFeasible() || (reordersFaults(lanes) && !canRepeatChecks(loop)))
      continue;
    VectorPlan candidate = planAxis(lanes);
    // Loops whose lengths are not known count as long, but here they are known to be short.
    if (candidate.cycles < best.cycles || (loop->hasAttr(smallMatricesName) && !best.axis))
      best = std::move(candidate);
  }
  return plans[loop] = best;
}

} // namespace cofactor
