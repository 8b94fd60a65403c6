#include "runtime/device/DeviceMemory.h"

#include "cofactor/error.h"

#include <algorithm>
#include <bit>

namespace cofactor {
namespace {

constexpr size_t smallestBlock = 512, largestRequest = size_t{1} << 60;
/// Idle blocks may take this much more than twice the peak use.
constexpr size_t slackBytes = size_t{16} << 20;
/// Keeps the search for a fit short.
constexpr size_t maxIdleBlocks = 1024;

/// Eight sizes to a doubling, so that a block also serves requests that are a little larger.
size_t rounded(size_t bytes) {
  size_t step = std::max(std::bit_floor(bytes) / 8, smallestBlock);
  return (bytes + step - 1) / step * step;
}

} // namespace

DeviceBlock IdleBlocks::take(size_t bytes) {
  size_t tightest = rounded(bytes), limit = tightest + tightest / 2, best = blocks.size();
  size_t first = blocks.size() - std::min(blocks.size(), maxIdleBlocks);
  for (size_t i = blocks.size(); i-- > first && limit > tightest;)
    if (blocks[i].bytes >= bytes && blocks[i].bytes < limit) {
      best = i;
      limit = blocks[i].bytes;
    }
  return best < blocks.size() ? takeAt(best) : DeviceBlock{};
}

DeviceBlock IdleBlocks::takeOldest() { return takeAt(0); }

DeviceBlock IdleBlocks::takeAt(size_t index) {
  DeviceBlock block = blocks[index];
  blocks.erase(blocks.begin() + static_cast<ptrdiff_t>(index));
  total -= block.bytes;
  return block;
}

void IdleBlocks::add(DeviceBlock block) {
  blocks.push_back(block);
  total += block.bytes;
}

DeviceBlock DeviceMemory::take(size_t bytes) {
  if (bytes > largestRequest)
    return {};
  bytes = std::max<size_t>(bytes, 1);
  std::lock_guard lock(mutex);
  DeviceBlock block = idle.take(bytes);
  if (!block.data && device.wantsPooling()) {
    size_t size = rounded(bytes);
    shrinkTo(2 * std::max(peak, lent + size) + slackBytes - (lent + size));
    block = {device.allocate(size), size};
  }
  if (!block.data) {
    shrinkTo(0);
    block = {device.allocate(bytes), bytes};
  }
  if (!block.data)
    return {};
  peak = std::max(peak, lent += block.bytes);
  return block;
}

void DeviceMemory::keep(DeviceBlock block) noexcept {
  if (!device.isUsable())
    return;
  if (!device.wantsPooling())
    return free(block);
  std::lock_guard lock(mutex);
  lent -= block.bytes;
  idle.add(block);
}

void DeviceMemory::free(DeviceBlock block) noexcept {
  device.free(block.data);
  std::lock_guard lock(mutex);
  lent -= block.bytes;
}

std::shared_ptr<void> DeviceMemory::share(DeviceBlock block) {
  return {block.data, [this, block](void *) { keep(block); }};
}

size_t DeviceMemory::idleBytes() {
  std::lock_guard lock(mutex);
  return idle.bytes();
}

void DeviceMemory::releaseIdle() {
  if (!device.isUsable())
    return;
  std::lock_guard lock(mutex);
  shrinkTo(0);
  peak = lent;
}

void DeviceMemory::shrinkTo(size_t idleBytes) {
  while (idle.bytes() > idleBytes)
    device.free(idle.takeOldest().data);
}

DeviceBlock DevicePool::obtain(size_t bytes) {
  if (bytes > largestRequest)
    return {};
  if (DeviceBlock block = released.take(std::max<size_t>(bytes, 1)); block.data)
    return block;
  // Without this, a loop of ever larger sizes would hold every block that it had used.
  shrinkTo(2 * std::max(used.peak, used.now + bytes) + slackBytes - (used.now + bytes));
  if (DeviceBlock block = memory.take(bytes); block.data || released.bytes() == 0)
    return block;
  shrinkTo(0);
  return memory.take(bytes);
}

void *DevicePool::allocate(size_t bytes, Use use) {
  DeviceBlock block = obtain(bytes);
  if (!block.data)
    return nullptr;
  loans.push_back({block, use == Use::Workspace ? bytes : 0});
  workspace.add(loans.back().workspaceBytes);
  used.add(block.bytes);
  return block.data;
}

DeviceBlock DevicePool::endLoan(void *data) {
  // What was allocated last tends to be released first.
  auto found =
      std::find_if(loans.rbegin(), loans.rend(), [&](const Loan &loan) { return loan.block.data == data; });
  if (found == loans.rend())
    throw Error::plain("the code released device memory that it does not hold", ErrorKind::Internal);
  Loan loan = *found;
  loans.erase(std::next(found).base());
  workspace.now -= loan.workspaceBytes;
  used.now -= loan.block.bytes;
  return loan.block;
}

void DevicePool::release(void *data) {
  if (DeviceBlock block = endLoan(data); memory.device.wantsPooling())
    released.add(block);
  else
    memory.free(block);
}

std::shared_ptr<void> DevicePool::detach(void *data) { return memory.share(endLoan(data)); }

void DevicePool::reset() noexcept {
  while (released.bytes() > 0)
    memory.keep(released.takeOldest());
  for (const Loan &loan : loans)
    memory.keep(loan.block);
  loans.clear();
  workspace = used = {};
}

void DevicePool::releaseIdle() {
  shrinkTo(0);
  memory.releaseIdle();
}

void DevicePool::shrinkTo(size_t idleBytes) {
  while (released.bytes() > idleBytes)
    memory.free(released.takeOldest());
}

} // namespace cofactor
