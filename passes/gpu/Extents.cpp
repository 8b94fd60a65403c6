#include "passes/gpu/Extents.h"

#include "passes/LoopEstimates.h"

namespace cofactor::gpu {

namespace arith = mlir::arith;
namespace scf = mlir::scf;

double mostOf(ValueRange sizes) {
  double product = 1;
  for (Value size : sizes) {
    std::optional<int64_t> bound = upperBound(size);
    if (bound && *bound <= 0)
      return 0;
    product *= bound ? static_cast<double>(*bound) : unbounded;
  }
  return product;
}

double widestInside(Operation *op) {
  double widest = 1;
  op->walk([&](Operation *inner) {
    if (inner != op && isWide(inner))
      widest = std::max(widest, mostOf(inner->getOperands()));
  });
  return widest;
}

int64_t threadsFor(double width) {
  return static_cast<int64_t>(
      llvm::bit_ceil(static_cast<uint64_t>(std::clamp<double>(width, warpSize, usualThreads))));
}

static Scalar orElse(Scalar a, Scalar b) { return a.value && b.value ? a | b : a.value ? a : b; }

static Scalar isHuge(Scalar end) { return end.value ? (end > largestFactor) | (end < -largestFactor) : end; }

std::optional<Scalar> Bounds::productOf(ValueRange sizes) {
  Scalar product = e.integer(1), isDoubtful = e.integer(0, DType::Bool);
  for (auto [i, size] : llvm::enumerate(sizes)) {
    std::optional<int64_t> known = upperBound(size);
    Range range = known ? Range{.high = e.integer(*known)} : rangeOf(size);
    if (!range.high.value)
      return std::nullopt;
    isDoubtful = orElse(i ? isDoubtful | isHuge(product) | isHuge(range.high) : isDoubtful, range.isDoubtful);
    product = product * maximum(range.high, 0);
  }
  return select(isDoubtful, e.integer(std::numeric_limits<int64_t>::max()), product);
}

Bounds::Range Bounds::rangeOf(Value value) {
  if (isOutside(value, statement))
    return {e.wrap(value), e.wrap(value)};
  if (auto found = ranges.find(value); found != ranges.end())
    return found->second;
  auto upTo = [&](const Range &begin, Value size) {
    Range end = rangeOf(size);
    return Range{begin.low, end.high.value ? maximum(end.high, -largestFactor) - 1 : end.high,
                 orElse(begin.isDoubtful, end.isDoubtful)};
  };
  Range range;
  Operation *owner = value.getParentBlock()->getParentOp();
  if (Operation *op = value.getDefiningOp()) {
    range = combine(op);
    bool mayOverflow = !llvm::isa<arith::MinSIOp, arith::MaxSIOp, arith::SelectOp, arith::AndIOp>(op);
    for (Value operand : op->getOperands()) {
      if (operand.getType().isInteger(64) && (range.low.value || range.high.value)) {
        Range source = rangeOf(operand);
        range.isDoubtful = orElse(range.isDoubtful, source.isDoubtful);
        if (mayOverflow)
          range.isDoubtful = orElse(range.isDoubtful, orElse(isHuge(source.low), isHuge(source.high)));
      }
    }
  } else if (isWide(owner)) {
    range = upTo({e.integer(0)}, owner->getOperand(llvm::cast<mlir::BlockArgument>(value).getArgNumber()));
  } else if (auto loop = llvm::dyn_cast<scf::ForOp>(owner); loop && value == loop.getInductionVar()) {
    range = upTo(rangeOf(loop.getLowerBound()), loop.getUpperBound());
  }
  return ranges[value] = range;
}

Bounds::Range Bounds::combine(Operation *op) {
  if (llvm::isa<arith::ExtUIOp>(op) && op->getOperand(0).getType().isInteger(1))
    return {e.integer(0), e.integer(1)};
  if (!llvm::isa<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::MinSIOp, arith::MaxSIOp, arith::SelectOp,
                 arith::DivUIOp, arith::DivSIOp, arith::ShRSIOp, arith::AndIOp>(op))
    return {};
  Range a = rangeOf(op->getOperands().take_back(2)[0]), b = rangeOf(op->getOperands().back());
  using Function = Scalar (*)(Scalar, Scalar);
  auto both = [](Function function, Scalar x, Scalar y) {
    return x.value && y.value ? function(x, y) : Scalar();
  };
  auto any = [](Function function, Scalar x, Scalar y) {
    return x.value && y.value ? function(x, y) : x.value ? x : y;
  };
  if (llvm::isa<arith::AddIOp>(op))
    return {both(operator+, a.low, b.low), both(operator+, a.high, b.high)};
  if (llvm::isa<arith::SubIOp>(op))
    return {both(operator-, a.low, b.high), both(operator-, a.high, b.low)};
  if (llvm::isa<arith::MinSIOp>(op))
    return {both(minimum, a.low, b.low), any(minimum, a.high, b.high)};
  if (llvm::isa<arith::MaxSIOp>(op))
    return {any(maximum, a.low, b.low), both(maximum, a.high, b.high)};
  if (llvm::isa<arith::SelectOp>(op))
    return {both(minimum, a.low, b.low), both(maximum, a.high, b.high)};
  if (llvm::isa<arith::AndIOp>(op))
    return constantOf(op->getOperand(1)).value_or(-1) >= 0 ? Range{e.integer(0), b.high} : Range();
  if (!a.low.value || !a.high.value)
    return {};
  // A quotient is no larger than its dividend.
  if (Scalar largest = maximum(abs(a.low), abs(a.high)); !llvm::isa<arith::MulIOp>(op))
    return {-largest, largest};
  if (!b.low.value || !b.high.value)
    return {};
  Scalars corners = {a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high};
  return {minimum(minimum(corners[0], corners[1]), minimum(corners[2], corners[3])),
          maximum(maximum(corners[0], corners[1]), maximum(corners[2], corners[3]))};
}

} // namespace cofactor::gpu
