#include "passes/LoopEstimates.h"

#include "runtime/routines/Routine.h"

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

} // namespace

std::optional<int64_t> upperBound(Value value) {
  constexpr double largest = 1e15;
  double high = intervalOf(value, 0).high;
  return std::abs(high) < largest ? std::optional(static_cast<int64_t>(high)) : std::nullopt;
}

double cyclesOf(Operation *op) {
  if (op->hasTrait<CallsRuntime>())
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

double cyclesOfCall(CallOp call) {
  // Each routine makes about a product for each combination of its sizes, or more.
  const RoutineRecord &record = recordOf(call.getRoutine());
  double products = 1;
  for (auto [position, parameter] : llvm::enumerate(record.parameters))
    if (parameter.kind == RoutineParameter::Kind::Size)
      products *= static_cast<double>(constantOf(call.getArgument(position)[0]).value_or(1));
  return cyclesPerProduct * products;
}

int64_t knownFactorOf(Value value, int depth) {
  constexpr int64_t largest = 1 << 10;
  if (std::optional<int64_t> constant = constantOf(value))
    return *constant % largest == 0 ? largest : *constant & -*constant;
  Operation *op = value.getDefiningOp();
  if (depth == 0 ||
      !llvm::isa_and_present<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::MinSIOp, arith::MaxSIOp>(op))
    return 1;
  int64_t a = knownFactorOf(op->getOperand(0), depth - 1), b = knownFactorOf(op->getOperand(1), depth - 1);
  return llvm::isa<arith::MulIOp>(op) ? std::min(a * b, largest) : std::min(a, b);
}

bool isRare(Region &region) {
  return region.getParentOp()->hasAttr(guardName) && region.getRegionNumber() == 1;
}

bool isInRareCode(Operation *op) {
  for (Region *region = op->getParentRegion(); region; region = region->getParentRegion())
    if (isRare(*region))
      return true;
  return false;
}

bool isInLoop(Operation *op) {
  auto isCalledInLoop =
      op->getParentOfType<mlir::func::FuncOp>()->getAttrOfType<mlir::BoolAttr>(outlinedName);
  return op->getParentOfType<mlir::LoopLikeOpInterface>() || (isCalledInLoop && isCalledInLoop.getValue());
}

} // namespace cofactor
