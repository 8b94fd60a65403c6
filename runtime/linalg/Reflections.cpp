#include "runtime/linalg/Reflections.h"

#include "runtime/execution/ParallelFor.h"
#include "runtime/linalg/TiledProduct.h"

namespace cofactor {
namespace {

/// How many reflections are applied at once, and how many columns LAPACK factors with products of a matrix
/// and a vector.
constexpr int64_t reflectionsPerBlock = 48, widestByLapack = 8;

/// Replaces the upper triangle of `v.T @ v` by the triangle t for which the reflections multiply to `1 - v @
/// t @ v.T`.
template <typename T>
void makeTriangle(Block<T> gram, const T *taus) {
  for (int64_t j = 0; j < gram.columns; ++j) {
    T column[reflectionsPerBlock] = {};
    for (int64_t q = 0; q < j; ++q)
      for (int64_t i = 0; i <= q; ++i)
        column[i] -= gram.data[q * gram.rows + i] * gram(q, j);
    column[j] = 1;
    for (int64_t i = 0; i < gram.rows; ++i)
      gram(i, j) = taus[j] * column[i];
  }
}

/// For at most reflectionsPerBlock reflections. The products are those of the transposes, which are
/// row-major.
template <typename T>
int64_t reflectByBlock(Context &context, const char *site, Block<T> vectors, const T *taus,
                       Transpose transpose, Block<T> target) {
  int64_t rows = vectors.rows, count = vectors.columns;
  if (target.columns == 0)
    return 0;
  Scratch<T> byColumns(context, site, {count, rows}), byRows(context, site, {rows, count}),
      triangle(context, site, {count, count});
  if (!byColumns || !byRows || !triangle)
    return 1;
  auto v = Block<T>::columnMajor(byColumns, rows, count), t = Block<T>::columnMajor(triangle, count, count);
  for (int64_t j = 0; j < count; ++j) {
    std::fill_n(&v(0, j), j, T(0));
    std::copy_n(&vectors(j, j), rows - j, &v(j, j));
    v(j, j) = 1;
  }
  auto rowsOfV = Block<T>::rowMajor(byRows, rows, count);
  copyBlock(v, rowsOfV);
  if (TiledProduct<T>{site, v.transposed(), rowsOfV, t.transposed()}.run(context))
    return 1;
  makeTriangle(t, taus);

  // A panel of the target stays in the cache between its two uses.
  constexpr int64_t narrowestShared = 32, widestPair = 192;
  int64_t panels = target.columns < narrowestShared ? 1 : 2 * ceilDiv(target.columns, widestPair);
  int64_t width = ceilDiv(target.columns, 6 * panels) * 6;
  double cycles = static_cast<double>(rows * count * width) * sizeof(T) / 64;
  return parallelFor(
      context, ceilDiv(target.columns, width), cycles, [&](Context &worker, int64_t begin, int64_t end) {
        Scratch<T> work(worker, site, {2, width, count});
        for (int64_t index = begin; work && index < end; ++index) {
          Block<T> panel = target.part(0, index * width, rows, width).transposed();
          auto along = Block<T>::rowMajor(work, panel.rows, count),
               scaled = Block<T>::rowMajor(work + width * count, panel.rows, count);
          if (TiledProduct<T>{site, panel, rowsOfV, along}.run(worker) ||
              TiledProduct<T>{site, along, transpose == Transpose::Yes ? t : t.transposed(), scaled}.run(
                  worker) ||
              TiledProduct<T>{site, scaled, v.transposed(), panel, /*subtracts=*/true}.run(worker))
            return 1;
        }
        return work ? 0 : 1;
      });
}

} // namespace

template <typename T>
int64_t triangularize(Context &context, const char *site, const Blas<T> &blas, Block<T> a, T *taus) {
  int64_t steps = std::min(a.rows, a.columns);
  // A small panel gains nothing from products of matrices.
  constexpr int64_t mostEntriesByLapack = 4096;
  if (a.columns <= widestByLapack ||
      (a.columns <= reflectionsPerBlock && a.rows * a.columns <= mostEntriesByLapack)) {
    T work[reflectionsPerBlock];
    int info = 0;
    blas.geqrf(ByAddress(a.rows), ByAddress(a.columns), a.data, ByAddress(a.columnStride), taus, work,
               ByAddress(reflectionsPerBlock), &info);
    return 0;
  }
  int64_t width = a.columns > reflectionsPerBlock ? reflectionsPerBlock : widestByLapack;
  for (int64_t first = 0; first < steps; first += width) {
    Block<T> panel = a.part(first, first, a.rows, std::min(width, steps - first));
    if (triangularize(context, site, blas, panel, taus + first) ||
        reflectByBlock(context, site, panel, taus + first, Transpose::Yes,
                       a.part(first, first + panel.columns)))
      return 1;
  }
  return 0;
}

template <typename T>
int64_t reflect(Context &context, const char *site, Block<T> vectors, const T *taus, Block<T> target,
                bool isTargetUpper) {
  int64_t steps = std::min(vectors.rows, vectors.columns);
  for (int64_t block = ceilDiv(steps, reflectionsPerBlock); block-- > 0;) {
    int64_t first = block * reflectionsPerBlock;
    if (reflectByBlock(context, site,
                       vectors.part(first, first, vectors.rows, std::min(reflectionsPerBlock, steps - first)),
                       taus + first, Transpose::No, target.part(first, isTargetUpper ? first : 0)))
      return 1;
  }
  return 0;
}

template int64_t triangularize(Context &, const char *, const Blas<float> &, Block<float>, float *);
template int64_t triangularize(Context &, const char *, const Blas<double> &, Block<double>, double *);
template int64_t reflect(Context &, const char *, Block<float>, const float *, Block<float>, bool);
template int64_t reflect(Context &, const char *, Block<double>, const double *, Block<double>, bool);

} // namespace cofactor
