// A queue that is a CUDA stream.
#pragma once

#include "runtime/device/Device.h"
#include "runtime/device/DeviceLibrary.h"
#include "runtime/device/cuda/Gpu.h"

#ifdef COFACTOR_HAS_CUDA

#include <list>
#include <mutex>
#include <vector>

namespace cofactor::cuda {

/// A stream and what goes with it. It is reused and never destroyed: the handles of cuBLAS and cuSOLVER are
/// slow to make, and destroying them at exit would race with those libraries' own destructors.
struct Stream {
  CUstream handle = nullptr;
  /// Where a launch lists the addresses of its arguments.
  std::vector<void *> parameters;
  std::unique_ptr<DeviceLibrary> library;
};

/// The streams of one GPU that no queue has. It outlives its queues.
class StreamPool {
public:
  explicit StreamPool(const Gpu &gpu) : gpu(gpu) {}
  std::unique_ptr<DeviceQueue> makeQueue();

private:
  class Queue;

  const Gpu &gpu;
  std::mutex mutex;
  std::list<Stream> idle;
};

} // namespace cofactor::cuda

#endif
