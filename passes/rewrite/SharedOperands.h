// Takes a product or a solve with a matrix that the whole batch shares out of its map, so that it becomes one
// call of GEMM or TRSM: blockwise(lambda x: a @ x)(xs) = xs @ a.T.
//
// The *stack* of a value in the map's body is the tensor of that value for all batch elements.
#pragma once

#include "dialects/cof/Cof.h"

namespace cofactor {

mlir::LogicalResult batchSharedOperands(cof::FuncOp function);

} // namespace cofactor
