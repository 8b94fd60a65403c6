#include "runtime/linalg/Gemm.h"

#include "runtime/execution/ParallelFor.h"
#include "runtime/linalg/SemiringGemm.h"
#include "runtime/linalg/TiledProduct.h"

#include <climits>
#include <limits>
#include <utility>

namespace cofactor {
namespace {

/// Up to this many multiplications, plain loops beat a call to BLAS.
constexpr double tinyProduct = 200;

template <typename T>
double multiplications(const Product<T> &p) {
  return static_cast<double>(p.m) * static_cast<double>(p.n) * static_cast<double>(p.k);
}

template <typename T>
void multiplyPlainly(const Product<T> &p) {
  for (int64_t i = 0; i < p.m; ++i)
    for (int64_t j = 0; j < p.n; ++j) {
      const T *row = p.a.data + i * p.a.rowStride, *column = p.b.data + j * p.b.columnStride;
      T sum = p.adds ? p.c[i * p.n + j] : 0;
      for (int64_t q = 0; q < p.k; ++q)
        sum += row[q * p.a.columnStride] * column[q * p.b.rowStride];
      p.c[i * p.n + j] = sum;
    }
}

template <typename T>
int64_t realGemm(Context &context, const char *site, Product<T> p) {
  if (p.b.batchStride == 0 && (p.m == 1 || p.a.batchStride == p.m * p.a.rowStride)) {
    p.a.rowStride = p.m == 1 && p.batch > 1 ? p.a.batchStride : p.a.rowStride;
    p.m *= std::exchange(p.batch, 1);
  }
  if (multiplications(p) <= tinyProduct || p.n > INT_MAX)
    return parallelFor(context, p.batch, multiplications(p), [&](Context &, int64_t begin, int64_t end) {
      for (int64_t member = begin; member < end; ++member)
        multiplyPlainly(memberOf(p, member));
      return 0;
    });

  const Blas<T> *blas = loadBlas<T>(context, site);
  if (!blas)
    return 1;
  TiledProduct<T> tiled{*blas,
                        site,
                        {p.a.data, p.m, p.k, p.a.rowStride, p.a.columnStride},
                        {p.b.data, p.k, p.n, p.b.rowStride, p.b.columnStride},
                        Block<T>::rowMajor(p.c, p.m, p.n)};
  tiled.adds = p.adds;
  tiled.batch = {p.batch, p.a.batchStride, p.b.batchStride, p.m * p.n};
  // Half of a @ a.T is known from the other half.
  constexpr int64_t leastSymmetric = 48;
  if (!p.adds && p.a.data == p.b.data && p.m == p.n && p.a.rowStride == p.b.columnStride &&
      p.a.columnStride == p.b.rowStride && (p.batch == 1 || p.a.batchStride == p.b.batchStride) &&
      std::min(p.m, p.k) >= leastSymmetric)
    return tiled.runSymmetric(context, true);
  return tiled.run(context);
}

} // namespace

template <typename T>
int64_t gemm(Context &context, const char *site, cof_semiring_t semiring, const Product<T> &product) {
  if (product.batch == 0 || product.m == 0 || product.n == 0 || (product.k == 0 && product.adds))
    return 0;
  if (product.k == 0) {
    std::fill_n(product.c, product.batch * product.m * product.n,
                semiring == COF_REAL ? 0 : -std::numeric_limits<T>::infinity());
    return 0;
  }
  if (semiring == COF_REAL)
    return realGemm(context, site, product);
  return semiringGemm(context, site, semiring == COF_LOG, product, bestInstructionSet());
}

template int64_t gemm(Context &, const char *, cof_semiring_t, const Product<float> &);
template int64_t gemm(Context &, const char *, cof_semiring_t, const Product<double> &);

} // namespace cofactor
