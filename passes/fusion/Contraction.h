// Lowers a `cof.einsum`. It contracts the operands two at a time, each pair by a call of GEMM or by fused
// loops. For GEMM the letters of a pair fall into four groups: in `bik,bkj->bij`, b is the batch, i the rows,
// j the columns, and k the inner axis.
#pragma once

#include "dialects/cof/Lowering.h"

namespace cofactor {

/// With `isReadSparsely`, a product of two operands computes each entry where it is read.
kernel::Array lowerContraction(cof::EinsumOp op, Lowering &lowering, bool isReadSparsely);

} // namespace cofactor
