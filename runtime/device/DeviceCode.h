// The kernels and constants of one function, on each device that has run it.
#pragma once

#include "runtime/device/OpenDevice.h"

#include <map>

namespace cofactor {

/// Each thing is made when a call first needs it. Many threads may use it at once.
class DeviceCode {
public:
  DeviceModule &moduleOf(OpenDevice &device, const cof_kernel_t &kernel);
  /// The copy is complete, so any queue may read it.
  const void *constant(OpenDevice &device, DeviceQueue &queue, const void *host, int64_t bytes);

private:
  struct Loaded {
    std::unique_ptr<DeviceModule> module;
    /// The size is part of the key, since an empty constant may have the address of the next one.
    std::map<std::pair<const void *, int64_t>, std::shared_ptr<void>> constants;
  };

  std::mutex mutex;
  std::map<const OpenDevice *, Loaded> loaded;
};

} // namespace cofactor
