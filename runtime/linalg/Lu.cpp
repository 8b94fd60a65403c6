#include "runtime/linalg/Lu.h"

#include "runtime/linalg/Blas.h"

#include <cmath>

namespace cofactor {
namespace {

template <typename T>
void transpose(int64_t n, const T *source, T *target) {
  constexpr int64_t tile = 16;
  for (int64_t top = 0; top < n; top += tile)
    for (int64_t j = 0; j < n; ++j)
      for (int64_t i = top; i < std::min(top + tile, n); ++i)
        target[j * n + i] = source[i * n + j];
}

template <typename T>
void factorPlainly(int64_t n, T *a, int64_t *pivots) {
  for (int64_t step = 0; step < n; ++step) {
    int64_t best = step;
    for (int64_t i = step + 1; i < n; ++i)
      if (std::abs(a[i * n + step]) > std::abs(a[best * n + step]) || std::isnan(a[i * n + step]))
        best = i;
    pivots[step] = best;
    T *pivotRow = a + step * n;
    if (best != step)
      std::swap_ranges(pivotRow, pivotRow + n, a + best * n);
    for (int64_t i = step + 1; i < n; ++i) {
      T *row = a + i * n;
      T multiplier = row[step] = pivotRow[step] == 0 ? 0 : row[step] / pivotRow[step];
      for (int64_t j = step + 1; j < n; ++j)
        row[j] -= multiplier * pivotRow[j];
    }
  }
}

} // namespace

template <typename T>
int64_t lu(Context &context, const char *site, int64_t n, T *a, int64_t *pivots) {
  if (n == 0)
    return 0;
  const Blas<T> *blas = loadBlas<T>(context, site);
  if (!blas)
    return 1;
  Scratch<T> columns(context, site, {n, n});
  Scratch<int32_t> rows(context, site, {n});
  if (!columns || !rows)
    return 1;
  transpose<T>(n, a, columns);
  int size = static_cast<int>(n), info = 0;
  blas->getrf(&size, &size, columns, &size, rows, &info);
  // OpenBLAS multiplies by the reciprocal of a pivot, which a subnormal does not have.
  for (int64_t i = 0; i < n; ++i)
    if (std::fpclassify(columns[i * n + i]) == FP_SUBNORMAL || rows[i] <= i || rows[i] > n) {
      factorPlainly(n, a, pivots);
      return 0;
    }
  transpose<T>(n, columns, a);
  for (int64_t i = 0; i < n; ++i)
    pivots[i] = rows[i] - 1;
  return 0;
}

template int64_t lu(Context &, const char *, int64_t, float *, int64_t *);
template int64_t lu(Context &, const char *, int64_t, double *, int64_t *);

} // namespace cofactor
