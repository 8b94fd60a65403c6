// The conversions of MLIR's own dialects that the code of a CPU and of a GPU both take.
#pragma once

#include "dialects/Names.h"

namespace cofactor {

/// From `scf` to branches.
mlir::LogicalResult lowerStructuredControlFlow(Operation *root);
/// From all of MLIR's own dialects to LLVM's.
mlir::LogicalResult lowerUpstreamDialects(mlir::ModuleOp module);

} // namespace cofactor
