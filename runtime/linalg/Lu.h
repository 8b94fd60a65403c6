// LU factorization of one large matrix, for float and double.
#pragma once

#include "runtime/execution/Context.h"

namespace cofactor {

/// `lu` of abi.h.
template <typename T>
int64_t lu(Context &context, const char *site, int64_t n, T *a, int64_t *pivots);

} // namespace cofactor
