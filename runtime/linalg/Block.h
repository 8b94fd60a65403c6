// A strided view of one matrix, and how BLAS can read it.
#pragma once

#include "runtime/linalg/Blas.h"
#include "runtime/linalg/Kernels.h"

#include <algorithm>
#include <climits>
#include <cmath>
#include <optional>

namespace cofactor {

inline int64_t ceilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }
/// About half of `side`, rounded up to a multiple of 16 so that it holds whole vectors.
inline int64_t halved(int64_t side) { return ceilDiv(side, 32) * 16; }

/// For row-major calls to BLAS.
struct BlasLayout {
  Transpose transpose;
  int leading;
};

template <typename T>
struct Block {
  T *data;
  int64_t rows, columns, rowStride, columnStride;

  static Block rowMajor(T *data, int64_t rows, int64_t columns) { return {data, rows, columns, columns, 1}; }
  static Block columnMajor(T *data, int64_t rows, int64_t columns) { return {data, rows, columns, 1, rows}; }
  operator Block<const T>() const
    requires(!std::is_const_v<T>)
  {
    return {data, rows, columns, rowStride, columnStride};
  }

  T &operator()(int64_t i, int64_t j) const { return data[i * rowStride + j * columnStride]; }
  Block transposed() const { return {data, columns, rows, columnStride, rowStride}; }
  /// The submatrix from (top, left) on. It is cut off at the edges of this one.
  Block part(int64_t top, int64_t left, int64_t height = INT64_MAX, int64_t width = INT64_MAX) const {
    return {data + top * rowStride + left * columnStride, std::min(height, rows - top),
            std::min(width, columns - left), rowStride, columnStride};
  }

  /// How BLAS can read the matrix in place, or nothing if it needs a copy.
  std::optional<BlasLayout> layout() const {
    auto leadingStride = [](int64_t outer, int64_t outerStride, int64_t inner, int64_t innerStride) {
      int64_t stride = outer == 1 ? inner : outerStride;
      return (inner == 1 || innerStride == 1) && stride >= inner && stride <= INT_MAX
                 ? static_cast<int>(stride)
                 : 0;
    };
    if (int leading = leadingStride(rows, rowStride, columns, columnStride))
      return BlasLayout{Transpose::No, leading};
    if (int leading = leadingStride(columns, columnStride, rows, rowStride))
      return BlasLayout{Transpose::Yes, leading};
    return std::nullopt;
  }
};

/// A view that is only read. `T` is deduced from the other arguments.
template <typename T>
using Source = Block<const std::type_identity_t<T>>;

template <typename T>
void copyBlock(Source<T> source, Block<T> target) {
  if (target.columnStride != 1) {
    source = source.transposed();
    target = target.transposed();
  }
  if (source.rowStride == 1 && source.columnStride != 1 && target.columnStride == 1)
    return kernels<T>().transpose(source.data, source.columnStride, source.columns, source.rows, target.data,
                                  target.rowStride);
  for (int64_t i = 0; i < source.rows; ++i)
    for (int64_t j = 0; j < source.columns; ++j)
      target(i, j) = source(i, j);
}

/// Workspace in the form that the factorizations of Kernels.h take. Its data is null after a fault.
template <typename T>
class PaddedColumns {
public:
  PaddedColumns(Context &context, const char *site, int64_t rows, int64_t columns)
      : stride(strideFor(rows)), storage(context, site, {columns, stride}),
        block{storage, rows, columns, 1, stride} {
    for (int64_t j = 0; storage && j < columns; ++j)
      std::fill_n(block.data + j * stride + (rows - 1) / rowAlignment * rowAlignment, rowAlignment, T(0));
  }

  const int64_t stride;

private:
  /// Avoids a stride that is a multiple of a large power of 2, since such columns would evict each other from
  /// the cache.
  static int64_t strideFor(int64_t rows) {
    int64_t units = ceilDiv(rows, rowAlignment);
    return rowAlignment * (units + (units % 4 == 0));
  }

  Scratch<T> storage;

public:
  const Block<T> block;
};

template <typename T>
bool allFinite(const T *values, int64_t count) {
  return kernels<T>().allFinite(values, count);
}

} // namespace cofactor
