// The simulated device's memory: addresses that the host cannot use, and the real bytes behind them.
#pragma once

#include <cstdint>
#include <deque>
#include <mutex>
#include <string>

namespace cofactor {

/// From the top, an address holds 01, a generation (6 bits), 01, a slot (18 bits) and an offset (36 bits). No
/// x86-64 or AArch64 process can map it. Each allocation has a slot to itself and starts in its middle, so a
/// stray index does not land in another one. Any thread may use it at any time.
class SimulatedMemory {
public:
  /// New memory holds this byte: NaN as a float, and -1 as an integer.
  static constexpr int poison = 0xFF;

  SimulatedMemory();

  /// Null if the device is full.
  void *allocate(size_t bytes);
  void free(void *address);
  std::string describe();

  static uint64_t slotOf(const void *address) {
    return (reinterpret_cast<uint64_t>(address) >> offsetBits) % slotCount;
  }

  /// Null unless all the `bytes` are in one live allocation.
  char *find(const void *address, uint64_t bytes) const {
    const Slot &slot = slots[slotOf(address)];
    uint64_t offset = reinterpret_cast<uint64_t>(address) - slot.start;
    return offset < slot.bytes && bytes <= slot.bytes - offset ? slot.real + offset : nullptr;
  }
  /// Why find() gave null. `access` is a noun, such as `read`.
  std::string explain(std::string_view access, const void *address, uint64_t bytes);

private:
  static constexpr uint64_t offsetBits = 36, slotCount = 1 << 18;
  struct Slot {
    uint64_t start, bytes;
    char *real;
    uint64_t generation;
  };

  static uint64_t startOf(uint64_t slot, uint64_t generation);

  std::mutex mutex;
  Slot *slots;
  uint64_t slotsUsed = 0;
  /// The slot that has been free for the longest time comes first.
  std::deque<uint32_t> freeSlots;
  size_t capacity, used = 0;
};

} // namespace cofactor
