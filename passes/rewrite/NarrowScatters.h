// Leaves out the part of an indexed write that a slice throws away.
#pragma once

#include "dialects/cof/Cof.h"

namespace cofactor {

mlir::LogicalResult narrowScatters(cof::FuncOp function);

} // namespace cofactor
