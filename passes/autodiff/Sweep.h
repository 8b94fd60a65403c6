// A *sweep* is the walk over ops, from the last to the first, that writes a backward pass. Reverse.cpp
// handles the plain ops, and ReverseControl.cpp those with regions.
#pragma once

#include "passes/autodiff/Residuals.h"

namespace cofactor {

class Sweep {
public:
  explicit Sweep(Recording &recording)
      : cotangents(recording.rewriter, Derivatives::Mode::Reverse), recording(recording),
        rewriter(recording.rewriter), graph(rewriter.graph()) {}

  /// Goes through `ops` from the last to the first.
  void run(ArrayRef<Operation *> ops);

  /// The same, from the cotangents of `sinks` to those of `sources`.
  Formulas runFrom(ArrayRef<Operation *> ops, ValueRange sources, ValueRange sinks, ArrayRef<Formula> seeds);

  Derivatives cotangents;

private:
  void reversePlain(Operation *op);
  void reverseFallible(Operation *op);
  void reverse(cof::IfOp op);
  void reverse(cof::LoopOp op);
  void reverse(cof::MapOp op);
  void reverse(cof::CheckpointOp op);
  void reverseAsMap(cof::MapOp op, ArrayRef<Value> captured);
  void reverseAsLoop(cof::MapOp op, ArrayRef<Size> batch, ArrayRef<Value> captured);
  /// The backward pass of one batch element, whose results have the cotangents `seeds`.
  void reverseMapBody(cof::MapOp op, ArrayRef<Formula> seeds);
  /// Runs a silent copy of a region's ops, and then their backward pass. `copies` may stand in for its
  /// arguments.
  void runAgain(Region &region, mlir::IRMapping &copies, ArrayRef<Formula> seeds);

  /// Makes a copy of a value as active as the original.
  void inherit(Value original, Value copy);
  /// The active values that an op's regions use from around it.
  SmallVector<Value> activeCaptures(Operation *op) const;
  /// Finishes the backward op of `forward`, and notes the pair.
  SmallVector<Value> finish(Operation *forward, Operation *backward, ValueRange position = {});
  /// Notes that the backward pass has got a forward tensor back, as `again`.
  void restore(Value tensor, Value again);

  Recording &recording;
  Rewriter &rewriter;
  GraphBuilder &graph;
  /// The tensors whose writes are being undone, as they are at this point of the backward pass.
  llvm::DenseMap<Value, Value> restored;
};

} // namespace cofactor
