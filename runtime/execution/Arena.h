// The workspace of one thread: blocks in size classes, reused within a call and from one call to the next.
#pragma once

#include <array>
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
  void release(void *data);
  /// Releases what is still in use, and starts a new peak.
  void reset();

  /// The most bytes in use at once since reset().
  size_t peakBytes() const { return peak; }
  /// What the arena has from the system, in use or not.
  size_t heldBytes() const { return held; }

private:
  struct Block;
  static constexpr size_t classCount = 4 * 58;

  Block *obtain(size_t sizeClass);
  /// Returns idle blocks to the system, the largest first, until at most `limit` bytes are held.
  void shrinkTo(size_t limit);

  std::array<Block *, classCount> idle = {};
  Block *inUse = nullptr;
  size_t used = 0, peak = 0, held = 0;
};

} // namespace cofactor
