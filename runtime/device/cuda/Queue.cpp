#include "runtime/device/cuda/Queue.h"

#ifdef COFACTOR_HAS_CUDA

#include "cofactor/error.h"
#include "runtime/device/cuda/Module.h"
#include "runtime/device/cuda/Routines.h"

#include <fmt/format.h>

namespace cofactor::cuda {

class StreamPool::Queue final : public DeviceQueue {
public:
  /// `taken` holds one stream, in a node that can go back without an allocation.
  Queue(StreamPool &pool, std::list<Stream> taken) : pool(pool), taken(std::move(taken)) {}
  ~Queue() override {
    if (isForked())
      return;
    std::scoped_lock lock(pool.mutex);
    pool.idle.splice(pool.idle.begin(), taken);
  }

  void enter() override { CurrentContext::push(pool.gpu.context); }
  void leave() noexcept override { CurrentContext::pop(); }

  void upload(void *target, const void *host, size_t bytes) override {
    if (bytes == 0)
      return;
    cuda.check(cuda.upload(addressOf(target), host, bytes, stream.handle), "copy to the GPU");
    // If the host's memory is page-locked, it has not been read yet.
    wait();
  }

  void download(void *host, const void *source, size_t bytes) override {
    if (bytes > 0)
      cuda.check(cuda.download(host, addressOf(source), bytes, stream.handle), "copy from the GPU");
    wait();
  }

  void copy(void *target, const void *source, size_t bytes) override {
    if (bytes > 0)
      cuda.check(cuda.copy(addressOf(target), addressOf(source), bytes, stream.handle), "copy on the GPU");
  }

  void zero(void *target, size_t bytes) override {
    if (bytes > 0)
      cuda.check(cuda.fill(addressOf(target), 0, bytes, stream.handle), "clear memory on the GPU");
  }

  void launch(DeviceModule &module, const cof_kernel_t &kernel, int64_t blocks, int64_t threads,
              int64_t *arguments) override {
    Module::Entry entry = static_cast<Module &>(module).find(kernel);
    if (blocks < 1 || blocks > pool.gpu.maxBlocks || threads < 1 || threads > entry.maxThreads)
      throw Error::plain(
          fmt::format("cannot launch `{}` with {} blocks of {} threads: the {} allows it {} blocks of {}",
                      kernel.name, blocks, threads, pool.gpu.name, pool.gpu.maxBlocks, entry.maxThreads),
          ErrorKind::System);
    // The slots cannot go as one buffer, in which a parameter of fewer than 8 bytes would be packed.
    stream.parameters.clear();
    for (int64_t i = 0; i < kernel.argument_count; ++i)
      stream.parameters.push_back(arguments + i);
    CUresult result = cuda.launch(entry.function, blocks, 1, 1, threads, 1, 1, entry.dynamicSharedBytes,
                                  stream.handle, stream.parameters.data(), nullptr);
    if (result != CUDA_SUCCESS)
      cuda.check(result,
                 fmt::format("launch `{}` with {} blocks of {} threads", kernel.name, blocks, threads));
  }

  void wait() override { cuda.check(cuda.waitForStream(stream.handle), "wait for the GPU"); }

  DeviceLibrary *library() override { return routines.get(); }

private:
  const Driver &cuda = driver();
  StreamPool &pool;
  std::list<Stream> taken;
  Stream &stream = taken.front();
  std::unique_ptr<DeviceLibrary> routines = makeRoutines(*this, pool.gpu, stream);
};

std::unique_ptr<DeviceQueue> StreamPool::makeQueue() {
  CurrentContext current(gpu.context);
  std::list<Stream> taken;
  if (std::scoped_lock lock(mutex); !idle.empty())
    taken.splice(taken.begin(), idle, idle.begin());
  if (taken.empty()) {
    Stream &stream = taken.emplace_back();
    // A blocking stream is ordered with the legacy default stream, on which a host may have made the inputs.
    driver().check(driver().createStream(&stream.handle, CU_STREAM_DEFAULT), "create a CUDA stream");
    // A kernel has less than 32 KB of parameters.
    stream.parameters.reserve((32 << 10) / sizeof(int64_t));
  }
  return std::make_unique<Queue>(*this, std::move(taken));
}

} // namespace cofactor::cuda

#endif
