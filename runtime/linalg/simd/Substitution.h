// A triangular solve for one vector, by blocks of rows. OpenBLAS calls a routine for each row instead, which
// at orders of a few hundred takes most of its time.
#pragma once

#include "runtime/linalg/Kernels.h"

namespace cofactor {

template <typename T, int bytes>
class Substitution {
  /// Vectors wider than 32 bytes would not be faster, because each block of rows depends on the one before
  /// it.
  static constexpr int64_t height = 8, usedBytes = bytes < 32 ? bytes : 32, lanes = usedBytes / sizeof(T);
  typedef T Vector __attribute__((vector_size(usedBytes), aligned(sizeof(T)), may_alias));

  static const Vector &vectorAt(const T *place) { return *reinterpret_cast<const Vector *>(place); }

  template <int64_t count = lanes>
  [[gnu::always_inline]] static T sumOf(Vector value, int64_t first = 0) {
    if constexpr (count == 1)
      return value[first];
    else
      return sumOf<count / 2>(value, first) + sumOf<count / 2>(value, first + lanes / count);
  }

  /// Solves for `count` unknowns from row `first` on, upwards or downwards. `rest` holds their right-hand
  /// sides.
  [[gnu::always_inline]] static void solveBlock(const VectorSolve<T> &job, int64_t first, int64_t count,
                                                T *rest) {
    int64_t step = job.isLower ? 1 : -1, down = step * job.rowStride, across = step * job.columnStride;
    const T *corner = job.a + first * (job.rowStride + job.columnStride);
#pragma GCC unroll 8
    for (int64_t j = 0; j < count; ++j) {
      job.x[first + step * j] = rest[j] = job.isUnit ? rest[j] : rest[j] / corner[j * (down + across)];
#pragma GCC unroll 8
      for (int64_t i = j + 1; i < count; ++i)
        rest[i] -= corner[i * down + j * across] * rest[j];
    }
  }

  /// For contiguous rows. A block first subtracts its products with all the unknowns found so far, and is
  /// then solved.
  [[gnu::always_inline]] static void gather(const VectorSolve<T> &job, int64_t done, int64_t count) {
    int64_t step = job.isLower ? 1 : -1, first = job.isLower ? done : job.n - 1 - done,
            known = job.isLower ? 0 : first + 1;
    Vector sums[height] = {};
    for (int64_t j = known; j < known + done; j += lanes)
#pragma GCC unroll 8
      for (int64_t i = 0; i < count; ++i)
        sums[i] += vectorAt(job.a + (first + step * i) * job.rowStride + j) * vectorAt(job.x + j);
    T rest[height];
#pragma GCC unroll 8
    for (int64_t i = 0; i < count; ++i)
      rest[i] = job.x[first + step * i] - sumOf(sums[i]);
    solveBlock(job, first, count, rest);
  }

  /// For contiguous columns. A block is solved, and its products are then subtracted from all the remaining
  /// right-hand sides.
  [[gnu::always_inline]] static void spread(const VectorSolve<T> &job, int64_t done, int64_t count) {
    int64_t step = job.isLower ? 1 : -1, first = job.isLower ? done : job.n - 1 - done;
    T found[height];
#pragma GCC unroll 8
    for (int64_t j = 0; j < count; ++j)
      found[j] = job.x[first + step * j];
    solveBlock(job, first, count, found);
    for (int64_t next = done + count; next < job.n; next += lanes) {
      int64_t i = job.isLower ? next : job.n - next - lanes;
      Vector open = vectorAt(job.x + i);
#pragma GCC unroll 8
      for (int64_t j = 0; j < count; ++j)
        open -= vectorAt(job.a + (first + step * j) * job.columnStride + i) * found[j];
      *reinterpret_cast<Vector *>(job.x + i) = open;
    }
  }

public:
  /// If n is no multiple of the height, the short block is placed so that all other blocks work on whole
  /// vectors.
  static void solve(VectorSolve<T> job) {
    int64_t odd = job.n % height;
    if (job.columnStride == 1) {
      for (int64_t done = 0; done < job.n - odd; done += height)
        gather(job, done, height);
      if (odd)
        gather(job, job.n - odd, odd);
    } else {
      if (odd)
        spread(job, 0, odd);
      for (int64_t done = odd; done < job.n; done += height)
        spread(job, done, height);
    }
  }
};

} // namespace cofactor
