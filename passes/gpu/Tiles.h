// Real, log and max products of matrices, by tiles in shared memory.
#pragma once

#include "passes/gpu/KernelWriter.h"

#include "mlir/IR/IRMapping.h"

namespace cofactor::gpu {

/// Does the work of `product`, a call of `gemm`. `onHost` maps its operands to values of the host's program.
void launchTiledProduct(DeviceProgram &program, CallOp product, const mlir::IRMapping &onHost);

} // namespace cofactor::gpu
