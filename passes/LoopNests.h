// Plain loops, as the passes for a CPU and for a GPU both write them.
#pragma once

#include "dialects/kernel/Kernel.h"

namespace cofactor {

using Carried = SmallVector<Value, 2>;

/// Nested `scf.for` loops from 0 up to `sizes`, which carry `inits`.
Carried emitLoopNest(mlir::OpBuilder &builder, Location loc, ValueRange sizes, ValueRange inits,
                     llvm::function_ref<Carried(ValueRange index, ValueRange carried)> body);

Value emitIndex(mlir::OpBuilder &builder, Location loc, int64_t value);

} // namespace cofactor
