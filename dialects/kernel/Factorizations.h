// Matrix factorizations: portable kernels for small sizes, and calls to LAPACK for large ones.
#pragma once

#include "dialects/kernel/Array.h"

namespace cofactor::kernel {

/// The factors and the pivots, as `cof.lu` defines them.
std::pair<Array, Array> emitLu(const Array &matrix);

} // namespace cofactor::kernel
