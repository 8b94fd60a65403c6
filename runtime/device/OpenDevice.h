// What the process keeps for each device that it has used: idle memory and idle queues.
#pragma once

#include "cofactor/error.h"
#include "cofactor/residence.h"
#include "runtime/device/DeviceMemory.h"

namespace cofactor {

/// A queue, with the memory pool and the record of faults that successive calls reuse.
struct Stream {
  explicit Stream(DeviceMemory &memory) : queue(memory.device.makeQueue()), pool(memory) {}

  std::unique_ptr<DeviceQueue> queue;
  DevicePool pool;
  /// A cof_faults_t, which is all zeros between calls. The first launch makes it.
  std::shared_ptr<void> faults;
  uint64_t launchCount = 0;
};

/// Any thread may use it at any time.
class OpenDevice {
public:
  OpenDevice(Device &device, Residence residence) : residence(residence), memory(device) {}
  /// Lives until the process ends. Throws DeviceError if the process cannot use that device.
  static OpenDevice &at(Residence residence);

  /// Memory that no queue owns. Throws full().
  std::shared_ptr<void> allocate(DType dtype, std::span<const int64_t> shape);
  /// Says why a tensor of this type could not be allocated.
  DeviceFull full(DType dtype, std::span<const int64_t> shape) const;

  const Residence residence;
  DeviceMemory memory;

private:
  friend class StreamLease;
  std::mutex mutex;
  std::vector<std::unique_ptr<Stream>> idle;
};

/// A stream that is this thread's alone for a scope, at whose end its work has run and its pool is reset.
class StreamLease {
public:
  explicit StreamLease(OpenDevice &device);
  StreamLease(const StreamLease &) = delete;
  ~StreamLease();

  Stream *operator->() const { return stream.get(); }
  /// Call this if the stream's state is unknown after a failure. It is then destroyed, and not reused.
  void discard() { isDiscarded = true; }

private:
  OpenDevice &device;
  std::unique_ptr<Stream> stream;
  bool isDiscarded = false;
};

} // namespace cofactor
