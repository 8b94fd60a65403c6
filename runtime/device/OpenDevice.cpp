#include "runtime/device/OpenDevice.h"

#include "cofactor/tensor.h"

#include <deque>
#include <fmt/format.h>

namespace cofactor {
namespace {

struct Registry {
  std::mutex mutex;
  std::deque<OpenDevice> devices;
};

Registry &registry() {
  // Never destroyed, since a host's static tensors may outlive ours, and the driver may be gone by then.
  static auto *registry = new Registry;
  return *registry;
}

Device &deviceAt(Residence residence) try {
  if (residence.target == Target::Cuda)
    return cudaDevice(residence.ordinal);
  if (residence != Residence::simulated())
    throw Error::plain(fmt::format("there is no device {}", residence.str()));
  return simulatedDevice();
} catch (const Error &error) {
  throw DeviceError(error.reason());
}

} // namespace

std::string Residence::str() const {
  return isHost() ? "cpu" : fmt::format("{}:{}", target == Target::Cuda ? "cuda" : "cuda-sim", ordinal);
}

void releaseIdleDeviceMemory() {
  // Releasing waits for the device, which must not keep the registry locked.
  std::vector<DeviceMemory *> memories;
  std::unique_lock lock(registry().mutex);
  for (OpenDevice &device : registry().devices)
    memories.push_back(&device.memory);
  lock.unlock();
  for (DeviceMemory *memory : memories)
    memory->releaseIdle();
}

OpenDevice &OpenDevice::at(Residence residence) {
  // This comes before any lock, since it refuses a forked process, where a lock may be held for ever.
  Device &wanted = deviceAt(residence);
  std::lock_guard lock(registry().mutex);
  for (OpenDevice &device : registry().devices)
    if (device.residence == residence)
      return device;
  return registry().devices.emplace_back(wanted, residence);
}

std::shared_ptr<void> OpenDevice::allocate(DType dtype, std::span<const int64_t> shape) {
  std::optional<size_t> bytes = checkedByteCount(dtype, shape);
  DeviceBlock block = bytes ? memory.take(*bytes) : DeviceBlock{};
  if (!block.data)
    throw full(dtype, shape);
  return memory.share(block);
}

DeviceFull OpenDevice::full(DType dtype, std::span<const int64_t> shape) const {
  std::string words = allocationFailureText(dtype, shape);
  if (checkedByteCount(dtype, shape))
    words += "; the device is full: " + memory.device.describe();
  return DeviceFull(words);
}

StreamLease::StreamLease(OpenDevice &device) : device(device) {
  if (std::lock_guard lock(device.mutex); !device.idle.empty()) {
    stream = std::move(device.idle.back());
    device.idle.pop_back();
  }
  if (!stream)
    stream = retryIfFull(device.memory, [&] { return std::make_unique<Stream>(device.memory); });
  stream->queue->enter();
}

StreamLease::~StreamLease() {
  try {
    stream->queue->wait();
  } catch (const std::exception &) {
    discard();
  }
  stream->queue->watch(nullptr);
  stream->queue->leave();
  stream->pool.reset();
  if (isDiscarded)
    return;
  std::lock_guard lock(device.mutex);
  device.idle.push_back(std::move(stream));
}

} // namespace cofactor
