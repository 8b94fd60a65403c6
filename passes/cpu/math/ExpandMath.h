// Gives the CPU vector code for the `math` dialect, which LLVM would turn into one scalar call for each lane.
#pragma once

#include "passes/cpu/CpuTarget.h"

#include "mlir/IR/Operation.h"

namespace cofactor {

/// Expands the commonest functions inline, and calls libmvec or libm for the others. `root` is a module.
void expandMath(mlir::Operation *root, const CpuTarget &target);

} // namespace cofactor
