// Products of Householder reflections in LAPACK's form, applied on the pool. All matrices here are
// column-major.
#pragma once

#include "runtime/linalg/Block.h"

namespace cofactor {

/// Replaces `a` by R, with the reflections whose product is Q below its diagonal. `taus` gets their scales.
template <typename T>
int64_t triangularize(Context &context, const char *site, const Blas<T> &blas, Block<T> a, T *taus);

/// Multiplies `target` from the left by the product of the reflections below the diagonal of `vectors`. If
/// `target` is zero below its diagonal, as the identity is, saying so saves work.
template <typename T>
int64_t reflect(Context &context, const char *site, Block<T> vectors, const T *taus, Block<T> target,
                bool isTargetUpper = false);

} // namespace cofactor
