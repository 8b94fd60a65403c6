// The global memory of an interpreted GPU.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace cofactor::ptx {

/// What fresh memory is filled with. It makes floats NaN and integers -1.
inline constexpr std::byte freshByte{0xFF};

/// An address holds a tag, the number of its allocation and an offset. So the host crashes if it uses one,
/// and an access past the end of an allocation, or after its release, never lands in another.
class Memory {
public:
  uint64_t allocate(size_t bytes) {
    allocations.emplace_back(bytes, freshByte);
    used += bytes;
    return tag | (allocations.size() - 1) << offsetBits;
  }

  /// Returns false unless an allocation starts at `address`.
  bool release(uint64_t address) {
    if (!find(address, 1) || offsetOf(address) != 0)
      return false;
    used -= allocations[numberOf(address)].size();
    allocations[numberOf(address)] = std::vector<std::byte>();
    return true;
  }

  /// Null unless the bytes lie in one allocation.
  std::byte *find(uint64_t address, size_t bytes) {
    if (numberOf(address) >= allocations.size())
      return nullptr;
    std::vector<std::byte> &allocation = allocations[numberOf(address)];
    return offsetOf(address) + bytes <= allocation.size() ? allocation.data() + offsetOf(address) : nullptr;
  }

  size_t usedBytes() const { return used; }

private:
  static constexpr int offsetBits = 36;
  static constexpr uint64_t tag = uint64_t{1} << 62;
  static uint64_t numberOf(uint64_t address) { return (address ^ tag) >> offsetBits; }
  static uint64_t offsetOf(uint64_t address) { return address & ((uint64_t{1} << offsetBits) - 1); }

  std::vector<std::vector<std::byte>> allocations;
  size_t used = 0;
};

} // namespace cofactor::ptx
