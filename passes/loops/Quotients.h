// Removes the divisions of indices that a reshape leaves, as that of a `repeat` does.
#pragma once

#include "dialects/kernel/Kernel.h"

namespace cofactor {

/// Where a loop divides its index by a factor of its length, it gets an axis for the quotient and one for the
/// remainder. Then each quotient that is a sum of indices, as `(4 * i + j) / 4` is for j < 4, is replaced by
/// that sum.
void removeQuotients(mlir::ModuleOp module);

} // namespace cofactor
