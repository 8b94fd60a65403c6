// QR factors by panels of columns. LAPACK factors each, and the pool applies its reflections to the others.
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
  constexpr int64_t workSize = reflectionsPerBlock * reflectionsPerBlock;
  Scratch<T> factorStorage(context, site, {m, n}), basisStorage(context, site, {m, q.columns});
  Scratch<T> taus(context, site, {steps}), work(context, site, {workSize});
  if (!factorStorage || !basisStorage || !taus || !work)
    return 1;
  auto factors = Block<T>::columnMajor(factorStorage, m, n),
       basis = Block<T>::columnMajor(basisStorage, m, q.columns);
  copyBlock(a, factors);
  if (!allFinite(factors.data, m * n)) {
    for (Block<T> result : {q, r})
      std::fill_n(result.data, result.rows * result.columns, std::numeric_limits<T>::quiet_NaN());
    return 0;
  }

  auto panelAt = [&](int64_t first) {
    return factors.part(first, first, m, std::min(reflectionsPerBlock, steps - first));
  };
  for (int64_t first = 0; first < steps; first += reflectionsPerBlock) {
    Block<T> panel = panelAt(first);
    int info = 0;
    blas->geqrf(ByAddress(panel.rows), ByAddress(panel.columns), panel.data, ByAddress(m), taus + first, work,
                ByAddress(workSize), &info);
    if (reflect<T>(context, site, *blas, panel, taus + first, Transpose::Yes,
                   factors.part(first, first + panel.columns)))
      return 1;
  }
  copyBlock(factors.part(0, 0, r.rows), r);
  for (int64_t i = 1; i < r.rows; ++i)
    std::fill_n(&r(i, 0), std::min(i, n), T(0));

  std::fill_n(basis.data, m * basis.columns, T(0));
  for (int64_t i = 0; i < basis.columns; ++i)
    basis(i, i) = 1;
  // If the reflections are applied to the identity from the last to the first, each changes only the columns
  // from its own on.
  for (int64_t block = ceilDiv(steps, reflectionsPerBlock); block-- > 0;) {
    int64_t first = block * reflectionsPerBlock;
    if (reflect<T>(context, site, *blas, panelAt(first), taus + first, Transpose::No,
                   basis.part(first, first)))
      return 1;
  }
  copyBlock(basis, q);
  return 0;
}

template int64_t computeQr(Context &, const char *, const QrArguments<float> &);
template int64_t computeQr(Context &, const char *, const QrArguments<double> &);

} // namespace cofactor
