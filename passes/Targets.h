// The descriptions of the two kinds of target. CpuTarget refines the first for one model of CPU.
#pragma once

#include "dialects/TargetDescription.h"

namespace cofactor {

inline constexpr TargetDescription anyCpu = {
    .needsParallelLoops = false,
    .offloadsKernels = false,
    .vectorBytes = 16,
    .firstCacheBytes = 32 << 10,
    .secondCacheBytes = 2 << 20,
    // Smaller products fit in registers. An exact log-space product has an `exp` for each term, so it gains
    // sooner.
    .leastGemmWork = 12 * 12 * 12,
    .leastLogGemmWork = 512,
    // Waking the other threads takes about this long, even while they spin.
    .leastSharedCycles = 30000,
    .largestStackBuffer = 32 << 10,
};

inline constexpr TargetDescription anyGpu = {
    .needsParallelLoops = true,
    .offloadsKernels = true,
    .vectorBytes = 0,
    .firstCacheBytes = 48 << 10,
    .secondCacheBytes = 4 << 20,
    // A call is a launch of its own, where loops could have joined the kernel around them.
    .leastGemmWork = 32 * 32 * 32,
    .leastLogGemmWork = 16 * 16 * 16,
    .leastSharedCycles = 0,
    // Tensors lie in the device's memory.
    .largestStackBuffer = 0,
};

} // namespace cofactor
