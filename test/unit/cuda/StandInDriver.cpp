// The stand-in's driver. It is defined through cuda.h, so it has the versioned symbols and no others.
#include "test/unit/cuda/StandIn.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cuda.h>
#include <mutex>

using namespace cofactor;

namespace {

constexpr uintptr_t deviceBit = uintptr_t(1) << 62;
constexpr size_t capacity = 2'000'000'000;

struct State : StandIn {
  std::mutex mutex;
  bool isInitialized = false;
  std::map<uintptr_t, size_t> allocations;
};

/// Never destroyed, since tests call the driver at exit.
State &state() {
  static State &only = *new State;
  return only;
}

constexpr int mostContexts = 8;
thread_local CUcontext contexts[mostContexts];
thread_local int contextCount = 0;

CUcontext primaryContext(CUdevice device) { return reinterpret_cast<CUcontext>(uintptr_t(0x100) + device); }
void *hostOf(CUdeviceptr address, size_t bytes) {
  return hostAddress(reinterpret_cast<void *>(address), bytes);
}

template <typename Work>
CUresult call(const char *symbol, Work work, bool needsContext = true) {
  auto result = static_cast<CUresult>(beginCall(symbol, needsContext));
  if (result == CUDA_SUCCESS)
    work();
  return result;
}

template <typename Work>
CUresult callAnywhere(const char *symbol, Work work) {
  return call(symbol, work, false);
}

template <typename Work>
CUresult callOn(CUstream stream, const char *symbol, Work work) {
  return stream ? call(symbol, work) : CUDA_ERROR_INVALID_HANDLE;
}

} // namespace

StandIn *standIn() { return &state(); }

int cofactor::beginCall(const char *symbol, bool needsContext) {
  std::scoped_lock lock(state().mutex);
  if (state().records)
    state().calls += (state().calls.empty() ? "" : " ") + std::string(symbol);
  if (auto failure = state().failures.find(symbol); failure != state().failures.end())
    return failure->second;
  CUcontext current = contextCount ? contexts[contextCount - 1] : nullptr;
  bool isPrimary = current == primaryContext(0) || current == primaryContext(1);
  return needsContext && !isPrimary ? CUDA_ERROR_INVALID_CONTEXT : CUDA_SUCCESS;
}

void *cofactor::hostAddress(const void *device, size_t bytes) {
  std::scoped_lock lock(state().mutex);
  auto address = reinterpret_cast<uintptr_t>(device);
  if (auto after = state().allocations.upper_bound(address); after != state().allocations.begin())
    if (auto [start, size] = *--after; address + bytes <= start + size)
      return reinterpret_cast<void *>(address ^ deviceBit);
  std::fprintf(stderr, "the %zu bytes at %p are not device memory\n", bytes, device);
  std::abort();
}

CUresult cuInit(unsigned) {
  return callAnywhere(__func__, [] { state().isInitialized = true; });
}

CUresult cuDriverGetVersion(int *version) {
  return callAnywhere(__func__, [&] { *version = state().version; });
}

CUresult cuGetErrorName(CUresult result, const char **name) {
  static thread_local char text[32];
  std::snprintf(text, sizeof text, "ERROR_%d", result);
  *name = text;
  return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult, const char **words) {
  *words = "the driver's words";
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
  if (!state().isInitialized)
    return CUDA_ERROR_NOT_INITIALIZED;
  return callAnywhere(__func__, [&] { *count = state().deviceCount; });
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  return callAnywhere(__func__, [&] { *device = ordinal; });
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
  return callAnywhere(__func__, [&] { std::snprintf(name, size, "Stand-in %d", device); });
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice) {
  *value =
      std::map<CUdevice_attribute, int>{
          {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, state().architecture / 10},
          {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, state().architecture % 10},
          {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, INT32_MAX},
          {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 100'000},
      }
          .at(attribute);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  return callAnywhere(__func__, [&] { *context = primaryContext(device); });
}

CUresult cuCtxPushCurrent(CUcontext context) {
  if (contextCount == mostContexts)
    return CUDA_ERROR_OUT_OF_MEMORY;
  return callAnywhere(__func__, [&] { contexts[contextCount++] = context; });
}

CUresult cuCtxPopCurrent(CUcontext *context) {
  if (contextCount == 0)
    return CUDA_ERROR_INVALID_CONTEXT;
  return callAnywhere(__func__, [&] { *context = contexts[--contextCount]; });
}

CUresult cuCtxGetCurrent(CUcontext *context) {
  *context = contextCount ? contexts[contextCount - 1] : nullptr;
  return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize() {
  return call(__func__, [] {});
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
  if (bytes == 0 || bytes > capacity)
    return bytes ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_INVALID_VALUE;
  return call(__func__, [&] {
    void *data = std::aligned_alloc(256, (bytes + 255) / 256 * 256);
    // Floats start as NaN.
    std::memset(data, 0xFF, bytes);
    *address = reinterpret_cast<uintptr_t>(data) | deviceBit;
    std::scoped_lock lock(state().mutex);
    state().allocations[*address] = bytes;
  });
}

CUresult cuMemFree(CUdeviceptr address) {
  return call(__func__, [&] {
    void *data = hostOf(address, 1);
    std::scoped_lock lock(state().mutex);
    state().allocations.erase(address);
    std::free(data);
  });
}

CUresult cuMemGetInfo(size_t *available, size_t *total) {
  return call(__func__, [&] {
    *available = capacity * 3 / 4;
    *total = capacity;
  });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr target, const void *host, size_t bytes, CUstream stream) {
  return callOn(stream, __func__, [&] { std::memcpy(hostOf(target, bytes), host, bytes); });
}

CUresult cuMemcpyDtoHAsync(void *host, CUdeviceptr source, size_t bytes, CUstream stream) {
  return callOn(stream, __func__, [&] { std::memcpy(host, hostOf(source, bytes), bytes); });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr target, CUdeviceptr source, size_t bytes, CUstream stream) {
  return callOn(stream, __func__, [&] { std::memcpy(hostOf(target, bytes), hostOf(source, bytes), bytes); });
}

CUresult cuMemsetD8Async(CUdeviceptr target, unsigned char value, size_t bytes, CUstream stream) {
  return callOn(stream, __func__, [&] { std::memset(hostOf(target, bytes), value, bytes); });
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
  if (flags != CU_STREAM_DEFAULT)
    return CUDA_ERROR_INVALID_VALUE;
  return call(__func__, [&] { *stream = reinterpret_cast<CUstream>(&state()); });
}

CUresult cuStreamSynchronize(CUstream stream) {
  return callOn(stream, __func__, [] {});
}

/// A module is its text.
CUresult cuModuleLoadDataEx(CUmodule *module, const void *ptx, unsigned count, CUjit_option *options,
                            void **values) {
  CUresult result = call(__func__, [&] { *module = static_cast<CUmodule>(const_cast<void *>(ptx)); });
  std::map<CUjit_option, void *> given;
  for (unsigned i = 0; i < count; ++i)
    given[options[i]] = values[i];
  if (result == CUDA_ERROR_INVALID_PTX)
    std::snprintf(static_cast<char *>(given[CU_JIT_ERROR_LOG_BUFFER]),
                  reinterpret_cast<uintptr_t>(given[CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]),
                  "line 3: a mistake\n");
  return result;
}

CUresult cuModuleUnload(CUmodule) {
  return call(__func__, [] {});
}

/// A function is its name.
CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  if (!std::strstr(reinterpret_cast<const char *>(module), name))
    return CUDA_ERROR_NOT_FOUND;
  return call(__func__, [&] { *function = reinterpret_cast<CUfunction>(const_cast<char *>(name)); });
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction) {
  *value =
      std::map<CUfunction_attribute, int>{{CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 512},
                                          {CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, state().staticSharedBytes}}
          .at(attribute);
  return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction, CUfunction_attribute, int) {
  return call(__func__, [] {});
}

CUresult cuLaunchKernel(CUfunction function, unsigned gridX, unsigned gridY, unsigned gridZ, unsigned blockX,
                        unsigned blockY, unsigned blockZ, unsigned sharedBytes, CUstream stream,
                        void **parameters, void **extra) {
  if (gridY * gridZ * blockY * blockZ != 1 || extra)
    return CUDA_ERROR_INVALID_VALUE;
  return callOn(stream, __func__, [&] {
    std::scoped_lock lock(state().mutex);
    if (state().records)
      state().launch = {reinterpret_cast<const char *>(function), gridX, blockX, sharedBytes,
                        std::vector<void *>(parameters, parameters + 3)};
  });
}
