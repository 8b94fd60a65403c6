// Products with matrices that are built from a grid of blocks, such as [[a, 0], [b, c]], or looked up in a
// table of those.
#pragma once

#include "dialects/cof/Cof.h"

namespace cofactor {

/// Multiplies block by block where some are zero. A derivative then sees which blocks vary, and skips the
/// rest.
mlir::LogicalResult skipZeroBlocks(cof::FuncOp function);

} // namespace cofactor
