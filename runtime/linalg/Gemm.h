// Batched matrix products in the real, log and max semirings, for float and double.
#pragma once

#include "runtime/routines/Arguments.h"

namespace cofactor {

/// The work of `gemm` in Routines.def. Returns 0, or 1 after it recorded a fault.
template <typename T>
int64_t gemm(Context &context, const char *site, cof_semiring_t semiring, const Product<T> &product);

/// The same in the real semiring, with the flags `zeros` of cof_zeros_t.
template <typename T>
int64_t gemmWithZeros(Context &context, const char *site, int64_t zeros, const Product<T> &product);

/// It is in this header so that the dispatch can inline it, and never stores `arguments`.
template <typename T>
[[gnu::always_inline]] inline int64_t computeGemm(Context &context, const char *site,
                                                  const GemmArguments<T> &arguments) {
  const auto &[semiring, batch, m, n, k, a, b, c, flags] = arguments;
  int64_t form = flags % COF_ZEROS_OF_A;
  bool adds = form == COF_PRODUCT_ADDED;
  if (flags != form)
    return gemmWithZeros<T>(context, site, flags - form,
                            {batch, m, n, k, a, b, c, adds, form == COF_PRODUCT_SYMMETRIC});
  // With symbolic sizes, each step of a Kalman filter or the like is a series of such tiny products.
  if (semiring == COF_REAL && batch == 1 && std::min({m, n, k}) > 0 && std::max({m, n, k}) <= tinySide) {
    kernels<T>().multiplyTiny({m, n, k, a.data, a.rowStride, a.columnStride, b.data, b.rowStride,
                               b.columnStride, c, n, adds ? Update::Add : Update::Replace});
    return 0;
  }
  return gemm<T>(context, site, static_cast<cof_semiring_t>(semiring),
                 {batch, m, n, k, a, b, c, adds, form == COF_PRODUCT_SYMMETRIC});
}

} // namespace cofactor
