#include "runtime/device/cuda/Driver.h"

#ifdef COFACTOR_HAS_CUDA

#include "runtime/device/Device.h"

#include <atomic>
#include <cstdlib>
#include <fmt/format.h>
#include <pthread.h>

namespace cofactor::cuda {
namespace {

/// CUDA 12.1 is the first to read PTX 8.1.
constexpr int oldestVersion = 12010;
constexpr const char *forkAdvice = "CUDA cannot be used in a process that was forked after CUDA had started; "
                                   "fork before the first use of a GPU, or start a new program, as Python's "
                                   "start method `spawn` does (in PyMC, `mp_ctx=\"spawn\"`)";

/// Written only in a child that has a single thread as yet.
bool hasForked = false;
/// Set before the driver starts, which takes seconds, so that a fork by another thread meanwhile counts too.
std::atomic<bool> isInUse = false;

void checkStart(const Driver &loaded, CUresult result, const char *path) {
  switch (result) {
  case CUDA_ERROR_STUB_LIBRARY:
    throw Error::plain(
        fmt::format("`{}` is the CUDA toolkit's stub, not a driver; install NVIDIA's driver, and "
                    "take the toolkit's `stubs` folder out of LD_LIBRARY_PATH",
                    path),
        ErrorKind::System);
  case CUDA_ERROR_NO_DEVICE:
    throw Error::plain(
        "the CUDA driver finds no GPU; check `nvidia-smi` and CUDA_VISIBLE_DEVICES, or use the "
        "target `cpu`",
        ErrorKind::System);
  case CUDA_ERROR_SYSTEM_DRIVER_MISMATCH:
    throw Error::plain(
        "the CUDA driver's library and its kernel module differ in version; restart the machine "
        "if the driver was updated",
        ErrorKind::System);
  case CUDA_ERROR_NOT_INITIALIZED:
    // A forked child gets this result if its parent has used CUDA through some other library.
    throw Error::plain(
        fmt::format("cannot start the CUDA driver: {}; note that {}", loaded.describe(result), forkAdvice),
        ErrorKind::System);
  default:
    loaded.check(result, "start the CUDA driver");
  }
}

Driver start() {
  const char *chosen = std::getenv("COFACTOR_CUDA_DRIVER");
  const char *path = chosen && *chosen ? chosen : "libcuda.so.1";
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!library)
    throw Error::plain(
        fmt::format("cannot load the CUDA driver: {}; install NVIDIA's driver, or use the target "
                    "`cpu`",
                    dlerror()),
        ErrorKind::System);

  // The version comes first, since an old driver also lacks symbols.
  Driver loaded(library);
  if (int version = 0;
      loaded.getVersion && loaded.getVersion(&version) == CUDA_SUCCESS && version < oldestVersion)
    throw Error::plain(
        fmt::format("the driver supports CUDA {}, and 12.1 is needed; update NVIDIA's driver to "
                    "release 530 or later",
                    loaded.version()),
        ErrorKind::System);
  if (loaded.missing)
    throw Error::plain(
        fmt::format("`{}` is not a usable CUDA driver: it has no `{}`; install NVIDIA's driver", path,
                    loaded.missing),
        ErrorKind::System);
  checkStart(loaded, loaded.init(0), path);
  return loaded;
}

Driver startAndWatchForks() try {
  [[maybe_unused]] static const int registration =
      pthread_atfork(nullptr, nullptr, [] { hasForked = isInUse; });
  isInUse = true;
  return start();
} catch (const Error &) {
  isInUse = false;
  throw;
}

/// Whether `result` reports a crashed kernel. The driver returns such an error from the first call after that
/// kernel, and from every later call.
bool isKernelFailure(CUresult result) {
  switch (result) {
  case CUDA_ERROR_ILLEGAL_ADDRESS:
  case CUDA_ERROR_LAUNCH_TIMEOUT:
  case CUDA_ERROR_ASSERT:
  case CUDA_ERROR_HARDWARE_STACK_ERROR:
  case CUDA_ERROR_ILLEGAL_INSTRUCTION:
  case CUDA_ERROR_MISALIGNED_ADDRESS:
  case CUDA_ERROR_INVALID_ADDRESS_SPACE:
  case CUDA_ERROR_INVALID_PC:
  case CUDA_ERROR_LAUNCH_FAILED:
    return true;
  default:
    return false;
  }
}

} // namespace

std::string Driver::version() const {
  int number = 0;
  getVersion(&number);
  return fmt::format("{}.{}", number / 1000, number % 1000 / 10);
}

std::string Driver::describe(CUresult result) const {
  const char *name = nullptr, *words = nullptr;
  if (getErrorName(result, &name) != CUDA_SUCCESS || getErrorString(result, &words) != CUDA_SUCCESS)
    return fmt::format("CUDA error {}", static_cast<int>(result));
  return fmt::format("{} ({})", words, name);
}

void Driver::check(CUresult result, std::string_view action) const {
  if (result == CUDA_SUCCESS)
    return;
  if (isKernelFailure(result))
    throw Error::plain(fmt::format("a kernel failed on the GPU: {}; this process cannot use the GPU again, "
                                   "nor {}; set CUDA_LAUNCH_BLOCKING=1 to learn which kernel it was, or use "
                                   "the target `cuda-sim` to check its accesses",
                                   describe(result), action),
                       ErrorKind::System);
  std::string words = fmt::format("cannot {}: {}", action, describe(result));
  if (result == CUDA_ERROR_OUT_OF_MEMORY)
    throw DeviceFull(words);
  throw Error::plain(words, ErrorKind::System);
}

const Driver &driver() {
  if (hasForked)
    throw Error::plain(forkAdvice, ErrorKind::System);
  static const Driver started = startAndWatchForks();
  return started;
}

bool isForked() { return hasForked; }

void CurrentContext::push(CUcontext context) {
  driver().check(driver().pushContext(context), "select the GPU");
}

void CurrentContext::pop() noexcept {
  if (CUcontext popped = nullptr; !hasForked)
    driver().popContext(&popped);
}

} // namespace cofactor::cuda

#endif
