// QR factors by Householder reflections.
#include "runtime/linalg/Factorizations.h"
#include "runtime/linalg/Reflections.h"

#include <limits>

namespace cofactor {

template <typename T>
int64_t computeQr(Context &context, const char *site, const QrArguments<T> &arguments) {
  Source<T> a = arguments.a;
  Block<T> q = arguments.q, r = arguments.r;
  int64_t m = a.rows, n = a.columns, steps = std::min(m, n);
  if (q.columns == 0)
    return 0;
  const Blas<T> *blas = loadBlas<T>(context, site);
  if (!blas || !fitsLapack(context, site, static_cast<double>(std::max(m, n))))
    return 1;
  Scratch<T> factorStorage(context, site, {m, n}), basisStorage(context, site, {m, q.columns});
  Scratch<T> taus(context, site, {steps});
  if (!factorStorage || !basisStorage || !taus)
    return 1;
  auto factors = Block<T>::columnMajor(factorStorage, m, n),
       basis = Block<T>::columnMajor(basisStorage, m, q.columns);
  copyBlock(a, factors);
  if (!allFinite(factors.data, m * n)) {
    for (Block<T> result : {q, r})
      std::fill_n(result.data, result.rows * result.columns, std::numeric_limits<T>::quiet_NaN());
    return 0;
  }

  if (triangularize<T>(context, site, *blas, factors, taus))
    return 1;
  copyBlock(factors.part(0, 0, r.rows), r);
  for (int64_t i = 1; i < r.rows; ++i)
    std::fill_n(&r(i, 0), std::min(i, n), T(0));

  std::fill_n(basis.data, m * basis.columns, T(0));
  for (int64_t i = 0; i < basis.columns; ++i)
    basis(i, i) = 1;
  if (reflect<T>(context, site, factors, taus, basis, /*isTargetUpper=*/true))
    return 1;
  copyBlock(basis, q);
  return 0;
}

template int64_t computeQr(Context &, const char *, const QrArguments<float> &);
template int64_t computeQr(Context &, const char *, const QrArguments<double> &);

} // namespace cofactor
