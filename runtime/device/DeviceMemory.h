// Device memory that is kept for reuse, since asking the device for it is slow and stalls every queue.
#pragma once

#include "runtime/device/Device.h"

#include <mutex>
#include <vector>

namespace cofactor {

struct DeviceBlock {
  void *data = nullptr;
  size_t bytes = 0;
};

/// Blocks that wait for a request of about their size.
class IdleBlocks {
public:
  /// Returns the smallest block that holds `bytes` and is less than 1.5 times as large, or a null block.
  DeviceBlock take(size_t bytes);
  /// There must be one.
  DeviceBlock takeOldest();
  void add(DeviceBlock block);
  size_t bytes() const { return total; }

private:
  DeviceBlock takeAt(size_t index);

  /// The oldest first.
  std::vector<DeviceBlock> blocks;
  size_t total = 0;
};

/// The blocks of one device that no queued work uses. It holds at most about twice the peak of what it has
/// lent. Any thread may use it at any time.
class DeviceMemory {
public:
  explicit DeviceMemory(Device &device) : device(device) {}
  ~DeviceMemory() { releaseIdle(); }

  /// A null block if the device is full, even after the idle blocks have gone back to it.
  DeviceBlock take(size_t bytes);
  /// Keeps a block for later requests. All work that uses it must have run.
  void keep(DeviceBlock block) noexcept;
  /// Returns a block to the device. Queued work may still be using it.
  void free(DeviceBlock block) noexcept;
  /// Returns a pointer whose last owner passes the block to keep().
  std::shared_ptr<void> share(DeviceBlock block);
  void releaseIdle();
  size_t idleBytes();

  Device &device;

private:
  void shrinkTo(size_t idleBytes);

  std::mutex mutex;
  IdleBlocks idle;
  size_t lent = 0, peak = 0;
};

/// The memory of one queue. Its work runs in order, so a released block can serve the next request at once.
class DevicePool {
public:
  /// Only workspace counts towards the peak.
  enum class Use : uint8_t { Workspace, InputOrResult };

  explicit DevicePool(DeviceMemory &memory) : memory(memory) {}
  DevicePool(const DevicePool &) = delete;
  ~DevicePool() { reset(); }

  /// Null only if the device is full.
  void *allocate(size_t bytes, Use use);
  void release(void *data);
  /// Makes a block outlive reset().
  std::shared_ptr<void> detach(void *data);
  /// Once the queue's work has run, hands every block on to other queues, and starts a new peak.
  void reset() noexcept;
  /// Both cover this queue's released blocks and the device's idle ones.
  void releaseIdle();
  size_t idleBytes() const { return released.bytes() + memory.idleBytes(); }

  size_t peakWorkspaceBytes() const { return workspace.peak; }

private:
  struct Loan {
    DeviceBlock block;
    size_t workspaceBytes;
  };
  struct Gauge {
    size_t now = 0, peak = 0;
    void add(size_t bytes) { peak = std::max(peak, now += bytes); }
  };

  DeviceBlock obtain(size_t bytes);
  DeviceBlock endLoan(void *data);
  void shrinkTo(size_t idleBytes);

  DeviceMemory &memory;
  IdleBlocks released;
  std::vector<Loan> loans;
  Gauge workspace, used;
};

/// Runs `request`, and if the device is full runs it again after `memory` has given back its idle blocks. The
/// driver and the libraries need memory of their own for streams, modules, launches and routines.
template <typename Memory, typename Request>
auto retryIfFull(Memory &memory, const Request &request) {
  try {
    return request();
  } catch (const DeviceFull &) {
    memory.releaseIdle();
  }
  return request();
}

} // namespace cofactor
