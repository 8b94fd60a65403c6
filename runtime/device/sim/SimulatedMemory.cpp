#include "runtime/device/sim/SimulatedMemory.h"

#include "cofactor/error.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <fmt/format.h>
#include <unistd.h>

namespace cofactor {
namespace {

constexpr uint64_t tag = 0x4040'0000'0000'0000, tagMask = 0xC0C0'0000'0000'0000;
constexpr uint64_t generationShift = 56, generationCount = 64;
/// A freed slot waits behind this many others before it is used again, and then has a new generation. So a
/// dangling address stays invalid for this many frees times the number of generations.
constexpr size_t restingSlots = 4096;

} // namespace

// calloc leaves the pages of unused slots untouched.
SimulatedMemory::SimulatedMemory() : slots(static_cast<Slot *>(std::calloc(slotCount, sizeof(Slot)))) {
  if (!slots)
    throw Error::plain("out of memory for the simulated device", ErrorKind::OutOfMemory);
  // Poisoning touches every page, so a request that the machine cannot back must be refused.
  auto physical = static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * static_cast<size_t>(sysconf(_SC_PAGESIZE));
  capacity = std::min(physical / 2, size_t{1} << (offsetBits - 1));
}

uint64_t SimulatedMemory::startOf(uint64_t slot, uint64_t generation) {
  return tag | (generation % generationCount) << generationShift | slot << offsetBits |
         uint64_t{1} << (offsetBits - 1);
}

void *SimulatedMemory::allocate(size_t bytes) {
  std::unique_lock lock(mutex);
  if (bytes > capacity - used || (freeSlots.empty() && slotsUsed == slotCount))
    return nullptr;
  auto *real = static_cast<char *>(std::malloc(bytes));
  if (!real)
    return nullptr;
  uint64_t index = slotsUsed;
  if (freeSlots.size() > restingSlots || slotsUsed == slotCount) {
    index = freeSlots.front();
    freeSlots.pop_front();
  } else {
    ++slotsUsed;
  }
  Slot &slot = slots[index];
  slot = {startOf(index, slot.generation), bytes, real, slot.generation + 1};
  used += bytes;
  lock.unlock();
  std::memset(real, poison, bytes);
  return reinterpret_cast<void *>(slot.start);
}

void SimulatedMemory::free(void *address) {
  std::lock_guard lock(mutex);
  Slot &slot = slots[slotOf(address)];
  std::free(slot.real);
  used -= slot.bytes;
  slot.bytes = 0;
  slot.real = nullptr;
  freeSlots.push_back(slotOf(address));
}

std::string SimulatedMemory::describe() {
  std::lock_guard lock(mutex);
  return fmt::format("the simulated device ({:.3g} GB of {:.3g} GB free)",
                     static_cast<double>(capacity - used) / 1e9, static_cast<double>(capacity) / 1e9);
}

std::string SimulatedMemory::explain(std::string_view access, const void *address, uint64_t bytes) {
  std::lock_guard lock(mutex);
  auto bits = reinterpret_cast<uint64_t>(address);
  const Slot &slot = slots[slotOf(address)];
  if ((bits & tagMask) != tag || slot.generation == 0)
    return fmt::format("invalid address: {} of {} bytes at {}, which is not device memory", access, bytes,
                       address);
  if (!slot.real || bits >> offsetBits != slot.start >> offsetBits)
    return fmt::format("use after free: {} of {} bytes at {}", access, bytes, address);
  return fmt::format("out of bounds: {} of {} bytes at offset {} of an allocation of {} bytes", access, bytes,
                     static_cast<int64_t>(bits - slot.start), slot.bytes);
}

} // namespace cofactor
