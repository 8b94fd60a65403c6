// Emits a loop's body for several iterations at once, one in each lane of a vector.
#pragma once

#include "passes/cpu/Lanes.h"

#include "mlir/IR/IRMapping.h"

namespace cofactor {

using Carried = SmallVector<Value, 2>;

/// Nested `scf.for` loops from 0 up to `sizes`, which carry `inits`.
Carried emitLoopNest(mlir::OpBuilder &builder, Location loc, ValueRange sizes, ValueRange inits,
                     llvm::function_ref<Carried(ValueRange index, ValueRange carried)> body);

Value emitIndex(mlir::OpBuilder &builder, Location loc, int64_t value);

/// Inner loops and uniform branches keep their structure. A branch that differs between lanes runs both its
/// sides, under masks.
class Widener {
public:
  /// `active` is the number of lanes in use, from 1 to `width`, or null if all are.
  Widener(const Lanes &lanes, mlir::OpBuilder &builder, unsigned width, Value active);

  /// `index` is that of the first lane. For a reduction, returns the terms, with the identity in idle lanes.
  Value emitBody(ValueRange index);

private:
  mlir::VectorType widened(mlir::Type type) const { return mlir::VectorType::get(width, type); }
  /// A uniform value, or the first lane of a linear one.
  Value scalar(Value value) const { return scalars.lookupOrDefault(value); }
  Value stride(Value value);
  Value vector(Value value);
  Value splat(Value scalar);
  Value laneNumbers();
  Value zeros(mlir::Type type);
  Value any(Value flags);
  /// `values` in the form of `receivers`: vectors where those vary.
  Carried convert(ValueRange values, ValueRange receivers);
  void bind(ValueRange receivers, ValueRange values);

  Carried emitBlock(Block &block, ValueRange receivers);
  void emit(Operation *op);
  void emitArithmetic(Operation *op);
  void emitNest(Operation *op);
  void emitFor(mlir::scf::ForOp loop);
  void emitWhile(mlir::scf::WhileOp loop);
  void emitIf(mlir::scf::IfOp branch);
  void emitCheck(kernel::CheckOp check);
  void emitLoad(kernel::LoadOp load);
  void emitStore(kernel::StoreOp store);
  /// The offset of one lane. An idle lane repeats the last one in use, so it needs no mask.
  Value offsetOfLane(Value offset, int64_t lane);
  Value privateOffset(Value offset);

  const Lanes &lanes;
  mlir::OpBuilder &builder;
  Location loc;
  int64_t width;
  Value active;
  /// The lanes that are running, or null for all. `diverged` if a branch has switched some off.
  Value mask;
  bool diverged = false;
  mlir::IRMapping scalars;
  llvm::DenseMap<Value, Value> strides, vectors;
};

} // namespace cofactor
