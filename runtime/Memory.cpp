#include "runtime/Memory.h"

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <sys/mman.h>
#include <vector>

namespace cofactor {
namespace {

constexpr size_t hugePageBytes = size_t{2} << 20;
/// Below this, malloc reuses memory by itself.
constexpr size_t minRecycledBytes = size_t{64} << 10;
constexpr size_t maxKeptBytes = size_t{128} << 20;
constexpr size_t maxKeptBuffers = 32;

struct Buffer {
  void *data;
  size_t bytes;
};

/// No thread ever waits for the lock: one that finds it held does without the cache. In a forked child the
/// lock may stay held for ever.
class RecycledBuffers {
public:
  RecycledBuffers() { buffers.reserve(maxKeptBuffers); }

  Buffer take(size_t bytes) {
    if (std::unique_lock lock(mutex, std::try_to_lock); lock)
      for (size_t i = buffers.size(); i-- > 0;)
        if (Buffer buffer = buffers[i]; buffer.bytes >= bytes && buffer.bytes <= bytes + bytes / 4) {
          forget(i);
          return buffer;
        }
    return {allocateAligned(bytes), bytes};
  }

  void keep(Buffer buffer) {
    std::unique_lock lock(mutex, std::try_to_lock);
    if (!lock || buffer.bytes > maxKeptBytes) {
      std::free(buffer.data);
      return;
    }
    while (buffers.size() == maxKeptBuffers || keptBytes + buffer.bytes > maxKeptBytes) {
      std::free(buffers[0].data);
      forget(0);
    }
    buffers.push_back(buffer);
    keptBytes += buffer.bytes;
  }

private:
  void forget(size_t index) {
    keptBytes -= buffers[index].bytes;
    buffers.erase(buffers.begin() + static_cast<ptrdiff_t>(index));
  }

  std::mutex mutex;
  /// The oldest first.
  std::vector<Buffer> buffers;
  size_t keptBytes = 0;
};

} // namespace

void *allocateAligned(size_t bytes) {
  bool isLarge = bytes >= hugePageBytes;
  void *data = nullptr;
  if (posix_memalign(&data, isLarge ? hugePageBytes : memoryAlignment, std::max<size_t>(bytes, 1)) != 0)
    return nullptr;
  if (isLarge)
    madvise(data, bytes / hugePageBytes * hugePageBytes, MADV_HUGEPAGE);
  return data;
}

std::shared_ptr<void> allocateShared(size_t bytes) {
  if (bytes < minRecycledBytes)
    return {allocateAligned(bytes), [](void *data) { std::free(data); }};
  // Never destroyed, since a host's static tensors may outlive ours.
  static auto *recycled = new RecycledBuffers;
  Buffer buffer = recycled->take(bytes);
  if (!buffer.data)
    return nullptr;
  return {buffer.data, [buffer](void *) { recycled->keep(buffer); }};
}

} // namespace cofactor
