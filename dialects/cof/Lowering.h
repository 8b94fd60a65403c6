// The interface through which an op's `lower` method turns it into kernels. The method gets an Array
// (dialects/kernel/Array.h) for each operand, and passes one for each result to define(). Loops are emitted
// only when an array is stored, so arrays that are not stored fuse into their users.
#pragma once

#include "dialects/cof/ShapeAnalysis.h"
#include "dialects/kernel/Array.h"

namespace cofactor {

namespace cof {
using kernel::Array;
using kernel::AxisRead;
using kernel::Index;
using kernel::Layout;
using kernel::mapped;
using kernel::Scalar;
using kernel::Scalars;
} // namespace cof

/// Every value gets an Array. A buffer is written only by the op that makes it, so an update starts with a
/// copy, which `--cof-plan-memory` removes where the old value is dead.
///
/// The virtual methods are the choices that depend on costs. passes/fusion/Fusion.h makes them.
class Lowering : private ShapeListener {
public:
  using Array = kernel::Array;

  /// Fills `function`. The description must outlive the lowering.
  Lowering(mlir::func::FuncOp function, const TargetDescription &target);
  mlir::LogicalResult run(cof::FuncOp function);

  kernel::Emitter &emitter() { return e; }
  const TargetDescription &target() const { return e.target(); }
  const Shape &shape(Value tensor) const { return analysis.shapeAtDefinition(tensor); }
  Size size(Value scalar) const { return analysis.sizeAtDefinition(scalar); }
  /// The shape of a reshape's input, in the same symbols as its result.
  const Shape &inputShape(cof::ReshapeOp op) const { return inputShapes.at(op); }

  /// The value's array, for a user that reads each element at most once.
  Array array(Value value) const { return arrays.at(value); }
  kernel::Scalar scalar(Value value) const { return arrays.at(value).scalar(); }
  /// The value's array, for a user that reads each element several times.
  virtual Array repeatable(Value value) = 0;
  /// The same, where each reading must give the same bits.
  Array exactlyRepeatable(Value value);
  /// The value's array, for a user that reads it in each iteration of a loop.
  virtual Array invariant(Value value) = 0;
  /// The value's array in a buffer, that is, with a layout.
  Array stored(Value value);
  /// The result of `copy`, which copies the array of `value` in another layout. If the value is a view of one
  /// from outside the loops around this point, that happens once, before them.
  Array copiedBeforeLoops(Value value, llvm::function_ref<Array()> copy);
  /// Whether there are such loops.
  bool isFromOutsideLoop(Value value) { return outermostLoopWithout(value) != nullptr; }
  /// A buffer with the elements of `value`, for `writer` to change.
  Array writable(Value value, Operation *writer);
  /// Stores the fused values that would read `value` after `writer`, so that they do not keep it alive.
  void detachReaders(Value value, Operation *writer);

  /// A new buffer of the value's shape.
  Array allocate(Value value);
  /// A reduction that is stored unless fusing it is faster.
  virtual Array reduce(const Array &source, kernel::Combiner combiner, ArrayRef<int64_t> axes) = 0;
  /// A contraction, by calls of GEMM or by loops.
  virtual Array contract(cof::EinsumOp op) = 0;
  /// Gives `value` its array, and stores it now if its users would otherwise do too much work.
  void define(Value value, Array array);
  /// Gives the symbol that stands for the length of a vector its value.
  void defineLength(Value vector, kernel::Scalar length) { lengths[vector] = length; }
  /// Lowers the ops of a region whose arguments are defined, and returns what it yields.
  ValueRange lowerRegion(Region &region);

private:
  void onInferred(Operation *op) override;
  kernel::Scalar symbolValue(SymbolId id);
  Operation *outermostLoopWithout(Value value);
  /// Is called before the ops of a block are lowered.
  virtual void plan(Block &block) = 0;
  /// For an array that has users, and takes some work to compute.
  virtual bool shouldStore(Value value, const Array &array) const = 0;

  ShapeAnalysis analysis;
  kernel::Emitter e;
  /// The block of the graph that is being lowered.
  Block *block = nullptr;
  /// Where the code of each block that has been entered goes.
  llvm::DenseMap<Block *, Block *> targets;
  ValueMap<Array> arrays;
  llvm::DenseMap<Value, kernel::Scalar> lengths;
  llvm::DenseMap<Operation *, Shape> inputShapes;
  /// The values whose arrays read each buffer.
  llvm::DenseMap<Value, SmallVector<Value>> readers;
};

} // namespace cofactor
