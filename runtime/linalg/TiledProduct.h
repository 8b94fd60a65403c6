// Real products. Our pool hands tiles of the result to our own kernel or to BLAS, which runs on one thread.
// The tiles depend on the sizes alone, so the number of threads never changes a rounding.
#pragma once

#include "runtime/linalg/Block.h"

namespace cofactor {

/// Whether our own kernel is faster than BLAS, which pays for packing its operands only on large matrices.
bool suitsOwnKernel(int64_t m, int64_t n);
/// On this thread. With `isLowerOnly`, what is above the diagonal is spoilt.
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
  /// Where the product is symmetric. It computes the lower triangle, which `mirrors` then copies to the upper
  /// one. Without that, the upper one is spoilt.
  int64_t runSymmetric(Context &context, bool mirrors) const;
};

} // namespace cofactor
