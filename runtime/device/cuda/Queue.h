// A queue that is a CUDA stream.
#pragma once

#include "runtime/device/Device.h"
#include "runtime/device/cuda/Gpu.h"

#ifdef COFACTOR_HAS_CUDA

#include <list>
#include <mutex>

namespace cofactor::cuda {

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
