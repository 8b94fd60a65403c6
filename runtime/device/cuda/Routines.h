// The routines for large matrices, by cuBLAS and cuSOLVER.
#pragma once

#include "runtime/device/Device.h"
#include "runtime/device/DeviceLibrary.h"
#include "runtime/device/cuda/Gpu.h"

#ifdef COFACTOR_HAS_CUDA

namespace cofactor::cuda {

/// `queue` works on `stream`. Loads nothing yet. Null if this build cannot use the libraries on this GPU.
std::unique_ptr<DeviceLibrary> makeRoutines(DeviceQueue &queue, const Gpu &gpu, Stream &stream);

} // namespace cofactor::cuda

#endif
