// The GPU kit's native part. Opening a GPU takes far longer than most cases, so one process serves many.
//
// A request is a line of words with tabs between them. The reply is `ok` or `error`, a space, some text and a
// NUL.
//
//   describe                        the GPU's name and memory
//   libraries                       fails unless cuBLAS and cuSOLVER can be loaded
//   run LIB.so IN.npz OUT.npz       calls a compiled library, as `cofactor-run` does
//   time LIB.so IN.npz SECONDS      the JSON of `cofactor-run --bench`
//   copy BYTES                      the seconds for a copy within the GPU
//   gemm f32|f64 M N K              the seconds for a product by cuBLAS
#include "runtime/command/Inputs.h"
#include "runtime/command/Results.h"
#include "runtime/command/Timing.h"
#include "runtime/device/DeviceLibrary.h"
#include "runtime/device/OpenDevice.h"
#include "runtime/device/cuda/Libraries.h"

#include <chrono>
#include <fmt/format.h>
#include <iostream>
#include <sstream>

namespace cofactor {
namespace {

using Words = std::vector<std::string>;

std::string requireLibraries() {
#ifdef COFACTOR_HAS_CUDA_LIBRARIES
  if (!cuda::loadLibrary<cuda::Cublas<double>>() || !cuda::loadLibrary<cuda::Cusolver<double>>())
    throw Error::plain(fmt::format("{} and {} are absent or turned off", cuda::Cublas<double>::file,
                                   cuda::Cusolver<double>::file));
  return "";
#else
  throw Error::plain("this build has no cuBLAS and cuSOLVER");
#endif
}

std::string call(const Words &words) {
  Function function = Function::open(words.at(1));
  Inputs inputs;
  inputs.addArchive(words.at(2));
  std::vector<Tensor> tensors = inputs.bind(function.signature());
  if (words[0] == "time")
    return Timing(function, tensors, std::stod(words.at(3))).text(true);
  callAndWrite(function, tensors, words.at(3));
  return "";
}

/// Times work of the driver's or of cuBLAS's own, to compare ours with.
class Reference : DeviceScratch {
public:
  std::string copy(size_t bytes) {
    void *source = take(bytes), *target = take(bytes);
    return median([&] { stream->queue->copy(target, source, bytes); });
  }

  std::string gemm(DType dtype, int64_t m, int64_t n, int64_t k) {
    auto matrix = [&](int64_t rows, int64_t columns) { return take(rows * columns * byteSize(dtype)); };
    DeviceMatrix a{matrix(m, k), m, k, k, 1}, b{matrix(k, n), k, n, n, 1};
    void *c = matrix(m, n);
    DeviceLibrary *library = stream->queue->library();
    return median([&] {
      if (!library || !library->gemm(*this, dtype, 1, a, b, c, false))
        throw Error::plain("cuBLAS does not take this product");
    });
  }

private:
  void *take(size_t bytes) override {
    void *data = stream->pool.allocate(bytes, DevicePool::Use::Workspace);
    if (!data)
      throw Error::plain("the device is full");
    // A GPU multiplies zeros sooner than other numbers. These bytes make floats near 1, or near 1e-4 in f64.
    std::vector<uint8_t> filler(bytes, 0x3F);
    stream->queue->upload(data, filler.data(), bytes);
    return data;
  }

  /// Each run is waited for, as a call of a function is. The first is left out.
  template <typename Work>
  std::string median(const Work &work) {
    using Clock = std::chrono::steady_clock;
    std::array<double, 10> times{};
    for (double &time : times) {
      Clock::time_point start = Clock::now();
      work();
      stream->queue->wait();
      time = std::chrono::duration<double>(Clock::now() - start).count();
    }
    std::sort(times.begin() + 1, times.end());
    return fmt::format("{}", times[times.size() / 2]);
  }

  StreamLease stream{OpenDevice::at(Residence::cuda(0))};
};

std::string serve(const Words &words) {
  const std::string &command = words.at(0);
  auto number = [&](size_t i) { return std::stoll(words.at(i)); };
  if (command == "describe")
    return cudaDevice(0).describe();
  if (command == "libraries")
    return requireLibraries();
  if (command == "run" || command == "time")
    return call(words);
  if (command == "copy")
    return Reference().copy(number(1));
  if (command == "gemm")
    return Reference().gemm(words.at(1) == "f32" ? f32 : f64, number(2), number(3), number(4));
  throw Error::plain(fmt::format("there is no request `{}`", command));
}

} // namespace
} // namespace cofactor

int main() {
  for (std::string line; std::getline(std::cin, line);) {
    cofactor::Words words;
    std::istringstream request(line);
    for (std::string word; std::getline(request, word, '\t');)
      words.push_back(word);
    std::string reply;
    try {
      reply = "ok " + cofactor::serve(words);
    } catch (const std::exception &error) {
      reply = std::string("error ") + error.what();
    }
    std::cout << reply << '\0' << std::flush;
  }
}
