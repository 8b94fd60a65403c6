// Applies elementwise ops to a short table before it is indexed, instead of to the many entries gathered from
// it.
#pragma once

#include "dialects/cof/Cof.h"

namespace cofactor {

/// `exp(scales[group])` then takes an `exp` for each group and not for each row, and so does its gradient.
mlir::LogicalResult gatherLate(cof::FuncOp function);

} // namespace cofactor
