// The symmetric eigenproblem. A large one takes the steps of LAPACK's `syevd`: reduce the matrix to
// tridiagonal form, solve that by divide and conquer, and transform the vectors back. The last step runs on
// the pool.
#include "runtime/linalg/Factorizations.h"
#include "runtime/linalg/Reflections.h"

#include <limits>
#include <numeric>

namespace cofactor {
namespace {

/// Divides the lower triangle by a power of 2 near its largest entry, and clears the rest. Returns that
/// power.
template <typename T>
T normalizeLower(Block<T> a) {
  T peak = std::numeric_limits<T>::min();
  for (int64_t j = 0; j < a.columns; ++j) {
    std::fill_n(&a(0, j), j, T(0));
    for (int64_t i = j; i < a.rows; ++i)
      peak = std::max(peak, std::abs(a(i, j)));
  }
  T unit = std::isfinite(peak) ? std::ldexp(T(1), std::ilogb(peak)) : 1, shrink = 1 / unit;
  for (int64_t j = 0; j < a.columns; ++j)
    std::transform(&a(j, j), &a(0, j) + a.rows, &a(j, j), [&](T entry) { return entry * shrink; });
  return unit;
}

template <typename T>
void fillWithNan(T *values, Block<T> vectors) {
  std::fill_n(values, vectors.rows, std::numeric_limits<T>::quiet_NaN());
  std::fill_n(vectors.data, vectors.rows * vectors.columns, std::numeric_limits<T>::quiet_NaN());
}

template <typename T>
int64_t eighByKernel(Context &context, const char *site, Source<T> a, T *values, Block<T> vectors) {
  int64_t n = a.rows, wanted = vectors.columns;
  PaddedColumns<T> matrix(context, site, n, n), basis(context, site, n, wanted);
  if (!matrix.block.data || !basis.block.data)
    return 1;
  copyBlock(a, matrix.block);
  T unit = normalizeLower(matrix.block), found[largestByKernel];
  bool isFinite = true;
  for (int64_t j = 0; j < n; ++j) {
    isFinite &= allFinite(&matrix.block(j, j), n - j);
    for (int64_t i = 0; i < j; ++i)
      matrix.block(i, j) = matrix.block(j, i);
  }
  if (!isFinite || !kernels<T>().diagonalize(matrix.block.data, n, matrix.stride, found,
                                             wanted ? basis.block.data : nullptr)) {
    fillWithNan(values, vectors);
    return 0;
  }
  int64_t order[largestByKernel];
  std::iota(order, order + n, 0);
  std::sort(order, order + n,
            [&](int64_t i, int64_t j) { return std::pair(found[i], i) < std::pair(found[j], j); });
  for (int64_t j = 0; j < n; ++j)
    values[j] = found[order[j]] * unit;
  for (int64_t j = 0; j < wanted; ++j)
    std::copy_n(&basis.block(0, order[j]), n, &matrix.block(0, j));
  copyBlock(matrix.block.part(0, 0, n, wanted), vectors);
  return 0;
}

} // namespace

template <typename T>
int64_t computeEigh(Context &context, const char *site, const EighArguments<T> &arguments) {
  auto [n, a, withVectors, values, vectors] = arguments;
  int64_t wanted = vectors.columns;
  if (n == 0)
    return 0;
  if (n <= largestByKernel)
    return eighByKernel(context, site, a, values, vectors);
  constexpr int64_t largestLapackBlock = 64;
  int64_t workSize = n * (wanted + largestLapackBlock), indexSize = 5 * n + 3;
  const Blas<T> *blas = loadBlas<T>(context, site);
  if (!blas || !fitsLapack(context, site, static_cast<double>(workSize)))
    return 1;
  Scratch<T> reducedStorage(context, site, {n, n}), basisStorage(context, site, {n, wanted}),
      work(context, site, {workSize});
  Scratch<T> offDiagonal(context, site, {n}), taus(context, site, {n});
  Scratch<int32_t> indices(context, site, {indexSize});
  if (!reducedStorage || !basisStorage || !work || !offDiagonal || !taus || !indices)
    return 1;
  auto reduced = Block<T>::columnMajor(reducedStorage, n, n),
       basis = Block<T>::columnMajor(basisStorage, n, wanted);
  copyBlock(a, reduced);
  T unit = normalizeLower(reduced);

  int info = 1;
  if (ByAddress order(n); allFinite(reduced.data, n * n)) {
    blas->sytrd("L", order, reduced.data, order, values, offDiagonal, taus, work, ByAddress(workSize), &info,
                1);
    blas->stedc(wanted ? "I" : "N", order, values, offDiagonal, basis.data, order, work, ByAddress(workSize),
                indices, ByAddress(indexSize), &info, 1);
  }
  if (info != 0) {
    fillWithNan(values, vectors);
    return 0;
  }
  std::transform(values, values + n, values, [&](T value) { return value * unit; });
  if (wanted && reflect<T>(context, site, reduced.part(1, 0), taus, basis.part(1, 0)))
    return 1;
  copyBlock(basis, vectors);
  return 0;
}

template int64_t computeEigh(Context &, const char *, const EighArguments<float> &);
template int64_t computeEigh(Context &, const char *, const EighArguments<double> &);

} // namespace cofactor
