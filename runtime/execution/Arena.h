// The workspace of one thread: blocks in size classes, reused within a call and from one call to the next.
#pragma once

#include "runtime/Memory.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>

namespace cofactor {

/// Holds at most about twice the peak of what was in use, so a loop of ever different sizes stays bounded.
class Arena {
public:
  Arena() = default;
  Arena(const Arena &) = delete;
  Arena &operator=(const Arena &) = delete;
  ~Arena();

  /// Aligned to 64 bytes. Null only if there is no memory.
  void *allocate(size_t bytes);
  /// The same, quickly, but null unless there is an idle block of just that class. `bytes` is below 2^60.
  void *reuse(size_t bytes) {
    size_t sizeClass = classOfBytes(bytes);
    Block *block = idle[sizeClass];
    if (!block)
      return nullptr;
    idle[sizeClass] = block->next;
    return use(block, bytes);
  }
  void release(void *data) {
    Block *block = static_cast<Block *>(data) - 1;
    (block->previous ? block->previous->next : inUse) = block->next;
    if (block->next)
      block->next->previous = block->previous;
    used -= block->requested;
    block->next = idle[block->sizeClass];
    idle[block->sizeClass] = block;
  }
  /// Releases what is still in use, and starts a new peak.
  void reset();

  /// The most bytes in use at once since reset().
  size_t peakBytes() const { return peak; }
  /// What the arena has from the system, in use or not.
  size_t heldBytes() const { return held; }

  static constexpr size_t smallestBlock = 256, classesPerDoubling = 4;

private:
  /// Stands in front of the data. `next` links the idle blocks of a class, or those in use.
  struct alignas(memoryAlignment) Block {
    Block *next, *previous;
    size_t sizeClass, requested;
  };
  static constexpr size_t classCount = classesPerDoubling * 58;

  static size_t classOfBytes(size_t bytes) {
    if (bytes <= smallestBlock)
      return 0;
    size_t doublings = std::bit_width((bytes - 1) / smallestBlock) - 1;
    size_t steps = ((bytes - 1) / (smallestBlock / classesPerDoubling)) >> doublings;
    return doublings * classesPerDoubling + (steps - classesPerDoubling) + 1;
  }

  void *use(Block *block, size_t bytes) {
    *block = {inUse, nullptr, block->sizeClass, bytes};
    if (inUse)
      inUse->previous = block;
    inUse = block;
    used += bytes;
    peak = std::max(peak, used);
    return block + 1;
  }
  Block *obtain(size_t sizeClass);
  /// Returns idle blocks to the system, the largest first, until at most `limit` bytes are held.
  void shrinkTo(size_t limit);

  std::array<Block *, classCount> idle = {};
  Block *inUse = nullptr;
  size_t used = 0, peak = 0, held = 0;
};

} // namespace cofactor
