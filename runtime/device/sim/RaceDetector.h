// Finds accesses by two simulated threads that nothing orders.
#pragma once

#include <bit>
#include <cstdint>
#include <vector>

namespace cofactor {

/// Remembers the last accesses to a few thousand addresses. It forgets an address when another takes its
/// entry, and compares only accesses that start at the same byte, so it can miss a race but never invents
/// one.
///
/// Blocks run one after another, and time advances at the start of each and at each barrier. A stamp is that
/// time plus a thread's number.
class RaceDetector {
public:
  static constexpr uint64_t maxThreads = 1024;

  void startLaunch() { launchStart = now + maxThreads; }
  void startBlock() { blockStart = now += maxThreads; }
  void passBarrier() { now += maxThreads; }

  /// The stamp of an earlier access that races with this one, or 0. Atomic accesses count as reads, since
  /// they conflict only with plain writes.
  [[gnu::always_inline]] uint64_t record(uint64_t address, uint64_t bytes, uint64_t thread, bool writes,
                                         bool isShared) {
    // Neighbours get neighbouring entries, and each allocation starts somewhere else.
    Entry &entry = entries[((address >> std::countr_zero(bytes)) + (address >> 36) * 0x9E37) % entryCount];
    uint64_t stamp = now + thread;
    if (entry.address != address) {
      entry = {address, writes ? stamp : 0, writes ? 0 : stamp, 0};
      return 0;
    }
    // Earlier blocks had shared memory of their own.
    uint64_t since = isShared ? blockStart : launchStart;
    auto isUnordered = [&](uint64_t other) {
      return other >= now ? other != stamp : other >= since && other < blockStart;
    };
    if (isUnordered(entry.write))
      return entry.write;
    if (!writes) {
      (isUnordered(entry.read) ? entry.otherRead : entry.read) = stamp;
      return 0;
    }
    entry.write = stamp;
    return isUnordered(entry.read) ? entry.read : isUnordered(entry.otherRead) ? entry.otherRead : 0;
  }

  static uint64_t threadOf(uint64_t stamp) { return stamp % maxThreads; }
  bool isOfThisBlock(uint64_t stamp) const { return stamp >= blockStart; }

private:
  static constexpr uint64_t entryCount = 1 << 14;
  /// An entry remembers two different readers, so that at least one of them is not the thread that writes
  /// next.
  struct alignas(32) Entry {
    uint64_t address, write, read, otherRead;
  };

  std::vector<Entry> entries{entryCount};
  uint64_t now = 0, blockStart = 0, launchStart = 0;
};

} // namespace cofactor
