// Factorizations of one large matrix, and triangular solves, for float and double. Each is the routine of
// that name in abi.h. Their blocks depend on the sizes alone, so the number of threads never changes a
// rounding.
#pragma once

#include "runtime/linalg/Block.h"

namespace cofactor {

template <typename T>
int64_t lu(Context &context, const char *site, int64_t n, T *a, int64_t *pivots);

/// `a` is row-major.
template <typename T>
int64_t cholesky(Context &context, const char *site, Block<T> a);

/// `b` is row-major or column-major.
template <typename T>
int64_t solveTriangular(Context &context, const char *site, Source<T> a, Triangle triangle, Diagonal diagonal,
                        Block<T> b);

// The results of these are contiguous and row-major. Vectors that are not wanted have no elements.

template <typename T>
int64_t qr(Context &context, const char *site, Source<T> a, Block<T> q, Block<T> r);

template <typename T>
int64_t eigh(Context &context, const char *site, Source<T> a, T *values, Block<T> vectors);

template <typename T>
int64_t svd(Context &context, const char *site, Source<T> a, T *values, Block<T> u, Block<T> vt);

} // namespace cofactor
