// Decides which values are stored, and which are computed again inside each kernel that reads them.
#pragma once

#include "dialects/cof/Lowering.h"
#include "passes/fusion/SparseReads.h"

namespace cofactor {

class Fusion : public Lowering {
public:
  /// Unless `isEnabled`, every op that computes something stores its result.
  Fusion(mlir::func::FuncOp function, const TargetDescription &target, bool isEnabled)
      : Lowering(function, target), isEnabled(isEnabled) {}

  Array repeatable(Value value) override;
  Array invariant(Value value) override;
  Array reduce(const Array &source, kernel::Combiner combiner, ArrayRef<int64_t> axes) override;
  Array contract(cof::EinsumOp op) override;

private:
  void plan(Block &block) override;
  bool shouldStore(Value value, const Array &array) const override;
  bool isReadSparsely(Value value) const { return sparseReads && sparseReads->contains(value, shape(value)); }
  size_t mostReadsOf(Value value, const Array &array) const;

  bool isEnabled;
  std::optional<SparseReads> sparseReads;
  /// The elementwise result that a value flows into on every path, at the same index, or else the value
  /// itself.
  llvm::DenseMap<Value, Value> groupOf;
  /// Values that end a group because the next one is full.
  llvm::DenseSet<Value> cuts;
  /// The blocks with so many ops that they are probably unrolled loops.
  llvm::DenseSet<Block *> longBlocks;
};

} // namespace cofactor
