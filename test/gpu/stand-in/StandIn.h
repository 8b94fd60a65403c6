// A library that stands in for the CUDA driver, cuBLAS and cuSOLVER, and interprets the PTX of the kernels
// that it launches. Tests steer and watch it through this.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace cofactor {

struct StandIn {
  int version = 13000, deviceCount = 2, architecture = 90;
  /// The bytes of device memory.
  size_t capacity = 4'000'000'000;
  bool runsKernels = true;
  /// The status to give instead of doing the work, by symbol.
  std::map<std::string, int, std::less<>> failures;
  /// The free memory that a symbol needs, and the status that it gives with less.
  std::map<std::string, std::pair<size_t, int>, std::less<>> needs;
  /// What cuSOLVER reports in `info` instead of LAPACK's own, if not 0.
  int info = 0;

  /// Recording allocates.
  bool records = false;
  /// The symbols that were called, with spaces between them.
  std::string calls;

  struct Launch {
    std::string kernel;
    unsigned blocks, threads, sharedBytes;
    std::vector<void *> parameters;
  } launch;
};

/// Notes a call of `symbol`, and gives the status that it must fail with, or 0.
int beginCall(const char *symbol, bool needsContext = true);
/// Device addresses are not valid on the host. Aborts unless the bytes lie in one allocation.
void *hostAddress(const void *device, size_t bytes);

} // namespace cofactor

extern "C" cofactor::StandIn *standIn();
