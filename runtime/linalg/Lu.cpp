// A recursive LU factorization, which splits the columns in two. A vector kernel factors narrow panels, and
// the rest of the work is in solves and products, which run on the pool.
#include "runtime/linalg/Factorizations.h"
#include "runtime/linalg/TiledProduct.h"

namespace cofactor {
namespace {

template <typename T>
struct Halving {
  Context &context;
  const char *site;
  Block<T> a;
  int64_t *pivots;

  /// Factors `width` columns from `first` on, and swaps the same rows in all the others.
  int64_t factorPanel(int64_t first, int64_t width) const {
    Block<T> panel = a.part(first, first, a.rows, width);
    PaddedColumns<T> copy(context, site, panel.rows, width);
    if (!copy.block.data)
      return 1;
    copyBlock(panel, copy.block);
    kernels<T>().factorLu(copy.block.data, panel.rows, width, copy.stride, pivots + first);
    copyBlock(copy.block, panel);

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
    constexpr int64_t widestPanel = 32;
    if (width <= widestPanel || a.rows <= largestByKernel)
      return factorPanel(first, width);
    int64_t half = halved(width), second = first + half;
    Block<T> right = a.part(first, second, half, width - half),
             rest = a.part(second, second, a.rows, width - half);
    return factor(first, half) ||
           solveTriangular(context, site, a.part(first, first, half, half), Triangle::Lower, Diagonal::Unit,
                           right) ||
           TiledProduct<T>{site, a.part(second, first, a.rows, half), right, rest, true}.run(context) ||
           factor(second, width - half);
  }
};

} // namespace

template <typename T>
int64_t computeLu(Context &context, const char *site, const LuArguments<T> &arguments) {
  auto [n, a, pivots] = arguments;
  return n == 0 ? 0 : Halving<T>{context, site, a, pivots}.factor(0, n);
}

template int64_t computeLu(Context &, const char *, const LuArguments<float> &);
template int64_t computeLu(Context &, const char *, const LuArguments<double> &);

} // namespace cofactor
