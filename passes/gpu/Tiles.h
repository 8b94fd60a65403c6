// Real, log and max products of matrices, by tiles in shared memory.
#pragma once

#include "passes/gpu/KernelWriter.h"

namespace cofactor::gpu {

/// `arguments` are the host's values for those of a `kernel.call` of `gemm`.
void launchTiledProduct(DeviceProgram &program, Location loc, ValueRange arguments);

} // namespace cofactor::gpu
