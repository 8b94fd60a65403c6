// Real products. Our pool hands tiles of the result to our own kernel or to BLAS, which runs on one thread.
// The tiles depend on the sizes alone, so the number of threads never changes a rounding.
#pragma once

#include "runtime/linalg/Block.h"

namespace cofactor {

/// Whether our own kernel is faster than BLAS, which pays for packing its operands only on large matrices.
bool suitsOwnKernel(int64_t m, int64_t n);
/// Runs on the calling thread. With `isLowerOnly`, the entries above the diagonal may be overwritten with
/// garbage.
template <typename T>
int64_t multiplyByKernel(Context &context, const char *site, const RealProduct<T> &product,
                         bool isLowerOnly = false);

/// c = a @ b, c -= a @ b or c += a @ b. No size is 0, and `c` is row-major with rows at most INT_MAX apart.
template <typename T>
struct TiledProduct {
  const char *site;
  Source<T> a, b;
  Block<T> c;
  bool subtracts = false, adds = false;
  /// How many such products there are, and how far apart their matrices lie.
  struct {
    int64_t count = 1, a = 0, b = 0, c = 0;
  } batch;

  int64_t run(Context &context) const;
  bool isTimesOwnTranspose() const {
    return a.data == b.data && a.rowStride == b.columnStride && a.columnStride == b.rowStride &&
           (batch.count == 1 || batch.a == batch.b);
  }
  /// For a product that is known to be symmetric. It computes the lower triangle, and with `mirrors` copies
  /// it to the upper one. Otherwise the upper one may be overwritten with garbage.
  int64_t runSymmetric(Context &context, bool mirrors) const;
};

} // namespace cofactor
