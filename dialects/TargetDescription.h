// What the compiler knows of the machine that it writes code for. passes/Targets.h has the values.
#pragma once

#include <cstdint>

namespace cofactor {

/// Code asks for the property that it depends on, and never which kind of machine this is. The thresholds
/// choose between ways to compute the same thing, so a poor value costs time but never makes a result wrong.
struct TargetDescription {
  /// What every cost model takes an unknown size or number of iterations to be. It is the same for all
  /// targets, since the graph is rewritten before one is chosen.
  static constexpr int64_t assumedSize = 100;

  /// One thread is slow, and there are thousands. So an algorithm with parallel steps wins even if it does
  /// more work, as a scan by blocks or a merge by ranks does.
  bool needsParallelLoops;
  /// Kernels run on a device with memory of its own, and only the host can call the runtime. A library
  /// routine may then decline a call, or end up inside a kernel, so loops must always stand ready behind it.
  bool offloadsKernels;

  /// The width of a vector register, or 0 if the compiler does not vectorize.
  unsigned vectorBytes;
  /// How much data stays in the nearest cache, and in the largest one that a core has to itself.
  int64_t firstCacheBytes, secondCacheBytes;

  /// The m * n * k above which a matrix product is worth a call of GEMM, in the real and the log semiring.
  double leastGemmWork, leastLogGemmWork;
  /// A loop that takes fewer cycles is not worth waking other threads for.
  int64_t leastSharedCycles;
  /// The largest buffer that may go on the stack.
  int64_t largestStackBuffer;

  /// Whether a map over small matrices puts one matrix in each lane of a vector.
  bool mapsOverLanes() const { return vectorBytes > 0; }
};

} // namespace cofactor
