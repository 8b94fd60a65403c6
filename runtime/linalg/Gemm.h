// Batched matrix products in the real, log and max semirings, for float and double.
#pragma once

#include "runtime/execution/Context.h"
#include "runtime/linalg/Product.h"

namespace cofactor {

/// The work of `gemm` in Routines.def. Returns 0, or 1 after it recorded a fault.
template <typename T>
int64_t gemm(Context &context, const char *site, cof_semiring_t semiring, const Product<T> &product);

} // namespace cofactor
