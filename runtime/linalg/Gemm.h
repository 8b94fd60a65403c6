// Batched matrix products in the real, log and max semirings, for float and double.
#pragma once

#include "runtime/execution/Context.h"
#include "runtime/linalg/Product.h"

namespace cofactor {

/// `gemm` of abi.h.
template <typename T>
int64_t gemm(Context &context, const char *site, cof_semiring_t semiring, const Product<T> &product);

} // namespace cofactor
