#include "runtime/linalg/Reflections.h"

#include "runtime/execution/ParallelFor.h"

namespace cofactor {

template <typename T>
int64_t reflect(Context &context, const char *site, const Blas<T> &blas, Block<T> vectors, const T *taus,
                Transpose transpose, Block<T> target) {
  if (target.columns == 0)
    return 0;
  Scratch<T> triangle(context, site, {vectors.columns, vectors.columns});
  if (!triangle)
    return 1;
  ByAddress rows(vectors.rows), count(vectors.columns), stride(vectors.columnStride);
  blas.larft("F", "C", rows, count, vectors.data, stride, taus, triangle, count, 1, 1);

  constexpr int64_t narrowestShared = 32, widestPair = 256;
  int64_t panels = target.columns < narrowestShared ? 1 : 2 * ceilDiv(target.columns, widestPair);
  int64_t width = ceilDiv(target.columns, 4 * panels) * 4;
  double cycles = static_cast<double>(vectors.rows * vectors.columns * width) * sizeof(T) / 32;
  return parallelFor(
      context, ceilDiv(target.columns, width), cycles, [&](Context &worker, int64_t begin, int64_t end) {
        Scratch<T> work(worker, site, {width, vectors.columns});
        for (int64_t index = begin; work && index < end; ++index) {
          Block<T> panel = target.part(0, index * width, target.rows, width);
          blas.larfb("L", transpose == Transpose::Yes ? "T" : "N", "F", "C", rows, ByAddress(panel.columns),
                     count, vectors.data, stride, triangle, count, panel.data, ByAddress(panel.columnStride),
                     work, ByAddress(width), 1, 1, 1, 1);
        }
        return work ? 0 : 1;
      });
}

template int64_t reflect(Context &, const char *, const Blas<float> &, Block<float>, const float *, Transpose,
                         Block<float>);
template int64_t reflect(Context &, const char *, const Blas<double> &, Block<double>, const double *,
                         Transpose, Block<double>);

} // namespace cofactor
