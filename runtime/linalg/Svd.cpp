// Singular values by LAPACK's `gesdd`. It sees the transpose of a row-major matrix, so its U is our V
// transposed and no result is copied. A long matrix is first reduced to a triangle, on the pool.
#include "runtime/linalg/Factorizations.h"
#include "runtime/linalg/Reflections.h"

#include <limits>

namespace cofactor {

/// Whether the sums of a contiguous matrix's entries are far from overflow and underflow. `gesdd` scales any
/// other.
template <typename T>
static bool isModerate(Block<T> a) {
  auto [least, most] = kernels<T>().extremes(a.data, a.rows * a.columns);
  T peak = std::max<T>(-least, most), limit = std::sqrt(std::numeric_limits<T>::max());
  return peak < limit && peak > 1 / limit;
}

/// With a = q @ r for a tall `a`, the left vectors are `q` times those of the square `r`. The rest is that of
/// `r`.
template <typename T>
static int64_t decomposeTall(Context &context, const char *site, const Blas<T> &blas, Block<T> a, T *values,
                             Block<T> u, Block<T> vt) {
  int64_t m = a.rows, n = a.columns, side = u.columns > 0 ? n : 0;
  Scratch<T> taus(context, site, {n}), squares(context, site, {3, n, n}),
      basisStorage(context, site, {m, u.columns});
  if (!taus || !squares || !basisStorage || triangularize<T>(context, site, blas, a, taus))
    return 1;
  auto r = Block<T>::rowMajor(squares, n, n), left = Block<T>::rowMajor(squares + n * n, n, side),
       right = Block<T>::rowMajor(squares + 2 * n * n, side, n),
       basis = Block<T>::columnMajor(basisStorage, m, u.columns);
  copyBlock(a.part(0, 0, n), r);
  for (int64_t i = 1; i < n; ++i)
    std::fill_n(&r(i, 0), i, T(0));
  if (computeSvd<T>(context, site, {n, n, r, side > 0, false, values, left, right}))
    return 1;
  if (side == 0)
    return 0;
  std::fill_n(basis.data, m * basis.columns, T(0));
  copyBlock(left, basis.part(0, 0, n, n));
  for (int64_t i = n; i < basis.columns; ++i)
    basis(i, i) = 1;
  if (reflect<T>(context, site, a, taus, basis))
    return 1;
  copyBlock(basis, u);
  copyBlock(right, vt);
  return 0;
}

template <typename T>
int64_t computeSvd(Context &context, const char *site, const SvdArguments<T> &arguments) {
  auto [m, n, a, withVectors, complete, values, u, vt] = arguments;
  int64_t few = std::min(m, n), many = std::max(m, n);
  if (few == 0) {
    for (Block<T> basis : {u, vt})
      for (int64_t i = 0; i < basis.rows * basis.columns; ++i)
        basis.data[i] = i % (basis.columns + 1) == 0;
    return 0;
  }
  bool isComplete = u.columns == m && vt.rows == n;
  // LAPACK's own query gives a float, which may round down. This is the documented minimum, with room for
  // blocks.
  constexpr int64_t block = 64;
  int64_t workSize =
      (withVectors ? 4 * few * few : 0) + 2 * block * few + (isComplete || many < 2 * few ? block : 1) * many;
  const Blas<T> *blas = loadBlas<T>(context, site);
  if (!blas || !fitsLapack(context, site, static_cast<double>(workSize)))
    return 1;
  Scratch<T> copy(context, site, {m, n}), work(context, site, {workSize});
  Scratch<int32_t> indices(context, site, {8, few});
  if (!copy || !work || !indices)
    return 1;
  bool isLong = 2 * many >= 3 * few;
  Block<T> matrix = isLong && m > n ? Block<T>::columnMajor(copy, m, n) : Block<T>::rowMajor(copy, m, n);
  copyBlock(a, matrix);
  bool isFinite = allFinite<T>(copy, m * n);
  if (isLong && isFinite && isModerate(matrix))
    return m > n ? decomposeTall<T>(context, site, *blas, matrix, values, u, vt)
                 : decomposeTall<T>(context, site, *blas, matrix.transposed(), values, vt.transposed(),
                                    u.transposed());
  if (matrix.columnStride != 1)
    copyBlock(a, Block<T>::rowMajor(copy, m, n));

  int info = 1;
  if (isFinite)
    blas->gesdd(!withVectors ? "N"
                : isComplete ? "A"
                             : "S",
                ByAddress(n), ByAddress(m), copy, ByAddress(n), values, vt.data, ByAddress(n), u.data,
                ByAddress(std::max<int64_t>(u.columns, 1)), work, ByAddress(workSize), indices, &info, 1);
  if (info != 0)
    for (Block<T> result : {Block<T>::rowMajor(values, 1, few), u, vt})
      std::fill_n(result.data, result.rows * result.columns, std::numeric_limits<T>::quiet_NaN());
  return 0;
}

template int64_t computeSvd(Context &, const char *, const SvdArguments<float> &);
template int64_t computeSvd(Context &, const char *, const SvdArguments<double> &);

} // namespace cofactor
