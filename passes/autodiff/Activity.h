// Which values a derivative passes through.
#pragma once

#include "dialects/cof/Cof.h"

namespace cofactor {

/// The floats, among the values of `ops` at any depth and the two ranges, that depend differentiably on one
/// of `sources`, and that one of `sinks` depends on. A loop's result is active only if its argument is.
llvm::DenseSet<Value> activeValues(ArrayRef<Operation *> ops, ValueRange sources, ValueRange sinks);

/// The ops of a region, without its yield.
SmallVector<Operation *> opsOf(Region &region);

/// Whether a derivative goes through the op's regions, and not by a rule of the op.
inline bool isControl(Operation *op) {
  return llvm::isa<cof::IfOp, cof::LoopOp, cof::MapOp, cof::CheckpointOp>(op);
}

} // namespace cofactor
