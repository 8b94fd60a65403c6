// Singular values by LAPACK's `gesdd`. It sees the transpose of a row-major matrix, so its U is our V
// transposed and no result is copied.
#include "runtime/linalg/Factorizations.h"

#include <limits>

namespace cofactor {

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
  copyBlock(a, Block<T>::rowMajor(copy, m, n));

  int info = 1;
  if (allFinite<T>(copy, m * n))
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
