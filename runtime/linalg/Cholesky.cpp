// The Cholesky factor by halves, which leaves most of the work to products and solves on the pool.
#include "runtime/linalg/Factorizations.h"
#include "runtime/linalg/TiledProduct.h"

#include <limits>

namespace cofactor {
namespace {

enum class Outcome : uint8_t { Factored, Indefinite, Fault };

template <typename T>
Outcome factor(Context &context, const char *site, const Blas<T> &blas, Block<T> a) {
  constexpr int64_t largestDirect = 64;
  if (a.rows <= largestDirect) {
    int info = 0;
    blas.potrf("U", ByAddress(a.rows), a.data, ByAddress(a.rowStride), &info, 1);
    return info == 0 ? Outcome::Factored : Outcome::Indefinite;
  }
  int64_t half = ceilDiv(a.rows, 32) * 16;
  Block<T> corner = a.part(0, 0, half, half), below = a.part(half, 0, a.rows, half),
           rest = a.part(half, half);
  if (Outcome outcome = factor(context, site, blas, corner); outcome != Outcome::Factored)
    return outcome;
  if (solveTriangular(context, site, corner, Triangle::Lower, Diagonal::Stored, below.transposed()) ||
      TiledProduct<T>{blas, site, below, below.transposed(), rest, true}.runSymmetric(context, false))
    return Outcome::Fault;
  return factor(context, site, blas, rest);
}

} // namespace

template <typename T>
int64_t cholesky(Context &context, const char *site, Block<T> a) {
  if (a.rows == 0)
    return 0;
  const Blas<T> *blas = loadBlas<T>(context, site);
  Outcome outcome = blas ? factor(context, site, *blas, a) : Outcome::Fault;
  for (int64_t i = 0; i < a.rows && outcome == Outcome::Indefinite; ++i)
    std::fill_n(&a(i, 0), i + 1, std::numeric_limits<T>::quiet_NaN());
  return outcome == Outcome::Fault;
}

template int64_t cholesky(Context &, const char *, Block<float>);
template int64_t cholesky(Context &, const char *, Block<double>);

} // namespace cofactor
