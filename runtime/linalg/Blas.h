// BLAS and LAPACK, opened on first use so that a program that needs neither starts without them.
#pragma once

#include "runtime/execution/Context.h"

namespace cofactor {

/// The values of CBLAS's enumerations.
enum class Order : int { RowMajor = 101 };
enum class Transpose : int { No = 111, Yes = 112 };

/// Each routine runs on the calling thread, and may be called from many at once.
template <typename T>
struct Blas {
  void (*gemm)(Order, Transpose, Transpose, int m, int n, int k, T alpha, const T *a, int lda, const T *b,
               int ldb, T beta, T *c, int ldc);
  void (*gemv)(Order, Transpose, int m, int n, T alpha, const T *a, int lda, const T *x, int incx, T beta,
               T *y, int incy);
  /// Column-major, with pivots from 1.
  void (*getrf)(const int *m, const int *n, T *a, const int *lda, int *pivots, int *info);
};

/// Null after it recorded a fault. COFACTOR_BLAS in the environment overrides the library that the build
/// chose.
template <typename T>
const Blas<T> *loadBlas(Context &context, const char *site);

} // namespace cofactor
