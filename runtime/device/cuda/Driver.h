// The CUDA driver, which is opened at run time, and its failures in words.
#pragma once

#ifdef COFACTOR_HAS_CUDA

#include "runtime/device/cuda/SymbolTable.h"

#include <cuda.h>
#include <string>
#include <string_view>

namespace cofactor::cuda {

struct Driver : SymbolTable {
  using SymbolTable::SymbolTable;

  COF_CUDA_SYMBOL(init, cuInit);
  COF_CUDA_SYMBOL(getVersion, cuDriverGetVersion);
  COF_CUDA_SYMBOL(getErrorName, cuGetErrorName);
  COF_CUDA_SYMBOL(getErrorString, cuGetErrorString);
  COF_CUDA_SYMBOL(countDevices, cuDeviceGetCount);
  COF_CUDA_SYMBOL(getDevice, cuDeviceGet);
  COF_CUDA_SYMBOL(getDeviceName, cuDeviceGetName);
  COF_CUDA_SYMBOL(getDeviceAttribute, cuDeviceGetAttribute);
  COF_CUDA_SYMBOL(retainPrimaryContext, cuDevicePrimaryCtxRetain);
  COF_CUDA_SYMBOL(pushContext, cuCtxPushCurrent);
  COF_CUDA_SYMBOL(popContext, cuCtxPopCurrent);
  COF_CUDA_SYMBOL(waitForContext, cuCtxSynchronize);
  COF_CUDA_SYMBOL(allocate, cuMemAlloc);
  COF_CUDA_SYMBOL(free, cuMemFree);
  COF_CUDA_SYMBOL(getMemory, cuMemGetInfo);
  COF_CUDA_SYMBOL(upload, cuMemcpyHtoDAsync);
  COF_CUDA_SYMBOL(download, cuMemcpyDtoHAsync);
  COF_CUDA_SYMBOL(copy, cuMemcpyDtoDAsync);
  COF_CUDA_SYMBOL(fill, cuMemsetD8Async);
  COF_CUDA_SYMBOL(createStream, cuStreamCreate);
  COF_CUDA_SYMBOL(waitForStream, cuStreamSynchronize);
  COF_CUDA_SYMBOL(loadModule, cuModuleLoadDataEx);
  COF_CUDA_SYMBOL(unloadModule, cuModuleUnload);
  COF_CUDA_SYMBOL(getFunction, cuModuleGetFunction);
  COF_CUDA_SYMBOL(getFunctionAttribute, cuFuncGetAttribute);
  COF_CUDA_SYMBOL(setFunctionAttribute, cuFuncSetAttribute);
  COF_CUDA_SYMBOL(launch, cuLaunchKernel);

  /// Such as `12.4`.
  std::string version() const;
  /// Such as `invalid argument (CUDA_ERROR_INVALID_VALUE)`.
  std::string describe(CUresult result) const;
  /// Throws Error, or DeviceFull, unless `result` is success. `action` follows "cannot".
  void check(CUresult result, std::string_view action) const;
};

/// Loaded and initialized. Throws if it cannot be, or if this process is a fork of the one that did it.
const Driver &driver();
/// Whether the driver was initialized before a fork that made this process. Nothing may then call it.
bool isForked();

/// Makes a context current, and then restores the thread's own.
class CurrentContext {
public:
  explicit CurrentContext(CUcontext context) { push(context); }
  CurrentContext(const CurrentContext &) = delete;
  ~CurrentContext() { pop(); }

  static void push(CUcontext context);
  static void pop() noexcept;
};

/// Calls `release` in `context` once all its work has run. It does not where nothing is left to release: in a
/// forked process, or once the driver has shut down at exit.
template <typename Release>
void releaseWhenIdle(CUcontext context, Release release) noexcept {
  if (isForked() || driver().pushContext(context) != CUDA_SUCCESS)
    return;
  driver().waitForContext();
  release();
  CurrentContext::pop();
}

inline CUdeviceptr addressOf(const void *data) { return reinterpret_cast<CUdeviceptr>(data); }

} // namespace cofactor::cuda

#endif
