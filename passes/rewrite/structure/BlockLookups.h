// Products with matrices that are looked up in a table of blocks, as the cores of a tangent train are.
#pragma once

#include "dialects/cof/Cof.h"

namespace cofactor {

/// Multiplies block by block where some are zero. A derivative then sees which blocks vary, and skips the
/// rest.
mlir::LogicalResult splitBlockLookups(cof::FuncOp function);

} // namespace cofactor
