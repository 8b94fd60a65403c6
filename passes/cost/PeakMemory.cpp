// Estimates a program's peak memory from the `kernel.alloc` and `kernel.free` ops of its kernels. A fused
// value has neither, and so takes no memory.
#include "dialects/kernel/Kernel.h"
#include "passes/cost/Costs.h"

#include "llvm/ADT/TypeSwitch.h"

namespace cofactor {

namespace arith = mlir::arith;

namespace {

class MemoryCounter {
public:
  explicit MemoryCounter(const SizeNames &names) : names(names) {}

  /// A buffer is freed in the block that allocates it, so the body of a loop counts once.
  Estimate peakOf(Block &block) {
    Estimate live, peak;
    for (Operation &op : block) {
      if (auto alloc = llvm::dyn_cast<kernel::AllocOp>(op))
        peak = envelope(peak, live = live + bytesOf(alloc));
      else if (auto free = llvm::dyn_cast<kernel::FreeOp>(op))
        live = live - bytesOf(free.getBuffer().getDefiningOp<kernel::AllocOp>());
      for (Region &region : op.getRegions())
        for (Block &inner : region)
          peak = envelope(peak, live + peakOf(inner));
    }
    return peak;
  }

private:
  Estimate bytesOf(kernel::AllocOp alloc) {
    Estimate bytes = alloc.getType().getElementType().getIntOrFloatBitWidth() / 8.0;
    for (Value size : alloc.getSizes())
      bytes = bytes * bound(size, true);
    return bytes;
  }

  /// The highest or the lowest value of an integer, over the loops around it.
  Estimate bound(Value value, bool high) {
    if (auto found = bounds[high].find(value); found != bounds[high].end())
      return found->second;
    Estimate result = computeBound(value, high);
    return bounds[high][value] = result;
  }

  Estimate computeBound(Value value, bool high) {
    if (std::optional<int64_t> constant = kernel::constantOf(value))
      return static_cast<double>(*constant);
    Estimate unknown = high ? Estimate::unknown() : 0;
    if (mlir::scf::ForOp loop = mlir::scf::getForInductionVarOwner(value))
      return high ? bound(loop.getUpperBound(), true) - 1 : bound(loop.getLowerBound(), false);
    Operation *op = value.getDefiningOp();
    if (!op)
      return unknown;
    auto same = [&](unsigned i) { return bound(op->getOperand(i), high); };
    auto opposite = [&](unsigned i) { return bound(op->getOperand(i), !high); };
    return llvm::TypeSwitch<Operation *, Estimate>(op)
        .Case(
            [&](kernel::InputDimOp dim) { return Estimate::variable(names[dim.getIndex()][dim.getAxis()]); })
        .Case([&](arith::AddIOp) { return same(0) + same(1); })
        .Case([&](arith::SubIOp) { return same(0) - opposite(1); })
        .Case([&](arith::MulIOp) {
          return kernel::constantOf(op->getOperand(1)).value_or(0) < 0 ? opposite(0) * same(1)
                                                                       : same(0) * same(1);
        })
        .Case([&](arith::MinSIOp) { return min(same(0), same(1)); })
        .Case([&](arith::MaxSIOp) { return max(same(0), same(1)); })
        .Case<arith::DivSIOp, arith::DivUIOp>([&](Operation *) { return same(0) / opposite(1); })
        .Case([&](arith::ShRSIOp) { return same(0) / std::exp2(same(1).constant().value_or(0)); })
        .Case([&](arith::AndIOp) { return high ? same(1) : 0; })
        // Sizes select only to keep a division from trapping, and extend a flag only to round its quotient.
        .Case([&](arith::SelectOp) { return same(2); })
        .Case([&](arith::ExtUIOp) { return op->getOperand(0).getType().isInteger(1) ? 0 : unknown; })
        .Default(unknown);
  }

  const SizeNames &names;
  std::array<llvm::DenseMap<Value, Estimate>, 2> bounds;
};

} // namespace

Estimate peakBytes(mlir::func::FuncOp function, const SizeNames &names) {
  return MemoryCounter(names).peakOf(function.front());
}

} // namespace cofactor
