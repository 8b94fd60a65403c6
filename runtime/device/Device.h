// What the runtime needs of a device. CUDA and its simulator each provide it. Every failure throws Error.
#pragma once

#include "cofactor/abi.h"
#include "cofactor/dtype.h"
#include "cofactor/error.h"

#include <memory>

namespace cofactor {

class DeviceLibrary;

/// A request failed for lack of device memory. It changed nothing, so it may be made again.
class DeviceFull : public Error {
public:
  explicit DeviceFull(std::string_view words) : Error(plain(words, ErrorKind::OutOfMemory)) {}
};

/// The kernels of one function, loaded on one device. Many threads may use it at once.
class DeviceModule {
public:
  virtual ~DeviceModule() = default;
};

/// Work that runs in order. One thread uses it at a time, between enter() and leave().
class DeviceQueue {
public:
  virtual ~DeviceQueue() = default;

  /// Makes the device this thread's current one. leave() restores what the host had.
  virtual void enter() = 0;
  virtual void leave() noexcept = 0;
  /// A queue that can break off a kernel does so, and throws Cancelled, once `*cancelled` is nonzero. It may
  /// be null.
  virtual void watch(const int32_t * /*cancelled*/) noexcept {}

  /// `host` may change as soon as this returns.
  virtual void upload(void *target, const void *host, size_t bytes) = 0;
  /// Waits for all that was queued.
  virtual void download(void *host, const void *source, size_t bytes) = 0;
  virtual void copy(void *target, const void *source, size_t bytes) = 0;
  virtual void zero(void *target, size_t bytes) = 0;
  /// `blocks` is at least 1.
  virtual void launch(DeviceModule &module, const cof_kernel_t &kernel, int64_t blocks, int64_t threads,
                      int64_t *arguments) = 0;
  virtual void wait() = 0;

  /// The vendor's routines, which work on this queue, or null if there are none.
  virtual DeviceLibrary *library() = 0;
};

/// Lives until the process ends. Any thread may call it at any time.
class Device {
public:
  virtual ~Device() = default;

  /// Aligned to 256 bytes. Null if the device is full. `bytes` is at least 1.
  virtual void *allocate(size_t bytes) = 0;
  /// Work that was queued earlier, on any queue, may still use the memory.
  virtual void free(void *data) noexcept = 0;
  /// False for a device that checks each access against the exact size and lifetime of its allocation.
  virtual bool wantsPooling() const noexcept { return true; }
  /// False in a process that was forked after the device was opened. There the threads that held its locks
  /// are gone, and its memory is the parent's.
  virtual bool isUsable() const noexcept { return true; }
  /// For a message, such as `NVIDIA H100 (1.2 GB of 85 GB free)`.
  virtual std::string describe() = 0;

  /// The module that `kernel` is part of.
  virtual std::unique_ptr<DeviceModule> load(const cof_kernel_t &kernel) = 0;
  virtual std::unique_ptr<DeviceQueue> makeQueue() = 0;
};

/// `ordinal` is CUDA's number for the device. Says clearly why there is no such device.
Device &cudaDevice(int ordinal);
Device &simulatedDevice();

} // namespace cofactor
