// The device of `cuda-sim`. Its queues do their work at once.
#include "cofactor/error.h"
#include "runtime/device/Device.h"
#include "runtime/device/sim/GridRunner.h"

#include <cstring>
#include <fmt/format.h>

namespace cofactor {
namespace {

void checkLimits(const cof_kernel_t &kernel, int64_t blocks, int64_t threads) {
  auto check = [&](int64_t value, int64_t least, int64_t most, std::string_view what) {
    if (value < least || value > most)
      throw Error::plain(fmt::format("cannot launch kernel `{}` with {} {}: CUDA allows {} to {}",
                                     kernel.name, value, what, least, most),
                         ErrorKind::System);
  };
  check(threads, 1, RaceDetector::maxThreads, "threads in a block");
  check(blocks, 1, INT32_MAX, "blocks");
  check(kernel.shared_bytes, 0, 48 << 10, "bytes of shared memory");
  check(kernel.argument_count * 8, 0, 32764, "bytes of arguments");
}

class SimulatedQueue : public DeviceQueue {
public:
  explicit SimulatedQueue(SimulatedMemory &memory) : memory(memory), runner(memory) {}

  void enter() override {}
  void leave() noexcept override {}
  void watch(const int32_t *flag) noexcept override { cancelled = flag; }

  void upload(void *target, const void *host, size_t bytes) override {
    std::memcpy(real("write", target, bytes), host, bytes);
  }
  void download(void *host, const void *source, size_t bytes) override {
    std::memcpy(host, real("read", source, bytes), bytes);
  }
  void copy(void *target, const void *source, size_t bytes) override {
    std::memmove(real("write", target, bytes), real("read", source, bytes), bytes);
  }
  void zero(void *target, size_t bytes) override { std::memset(real("write", target, bytes), 0, bytes); }

  void launch(DeviceModule &, const cof_kernel_t &kernel, int64_t blocks, int64_t threads,
              int64_t *arguments) override {
    checkLimits(kernel, blocks, threads);
    auto free = [&](void *address) { memory.free(address); };
    std::unique_ptr<void, decltype(free)> shared(
        kernel.shared_bytes > 0 ? memory.allocate(kernel.shared_bytes) : nullptr, free);
    if (kernel.shared_bytes > 0 && !shared)
      throw Error::plain("the device is full: " + memory.describe(), ErrorKind::OutOfMemory);
    runner.run({&kernel, blocks, threads, arguments, shared.get(), cancelled});
  }
  void wait() override {}

  DeviceLibrary *library() override { return nullptr; }

private:
  char *real(std::string_view access, const void *address, size_t bytes) {
    char *found = memory.find(address, bytes);
    if (!found)
      throw Error::plain("a copy on the simulated device failed: " + memory.explain(access, address, bytes),
                         ErrorKind::System);
    return found;
  }

  SimulatedMemory &memory;
  GridRunner runner;
  const int32_t *cancelled = nullptr;
};

class SimulatedDevice : public Device {
public:
  void *allocate(size_t bytes) override { return memory.allocate(bytes); }
  void free(void *data) noexcept override { memory.free(data); }
  bool wantsPooling() const noexcept override { return false; }
  std::string describe() override { return memory.describe(); }

  std::unique_ptr<DeviceModule> load(const cof_kernel_t &kernel) override {
    if (!kernel.simulate)
      throw Error::plain(fmt::format("kernel `{}` was not compiled for `cuda-sim`", kernel.name),
                         ErrorKind::System);
    return std::make_unique<DeviceModule>();
  }
  std::unique_ptr<DeviceQueue> makeQueue() override { return std::make_unique<SimulatedQueue>(memory); }

private:
  SimulatedMemory memory;
};

} // namespace

Device &simulatedDevice() {
  static auto *device = new SimulatedDevice;
  return *device;
}

} // namespace cofactor
