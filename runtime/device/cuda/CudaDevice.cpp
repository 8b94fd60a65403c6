// The GPUs of this process.
#include "cofactor/error.h"
#include "runtime/device/Device.h"

#ifdef COFACTOR_HAS_CUDA

#include "runtime/device/cuda/Module.h"
#include "runtime/device/cuda/Queue.h"

#include <array>
#include <fmt/format.h>
#include <map>

namespace cofactor {
namespace cuda {
namespace {

Gpu openGpu(int ordinal) {
  const Driver &cuda = driver();
  int count = 0;
  cuda.check(cuda.countDevices(&count), "count the GPUs");
  if (ordinal < 0 || ordinal >= count)
    throw Error::plain(fmt::format("there is no GPU {}: the CUDA driver finds {}, numbered from 0; check "
                                   "`nvidia-smi` and CUDA_VISIBLE_DEVICES",
                                   ordinal, count),
                       ErrorKind::System);

  std::string action = fmt::format("open GPU {}", ordinal);
  CUdevice device = 0;
  cuda.check(cuda.getDevice(&device, ordinal), action);
  auto attribute = [&](CUdevice_attribute which) {
    int value = 0;
    cuda.check(cuda.getDeviceAttribute(&value, which, device), action);
    return value;
  };
  std::array<char, 256> name{};
  cuda.check(cuda.getDeviceName(name.data(), name.size() - 1, device), action);
  Gpu gpu{.name = name.data(),
          .architecture = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                          attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
          .maxBlocks = attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X),
          .maxSharedBytes = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)};
  if (gpu.architecture < 70)
    throw Error::plain(fmt::format("the {} is sm_{}, and sm_70 or later is needed; use another GPU, or the "
                                   "target `cpu`",
                                   gpu.name, gpu.architecture),
                       ErrorKind::System);
  cuda.check(cuda.retainPrimaryContext(&gpu.context, device), action);
  return gpu;
}

class CudaDevice final : public Device {
public:
  explicit CudaDevice(int ordinal) : gpu(openGpu(ordinal)) {}

  void *allocate(size_t bytes) override {
    CurrentContext current(gpu.context);
    CUdeviceptr address = 0;
    CUresult result = driver().allocate(&address, bytes);
    if (result == CUDA_ERROR_OUT_OF_MEMORY)
      return nullptr;
    driver().check(result, "allocate memory on the GPU");
    return reinterpret_cast<void *>(address);
  }

  void free(void *data) noexcept override {
    releaseWhenIdle(gpu.context, [&] { driver().free(addressOf(data)); });
  }

  bool isUsable() const noexcept override { return !isForked(); }

  std::string describe() override {
    CurrentContext current(gpu.context);
    size_t available = 0, total = 0;
    if (driver().getMemory(&available, &total) != CUDA_SUCCESS)
      return gpu.name;
    return fmt::format("{} ({:.1f} GB of {:.0f} GB free)", gpu.name, static_cast<double>(available) / 1e9,
                       static_cast<double>(total) / 1e9);
  }

  std::unique_ptr<DeviceModule> load(const cof_kernel_t &kernel) override {
    if (!kernel.ptx)
      throw Error::plain("the code has no PTX; compile it for the target `cuda`", ErrorKind::System);
    return std::make_unique<Module>(gpu, kernel.ptx);
  }

  std::unique_ptr<DeviceQueue> makeQueue() override { return streams.makeQueue(); }

private:
  Gpu gpu;
  StreamPool streams{gpu};
};

} // namespace
} // namespace cuda

Device &cudaDevice(int ordinal) {
  // This refuses a forked process, in which the lock may be held for ever.
  cuda::driver();
  // Never destroyed: a host's static tensors may outlive them.
  static auto &mutex = *new std::mutex;
  static auto &devices = *new std::map<int, cuda::CudaDevice>;
  std::scoped_lock lock(mutex);
  return devices.try_emplace(ordinal, ordinal).first->second;
}

} // namespace cofactor

#else

cofactor::Device &cofactor::cudaDevice(int) {
  throw Error::plain(
      "this build of Cofactor has no CUDA support; install the CUDA toolkit (12.1 or later) and "
      "build again with COFACTOR_CUDA=ON, or use the target `cpu`",
      ErrorKind::System);
}

#endif
