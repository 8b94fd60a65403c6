// Takes products and solves with a matrix that a whole batch shares out of the map, where they reach GEMM and
// TRSM.
#pragma once

#include "dialects/cof/Cof.h"

namespace cofactor {

mlir::LogicalResult batchSharedOperands(cof::FuncOp function);

} // namespace cofactor
