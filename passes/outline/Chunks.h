// Cuts a listing into chunks, so that as many as possible are copies of each other.
#pragma once

#include "passes/outline/Listing.h"

namespace cofactor::outline {

/// Consecutive statements that become one call.
struct Chunk {
  Range range;
  /// Equal for chunks that one function can run.
  uint32_t form = 0;
  /// The positions of the statements that the function runs. A small buffer that outlives its chunk lies in
  /// the frame, so its allocation and its release are not among them.
  SmallVector<size_t, 8> body;
  /// The values that it gets from the frame, in the order of their first uses.
  SmallVector<Value, 4> inputs;
};

/// The chunks of all the listing's runs, in order.
std::vector<Chunk> cutIntoChunks(const Listing &listing);

} // namespace cofactor::outline
