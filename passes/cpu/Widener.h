// Emits a loop's body for several iterations at once, one in each lane of a vector.
#pragma once

#include "passes/LoopNests.h"
#include "passes/cpu/LoopCosts.h"

#include "mlir/IR/IRMapping.h"

namespace cofactor {

/// Inner loops and uniform branches keep their structure. A branch that differs between lanes runs both its
/// sides, under masks, and such a loop runs until its last lane stops.
class Widener {
public:
  /// `active` is the number of lanes in use, from 1 to `width`, or null if all are.
  Widener(const Lanes &lanes, const VectorPlan &plan, mlir::OpBuilder &builder, unsigned width, Value active);

  /// Emits the body for several vectors, which share its inner reductions. `index` is that of the first lane
  /// of the first. A reduction returns its `partials` with the terms.
  static Carried emitTogether(llvm::MutableArrayRef<Widener> parts, ValueRange index, ValueRange partials);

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
  Value privateOffset(Value offset);
  /// The lanes below `count`, of `among`.
  Value maskOf(Value count, int64_t among);
  /// Stores the first `count` lanes, or all if it is null.
  void storeFirst(Value value, Value buffer, Value offset, Value count);
  /// `partial` combined with the term of the body of `reduce`, which has been emitted, in the lanes in use.
  Value accumulate(kernel::ReduceOp reduce, Value partial);
  static void shareReduction(llvm::MutableArrayRef<Widener> parts, kernel::ReduceOp reduce, unsigned chains);

  // These are in RowWidener.cpp.
  /// What one lane has for a value. An idle lane repeats the last one in use.
  Value inLane(Value value, int64_t lane);
  /// `count` elements of each lane's row, or `width` if it is null, from `shift` past `offset` on.
  SmallVector<Value> loadColumns(Value buffer, Value offset, int64_t shift, Value count);
  void emitRun(const Rows::Run &run, kernel::LoadOp load);
  void emitAlongRows(kernel::ReduceOp reduce);
  /// Runs `step` for each index of the last axis of a nest, whose other indices are bound.
  Carried emitInTiles(Operation *nest, ValueRange before, llvm::function_ref<Carried(ValueRange)> step);
  /// A narrower vector than the rows were found for takes its elements one by one.
  bool isTiled(Operation *access) const { return width == plan.rows.width && plan.rows.isTiled(access); }

  const Lanes &lanes;
  const VectorPlan &plan;
  mlir::OpBuilder &builder;
  Location loc;
  int64_t width;
  Value active;
  /// The lanes that are running, or null for all. `diverged` if a branch has switched some off.
  Value mask;
  bool diverged = false;
  mlir::IRMapping scalars;
  llvm::DenseMap<Value, Value> strides, vectors;
  /// For each tiled access, its buffer on the stack and the offset of this step in it.
  llvm::DenseMap<Operation *, std::pair<Value, Value>> tiles;
};

} // namespace cofactor
