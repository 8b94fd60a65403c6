// Real products. BLAS runs on one thread, and our pool hands it tiles of the result. The tiles depend on the
// sizes alone, so the number of threads never changes a rounding.
#pragma once

#include "runtime/linalg/Block.h"

namespace cofactor {

/// c = a @ b, c -= a @ b or c += a @ b. No size is 0, and `c` is row-major with rows at most INT_MAX apart.
template <typename T>
struct TiledProduct {
  const Blas<T> &blas;
  const char *site;
  Source<T> a, b;
  Block<T> c;
  bool subtracts = false, adds = false;
  /// How many such products there are, and how far apart their matrices lie.
  struct {
    int64_t count = 1, a = 0, b = 0, c = 0;
  } batch;

  int64_t run(Context &context) const;
  /// Where b is the transpose of a. It computes the lower triangle, which `mirrors` then copies to the upper
  /// one.
  int64_t runSymmetric(Context &context, bool mirrors) const;
};

} // namespace cofactor
