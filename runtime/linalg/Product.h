// The operands of a batched matrix product.
#pragma once

#include <cstdint>

namespace cofactor {

/// Strides count elements, and have any sign.
template <typename T>
struct Matrices {
  const T *data;
  int64_t batchStride, rowStride, columnStride;
};

/// c[t, i, j] = sum over p of a[t, i, p] * b[t, p, j], where c is contiguous.
template <typename T>
struct Product {
  int64_t batch, m, n, k;
  Matrices<T> a, b;
  T *c;
  /// Whether the sums are added to what c holds, which only the real semiring can do.
  bool adds = false;
  /// Whether each matrix of c is known to be symmetric.
  bool isSymmetric = false;
};

template <typename T>
Product<T> batchElement(Product<T> product, int64_t index) {
  product.batch = 1;
  product.a.data += index * product.a.batchStride;
  product.b.data += index * product.b.batchStride;
  product.c += index * product.m * product.n;
  return product;
}

} // namespace cofactor
