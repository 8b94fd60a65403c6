#include "runtime/device/DeviceCode.h"

#include <array>

namespace cofactor {

DeviceModule &DeviceCode::moduleOf(OpenDevice &device, const cof_kernel_t &kernel) {
  std::lock_guard lock(mutex);
  std::unique_ptr<DeviceModule> &module = loaded[&device].module;
  if (!module)
    module = device.memory.device.load(kernel);
  return *module;
}

const void *DeviceCode::constant(OpenDevice &device, DeviceQueue &queue, const void *host, int64_t bytes) {
  std::lock_guard lock(mutex);
  std::shared_ptr<void> &known = loaded[&device].constants[{host, bytes}];
  if (!known) {
    std::shared_ptr<void> copy = device.allocate(DType::U8, std::array{bytes});
    if (bytes > 0) {
      queue.upload(copy.get(), host, bytes);
      queue.wait();
    }
    known = std::move(copy);
  }
  return known.get();
}

} // namespace cofactor
