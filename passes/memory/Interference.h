// Finds the buffers that cannot share their memory, because both hold live data at the same time.
// `--cof-plan-memory` asks this before it merges the two ends of a copy.
#pragma once

#include "dialects/kernel/Kernel.h"

namespace cofactor {

/// Liveness over structured control flow, as a register allocator has it. Two buffers interfere if one is
/// written while the other holds something that is still to be read. A copy alone does not make its two ends
/// interfere.
class Interference {
public:
  /// Follows only the allocations that some copy touches.
  explicit Interference(mlir::func::FuncOp function);

  bool interfere(Value a, Value b) const;
  /// From now on `kept` stands for `dropped` too.
  void merge(Value kept, Value dropped);

private:
  using Buffers = llvm::SmallDenseSet<Value, 8>;

  /// Turns what is live after the block into what is live before it.
  void flow(Block &block, Buffers &live, bool record);
  void flowThroughRegions(Operation *op, Buffers &live, bool record);
  void flowThroughStatement(Operation *op, Buffers &live, bool record);
  void add(Value a, Value b);

  llvm::DenseMap<Value, llvm::DenseSet<Value>> edges;
  /// The ops with a copy or a followed allocation inside. Any other op counts as one statement.
  llvm::DenseSet<Operation *> containers;
  llvm::DenseMap<Operation *, Buffers> readRoundLoop;
};

} // namespace cofactor
