#include "runtime/device/cuda/Module.h"

#ifdef COFACTOR_HAS_CUDA

#include "cofactor/error.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <fmt/format.h>
#include <mutex>

namespace cofactor::cuda {
namespace {

/// The word after `directive`, or nothing.
std::string_view operandOf(std::string_view ptx, std::string_view directive) {
  size_t start = ptx.find(directive);
  if (start == std::string_view::npos)
    return {};
  ptx.remove_prefix(start + directive.size());
  return ptx.substr(0, ptx.find_first_of(" ,\n"));
}

void checkArchitecture(const Gpu &gpu, std::string_view ptx) {
  std::string_view target = operandOf(ptx, ".target sm_");
  int needed = 0;
  std::from_chars(target.begin(), target.end(), needed);
  if (needed > gpu.architecture)
    throw Error::plain(fmt::format("the code is for sm_{0}, and the {1} is only sm_{2}; compile it with "
                                   "`--gpu-arch sm_{2}`",
                                   target, gpu.name, gpu.architecture),
                       ErrorKind::System);
}

} // namespace

Module::Module(const Gpu &gpu, const char *ptx) : gpu(gpu) {
  checkArchitecture(gpu, ptx);
  CurrentContext current(gpu.context);
  std::array<char, 4096> log{};
  std::array options{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  // The driver takes a numeric option in the place of a pointer.
  std::array<void *, 2> values{log.data(), reinterpret_cast<void *>(log.size() - 1)};
  CUresult result = driver().loadModule(&module, ptx, options.size(), options.data(), values.data());
  if (result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION)
    throw Error::plain(
        fmt::format("the driver supports CUDA {}, which is too old for the code's PTX {}; update "
                    "NVIDIA's driver, or compile with an earlier `--gpu-arch`",
                    driver().version(), operandOf(ptx, ".version ")),
        ErrorKind::System);
  if (std::string_view words = log.data();
      result != CUDA_SUCCESS && result != CUDA_ERROR_OUT_OF_MEMORY && !words.empty())
    throw Error::plain(fmt::format("cannot compile the kernels for the {}: {}\n{}", gpu.name,
                                   driver().describe(result),
                                   words.substr(0, words.find_last_not_of('\n') + 1)),
                       ErrorKind::System);
  driver().check(result, "load the kernels");
}

Module::~Module() {
  releaseWhenIdle(gpu.context, [&] { driver().unloadModule(module); });
}

Module::Entry Module::find(const cof_kernel_t &kernel) {
  {
    std::shared_lock lock(mutex);
    if (auto known = entries.find(kernel.name); known != entries.end())
      return known->second;
  }
  std::unique_lock lock(mutex);
  if (!entries.contains(kernel.name))
    entries.emplace(kernel.name, prepare(kernel));
  return entries.at(kernel.name);
}

Module::Entry Module::prepare(const cof_kernel_t &kernel) const {
  if (kernel.shared_bytes > gpu.maxSharedBytes)
    throw Error::plain(fmt::format("the kernel `{}` needs {} bytes of shared memory, and the {} has {}",
                                   kernel.name, kernel.shared_bytes, gpu.name, gpu.maxSharedBytes),
                       ErrorKind::System);
  const Driver &cuda = driver();
  std::string action = fmt::format("load the kernel `{}`", kernel.name);
  Entry entry;
  int declaredBytes = 0;
  cuda.check(cuda.getFunction(&entry.function, module, kernel.name), action);
  cuda.check(
      cuda.getFunctionAttribute(&entry.maxThreads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, entry.function),
      action);
  cuda.check(cuda.getFunctionAttribute(&declaredBytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, entry.function),
             action);
  entry.dynamicSharedBytes = std::max(static_cast<int>(kernel.shared_bytes) - declaredBytes, 0);
  // A kernel gets more than this only if it asks.
  constexpr int usualSharedBytes = 48 << 10;
  if (kernel.shared_bytes > usualSharedBytes)
    cuda.check(cuda.setFunctionAttribute(entry.function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                         entry.dynamicSharedBytes),
               action);
  return entry;
}

} // namespace cofactor::cuda

#endif
