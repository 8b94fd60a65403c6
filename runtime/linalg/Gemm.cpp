#include "runtime/linalg/Gemm.h"

#include "runtime/execution/ParallelFor.h"
#include "runtime/linalg/SemiringGemm.h"
#include "runtime/linalg/TiledProduct.h"

#include <limits>
#include <utility>

namespace cofactor {
namespace {

template <typename T>
int64_t multiplyBatchElement(Context &context, const char *site, const Product<T> &p, int64_t t) {
  return multiplyByKernel<T>(context, site,
                             {p.m, p.n, p.k, p.a.data + t * p.a.batchStride, p.a.rowStride, p.a.columnStride,
                              p.b.data + t * p.b.batchStride, p.b.rowStride, p.b.columnStride,
                              p.c + t * p.m * p.n, p.n, p.adds ? Update::Add : Update::Replace});
}

template <typename T>
[[gnu::noinline]] int64_t realGemm(Context &context, const char *site, Product<T> p) {
  if (p.b.batchStride == 0 && (p.m == 1 || p.a.batchStride == p.m * p.a.rowStride)) {
    p.a.rowStride = p.m == 1 && p.batch > 1 ? p.a.batchStride : p.a.rowStride;
    p.m *= std::exchange(p.batch, 1);
  }
  // Too small to be cut into tiles.
  constexpr double mostWhole = 1 << 18, cyclesOfCall = 30;
  double work = static_cast<double>(p.m) * static_cast<double>(p.n) * static_cast<double>(p.k);
  if (work <= mostWhole && suitsOwnKernel(p.m, p.n))
    return parallelFor(context, p.batch, cyclesOfCall + work * sizeof(T) / 128,
                       [&](Context &worker, int64_t begin, int64_t end) {
                         for (int64_t t = begin; t < end; ++t)
                           if (multiplyBatchElement(worker, site, p, t))
                             return 1;
                         return 0;
                       });

  TiledProduct<T> tiled{site,
                        {p.a.data, p.m, p.k, p.a.rowStride, p.a.columnStride},
                        {p.b.data, p.k, p.n, p.b.rowStride, p.b.columnStride},
                        Block<T>::rowMajor(p.c, p.m, p.n)};
  tiled.adds = p.adds;
  tiled.batch = {p.batch, p.a.batchStride, p.b.batchStride, p.m * p.n};
  // Half of a symmetric product is known from the other half. That saves nothing while a row fits one vector.
  int64_t leastSymmetric = p.b.columnStride == 1 ? 17 : 64;
  if (!p.adds && p.m == p.n && p.m >= leastSymmetric && (p.isSymmetric || tiled.isTimesOwnTranspose()))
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
  // A loop over small tensors would spend as long on the way to the kernel as in it.
  constexpr int64_t shortSide = 16, longSide = 128;
  if (semiring == COF_REAL)
    return product.batch == 1 && std::min(product.m, product.n) <= shortSide &&
                   std::max({product.m, product.n, product.k}) <= longSide
               ? multiplyBatchElement(context, site, product, 0)
               : realGemm(context, site, product);
  return semiringGemm(context, site, semiring == COF_LOG, product, bestInstructionSet());
}

template int64_t gemm(Context &, const char *, cof_semiring_t, const Product<float> &);
template int64_t gemm(Context &, const char *, cof_semiring_t, const Product<double> &);

} // namespace cofactor
