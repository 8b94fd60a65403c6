// PTX that the driver has compiled for one GPU.
#pragma once

#include "runtime/device/Device.h"
#include "runtime/device/cuda/Gpu.h"

#ifdef COFACTOR_HAS_CUDA

#include <shared_mutex>
#include <unordered_map>

namespace cofactor::cuda {

class Module final : public DeviceModule {
public:
  struct Entry {
    CUfunction function = nullptr;
    int maxThreads = 0;
    /// The part of the kernel's shared memory that its PTX gives no size.
    int dynamicSharedBytes = 0;
  };

  Module(const Gpu &gpu, const char *ptx);
  Module(const Module &) = delete;
  ~Module() override;

  /// The GPU's context must be current.
  Entry find(const cof_kernel_t &kernel);

private:
  Entry prepare(const cof_kernel_t &kernel) const;

  const Gpu &gpu;
  CUmodule module = nullptr;
  std::shared_mutex mutex;
  /// By the address of the kernel's name.
  std::unordered_map<const char *, Entry> entries;
};

} // namespace cofactor::cuda

#endif
