// The stand-in's driver. It is defined through cuda.h, so it has the versioned symbols and no others.
#include "test/gpu/ptx/Machine.h"
#include "test/gpu/stand-in/StandIn.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cuda.h>
#include <list>
#include <mutex>

using namespace cofactor;

namespace {

struct State : StandIn {
  size_t freeBytes() const { return capacity - std::min(capacity, memory.usedBytes()); }

  /// Held for the whole of each call.
  std::recursive_mutex mutex;
  bool isInitialized = false;
  /// As on a GPU, a kernel's fault is reported by the calls that follow its launch, and by all of them.
  bool hasKernelFailed = false;
  ptx::Memory memory;
  std::list<ptx::Module> modules;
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
  std::scoped_lock lock(state().mutex);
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
  if (auto need = state().needs.find(symbol);
      need != state().needs.end() && state().freeBytes() < need->second.first)
    return need->second.second;
  if (needsContext && state().hasKernelFailed)
    return CUDA_ERROR_LAUNCH_FAILED;
  CUcontext current = contextCount ? contexts[contextCount - 1] : nullptr;
  bool isPrimary = current == primaryContext(0) || current == primaryContext(1);
  return needsContext && !isPrimary ? CUDA_ERROR_INVALID_CONTEXT : CUDA_SUCCESS;
}

void *cofactor::hostAddress(const void *device, size_t bytes) {
  std::scoped_lock lock(state().mutex);
  if (void *found = state().memory.find(reinterpret_cast<uintptr_t>(device), bytes))
    return found;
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
  std::scoped_lock lock(state().mutex);
  if (bytes == 0 || bytes > state().freeBytes())
    return bytes ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_INVALID_VALUE;
  return call(__func__, [&] { *address = state().memory.allocate(bytes); });
}

CUresult cuMemFree(CUdeviceptr address) {
  return call(__func__, [&] {
    if (!state().memory.release(address)) {
      std::fprintf(stderr, "no allocation starts at %#llx\n", address);
      std::abort();
    }
  });
}

CUresult cuMemGetInfo(size_t *available, size_t *total) {
  return call(__func__, [&] {
    *available = state().freeBytes();
    *total = state().capacity;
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

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count, CUjit_option *options,
                            void **values) {
  // That of CUDA 13.0.
  constexpr std::string_view newestVersion = ".version 9.0";
  std::string_view text = static_cast<const char *>(image);
  if (size_t start = text.find(".version");
      start != text.npos && text.substr(start, newestVersion.size()) > newestVersion)
    return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
  try {
    return call(__func__, [&] {
      *module = reinterpret_cast<CUmodule>(&state().modules.emplace_back(std::string(text), state().memory));
    });
  } catch (const ptx::Fault &fault) {
    std::map<CUjit_option, void *> given;
    for (unsigned i = 0; i < count; ++i)
      given[options[i]] = values[i];
    std::snprintf(static_cast<char *>(given[CU_JIT_ERROR_LOG_BUFFER]),
                  reinterpret_cast<uintptr_t>(given[CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]), "%s\n",
                  fault.what());
    return CUDA_ERROR_INVALID_PTX;
  }
}

CUresult cuModuleUnload(CUmodule module) {
  return call(__func__, [&] {
    state().modules.remove_if([&](ptx::Module &each) { return reinterpret_cast<CUmodule>(&each) == module; });
  });
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  auto &functions = reinterpret_cast<ptx::Module *>(module)->functions;
  auto found = functions.find(name);
  if (found == functions.end())
    return CUDA_ERROR_NOT_FOUND;
  return call(__func__, [&] { *function = reinterpret_cast<CUfunction>(&found->second); });
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function) {
  const auto &kernel = *reinterpret_cast<ptx::Function *>(function);
  *value = std::map<CUfunction_attribute, int>{{CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, kernel.maxThreads},
                                               {CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, kernel.sharedBytes}}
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
  const auto &kernel = *reinterpret_cast<ptx::Function *>(function);
  return callOn(stream, __func__, [&] {
    if (state().records)
      state().launch = {std::string(kernel.name), gridX, blockX, sharedBytes,
                        std::vector<void *>(parameters, parameters + kernel.parameters.size())};
    try {
      if (state().runsKernels)
        ptx::run({kernel, gridX, blockX, sharedBytes, parameters}, state().memory);
    } catch (const ptx::Fault &fault) {
      std::fprintf(stderr, "the interpreted GPU: %s\n", fault.what());
      state().hasKernelFailed = true;
    }
  });
}
