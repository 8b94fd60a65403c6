// The layout of the memory through which outlined chunks pass values.
#pragma once

#include "passes/outline/Chunks.h"

namespace cofactor::outline {

/// A small buffer lies in the frame itself. Any other buffer is held by its address. Values whose lifetimes
/// do not meet share their bytes.
class Frame {
public:
  /// `values` are those that need a place, and `chunks` are all of the listing's.
  Frame(const Listing &listing, ArrayRef<Chunk> chunks, ArrayRef<Value> values);

  int64_t offsetOf(Value value) const { return offsets.at(value); }
  int64_t bytes() const { return top; }

private:
  llvm::DenseMap<Value, int64_t> offsets;
  int64_t top = 0;
};

} // namespace cofactor::outline
