// LU and Cholesky factors of small matrices, and triangular solves for many right-hand sides. Each goes in
// strips as wide as a few vectors, and leaves what lies between the strips to a product.
#pragma once

#include "runtime/linalg/simd/RealTiles.h"

namespace cofactor {

template <typename T, int bytes>
class Elimination {
  using S = Simd<T, bytes>;
  using Vector = typename S::Vector;
  using Mask = typename S::Mask;

  static constexpr int64_t lanes = S::lanes, strip = 8;

  /// The first row from `first` on with the largest magnitude. NaN is passed over.
  static int64_t pivotOf(const T *column, int64_t first, int64_t rows) {
    int64_t start = first / lanes * lanes;
    auto sizeAt = [&](int64_t i) {
      Vector value = S::load(column + i);
      return S::max(value, -value);
    };
    Vector top = S::max(S::lanesBelow(first - start) ? Vector{} : sizeAt(start), Vector{});
    for (int64_t i = start + lanes; i < rows; i += lanes)
      top = S::max(sizeAt(i), top);
    T peak = S::largestLane(top);
    for (int64_t i = start; i < rows; i += lanes)
      if (uint32_t found = S::bitsOf((sizeAt(i) == peak) & ~S::lanesBelow(first - i)))
        return i + __builtin_ctz(found) < rows ? i + __builtin_ctz(found) : first;
    return first;
  }

  static void swapRows(T *a, int64_t stride, int64_t begin, int64_t end, int64_t upper, int64_t lower) {
    if (upper == lower)
      return;
    for (T *column = a + begin * stride; begin < end; ++begin, column += stride) {
      T kept = column[upper];
      column[upper] = column[lower];
      column[lower] = kept;
    }
  }

  /// One vector of `width` columns of a strip. `divided(x, i)` divides by the diagonal entry of row i.
  template <int64_t count>
  [[gnu::always_inline]] static void solveColumns(const T *corner, int64_t down, int64_t across, T *x,
                                                  int64_t next, int64_t width, auto divided) {
    Vector found[count];
#pragma GCC unroll 8
    for (int64_t i = 0; i < count; ++i) {
      found[i] = S::loadFirst(x + i * next, width);
#pragma GCC unroll 8
      for (int64_t j = 0; j < i; ++j)
        found[i] -= corner[i * down + j * across] * found[j];
      found[i] = divided(found[i], i);
    }
#pragma GCC unroll 8
    for (int64_t i = 0; i < count; ++i)
      S::storeFirst(x + i * next, found[i], width);
  }

  /// Each of `count` rows from `top` on, in the order of substitution, for one vector of right-hand sides.
  template <int64_t count>
  [[gnu::always_inline]] static void solveStrip(const MatrixSolve<T> &job, int64_t top, int64_t rows) {
    if constexpr (count > 1)
      if (rows < count)
        return solveStrip<count - 1>(job, top, rows);
    const VectorSolve<T> s = job.first;
    int64_t step = s.isLower ? 1 : -1, first = s.isLower ? top : top + count - 1;
    int64_t down = step * s.rowStride, across = step * s.columnStride, next = step * job.stride;
    const T *corner = s.a + first * (s.rowStride + s.columnStride);
    // A product with the inverse rounds once more than a quotient, and many of them take far less time. But
    // the inverse of a huge or a tiny number would lose its digits.
    constexpr int64_t fewestByInverse = 64;
    constexpr T huge = S::isSingle ? 1e30 : 1e300;
    T inverses[count];
    bool multiplies = !s.isUnit && job.columns >= fewestByInverse;
    for (int64_t i = 0; multiplies && i < count; ++i) {
      inverses[i] = 1 / corner[i * (down + across)];
      T size = inverses[i] < 0 ? -inverses[i] : inverses[i];
      multiplies = size < huge && size > 1 / huge;
    }
    int64_t left = 0;
    for (; multiplies && left + lanes <= job.columns; left += lanes)
      solveColumns<count>(corner, down, across, s.x + first * job.stride + left, next, lanes,
                          [&](Vector x, int64_t i) { return x * inverses[i]; });
    for (; left < job.columns; left += lanes)
      solveColumns<count>(
          corner, down, across, s.x + first * job.stride + left, next, S::smaller(lanes, job.columns - left),
          [&](Vector x, int64_t i) { return s.isUnit ? x : x / corner[i * (down + across)]; });
  }

public:
  static void solveMatrix(const MatrixSolve<T> &job) {
    const VectorSolve<T> &s = job.first;
    constexpr int64_t height = bytes == 64 ? 8 : 6;
    // Each strip reads all the rows before it, so it gets no more columns than stay in the first cache.
    constexpr int64_t cachedBytes = 24 << 10, leastColumns = 64;
    int64_t widest = (cachedBytes / int64_t{sizeof(T)} / s.n / leastColumns + 1) * leastColumns;
    if (job.columns > widest) {
      for (MatrixSolve<T> part = job; part.first.x < s.x + job.columns; part.first.x += part.columns) {
        part.columns = S::smaller(widest, s.x + job.columns - part.first.x);
        solveMatrix(part);
      }
      return;
    }
    for (int64_t done = 0; done < s.n; done += height) {
      int64_t rows = S::smaller(height, s.n - done), top = s.isLower ? done : s.n - done - rows,
              known = s.isLower ? 0 : top + rows;
      if (done > 0)
        RealTiles<T, bytes>::multiply({rows, job.columns, done,
                                       s.a + top * s.rowStride + known * s.columnStride, s.rowStride,
                                       s.columnStride, s.x + known * job.stride, job.stride, 1,
                                       s.x + top * job.stride, job.stride, Update::Subtract});
      solveStrip<height>(job, top, rows);
    }
  }

  static void factorLu(T *a, int64_t rows, int64_t columns, int64_t stride, int64_t *pivots) {
    for (int64_t first = 0; first < columns; first += strip) {
      int64_t end = S::smaller(first + strip, columns);
      for (int64_t k = first; k < end; ++k) {
        T *column = a + k * stride;
        int64_t p = pivots[k] = pivotOf(column, k, rows);
        // The swap happens in registers. A vector load would have to wait for a scalar store.
        auto swapped = [&](Vector value, int64_t i, T upper, T lower) {
          Mask place = S::laneNumbers() + static_cast<typename S::Signed>(i);
          return place == static_cast<typename S::Signed>(k)   ? S::splat(lower)
                 : place == static_cast<typename S::Signed>(p) ? S::splat(upper)
                                                               : value;
        };
        // Dividing, unlike multiplying by the reciprocal, gives a repeated row the factor 1 exactly.
        T upper = column[k], pivot = column[p], divisor = pivot == 0 ? 1 : pivot;
        for (int64_t i = k / lanes * lanes; i < rows; i += lanes) {
          Vector value = swapped(S::load(column + i), i, upper, pivot);
          S::store(column + i, S::lanesBelow(k + 1 - i) ? value : value / divisor);
        }
        for (T *other = column + stride; other < a + end * stride; other += stride) {
          T above = other[k], factor = other[p];
          for (int64_t i = k / lanes * lanes; i < rows; i += lanes) {
            Vector value = swapped(S::load(other + i), i, above, factor);
            S::store(other + i, S::lanesBelow(k + 1 - i) ? value : value - factor * S::load(column + i));
          }
        }
        swapRows(a, stride, 0, k, k, p);
        swapRows(a, stride, end, columns, k, p);
      }
      if (end == columns)
        return;
      for (T *part = a + end * stride + first; part < a + columns * stride; part += stride) {
        T found[strip];
#pragma GCC unroll 8
        for (int64_t i = 0; i < strip; ++i) {
          found[i] = part[i];
#pragma GCC unroll 8
          for (int64_t j = 0; j < i; ++j)
            found[i] -= a[(first + j) * stride + first + i] * found[j];
          part[i] = found[i];
        }
      }
      RealTiles<T, bytes>::multiply({columns - end, rows - end, strip, a + end * stride + first, stride, 1,
                                     a + first * stride + end, stride, 1, a + end * stride + end, stride,
                                     Update::Subtract});
    }
  }

  static bool factorCholesky(T *a, int64_t n, int64_t stride) {
    for (int64_t first = 0; first < n; first += strip) {
      int64_t end = S::smaller(first + strip, n), start = first / lanes * lanes;
      if (first > 0)
        RealTiles<T, bytes>::multiply({end - first, n - first, first, a + first, 1, stride, a + first, stride,
                                       1, a + first * stride + first, stride, Update::Subtract});
      for (int64_t k = first; k < end; ++k) {
        T *column = a + k * stride;
        if (!(column[k] > 0))
          return false;
        // A square root is never subnormal, so its reciprocal cannot overflow.
        T root = S::root(column[k]), reciprocal = 1 / root;
        for (int64_t i = start; i < n; i += lanes)
          S::store(column + i, S::lanesBelow(k + 1 - i) ? S::splat(root) : S::load(column + i) * reciprocal);
        for (int64_t j = k + 1; j < end; ++j) {
          T *other = a + j * stride, factor = column[j];
          for (int64_t i = start; i < n; i += lanes)
            S::store(other + i, S::load(other + i) - factor * S::load(column + i));
        }
      }
    }
    return true;
  }
};

} // namespace cofactor
