// `exp`, `expm1`, `log`, `log1p`, `log2`, `log10` and `tanh` as branch-free arithmetic.
#pragma once

#include "passes/cpu/CpuTarget.h"

#include "mlir/IR/Builders.h"

namespace cofactor {

/// Builds the value of `op` at the builder's insertion point, if it is one of those ops of the `math` dialect
/// on f32 or f64 scalars or vectors. Otherwise builds nothing and returns null.
mlir::Value expandElementary(mlir::OpBuilder &builder, mlir::Operation *op, const CpuTarget &target);

} // namespace cofactor
