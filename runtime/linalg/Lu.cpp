// LU factors by halves of the columns. LAPACK factors narrow panels, and the rest is products and solves on
// the pool.
#include "runtime/linalg/Factorizations.h"
#include "runtime/linalg/TiledProduct.h"

namespace cofactor {
namespace {

template <typename T>
void factorPlainly(Block<T> a, int64_t *pivots) {
  for (int64_t step = 0; step < a.columns; ++step) {
    int64_t best = step;
    for (int64_t i = step + 1; i < a.rows; ++i)
      if (std::abs(a(i, step)) > std::abs(a(best, step)) || std::isnan(a(i, step)))
        best = i;
    pivots[step] = best;
    T *pivotRow = &a(step, 0);
    if (best != step)
      std::swap_ranges(pivotRow, pivotRow + a.columns, &a(best, 0));
    for (int64_t i = step + 1; i < a.rows; ++i) {
      T *row = &a(i, 0);
      T multiplier = row[step] = pivotRow[step] == 0 ? 0 : row[step] / pivotRow[step];
      for (int64_t j = step + 1; j < a.columns; ++j)
        row[j] -= multiplier * pivotRow[j];
    }
  }
}

template <typename T>
struct Elimination {
  Context &context;
  const char *site;
  const Blas<T> &blas;
  Block<T> a;
  int64_t *pivots;

  /// Factors `width` columns from `first` on, and swaps the same rows in all the others.
  int64_t factorPanel(int64_t first, int64_t width) const {
    Block<T> panel = a.part(first, first, a.rows, width);
    Scratch<T> storage(context, site, {panel.rows, width});
    Scratch<int32_t> rows(context, site, {width});
    if (!storage || !rows)
      return 1;
    auto columns = Block<T>::columnMajor(storage, panel.rows, width);
    copyBlock(panel, columns);
    int info = 0;
    blas.getrf(ByAddress(panel.rows), ByAddress(width), storage, ByAddress(panel.rows), rows, &info);
    // OpenBLAS multiplies by the reciprocal of a pivot, which a subnormal does not have.
    bool isSound = true;
    for (int64_t i = 0; i < width; ++i) {
      isSound &= std::fpclassify(columns(i, i)) != FP_SUBNORMAL && rows[i] > i && rows[i] <= panel.rows;
      pivots[first + i] = rows[i] - 1;
    }
    isSound ? copyBlock(columns, panel) : factorPlainly(panel, pivots + first);

    for (int64_t i = first; i < first + width; ++i) {
      pivots[i] += first;
      if (T *upper = &a(i, 0), *lower = &a(pivots[i], 0); upper != lower) {
        std::swap_ranges(upper, upper + first, lower);
        std::swap_ranges(upper + first + width, upper + a.columns, lower + first + width);
      }
    }
    return 0;
  }

  int64_t factor(int64_t first, int64_t width) const {
    constexpr int64_t largestDirect = 192, widestPanel = 32;
    if (width <= widestPanel || a.rows <= largestDirect)
      return factorPanel(first, width);
    int64_t half = ceilDiv(width, 32) * 16, second = first + half;
    Block<T> right = a.part(first, second, half, width - half),
             rest = a.part(second, second, a.rows, width - half);
    return factor(first, half) ||
           solveTriangular(context, site, a.part(first, first, half, half), Triangle::Lower, Diagonal::Unit,
                           right) ||
           TiledProduct<T>{blas, site, a.part(second, first, a.rows, half), right, rest, true}.run(context) ||
           factor(second, width - half);
  }
};

} // namespace

template <typename T>
int64_t lu(Context &context, const char *site, int64_t n, T *a, int64_t *pivots) {
  if (n == 0)
    return 0;
  const Blas<T> *blas = loadBlas<T>(context, site);
  return blas ? Elimination<T>{context, site, *blas, Block<T>::rowMajor(a, n, n), pivots}.factor(0, n) : 1;
}

template int64_t lu(Context &, const char *, int64_t, float *, int64_t *);
template int64_t lu(Context &, const char *, int64_t, double *, int64_t *);

} // namespace cofactor
