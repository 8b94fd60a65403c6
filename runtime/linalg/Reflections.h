// Products of Householder reflections in LAPACK's form, applied on the pool.
#pragma once

#include "runtime/linalg/Block.h"

namespace cofactor {

/// How many reflections are applied at once.
inline constexpr int64_t reflectionsPerBlock = 48;

/// Multiplies `target` from the left by the product of the reflections below the diagonal of `vectors`, or by
/// its transpose. Both are column-major, and `vectors` has at most reflectionsPerBlock columns.
template <typename T>
int64_t reflect(Context &context, const char *site, const Blas<T> &blas, Block<T> vectors, const T *taus,
                Transpose transpose, Block<T> target);

} // namespace cofactor
