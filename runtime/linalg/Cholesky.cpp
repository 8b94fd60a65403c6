// A recursive Cholesky factorization. It factors the top left half, solves for the block below it, subtracts
// that block's product from the rest, and factors the rest. Most of the work is then in solves and products,
// which run on the pool.
#include "runtime/linalg/Factorizations.h"
#include "runtime/linalg/TiledProduct.h"

#include <limits>

namespace cofactor {
namespace {

enum class Outcome : uint8_t { Factored, Indefinite, Fault };

template <typename T>
Outcome factor(Context &context, const char *site, Block<T> a) {
  if (a.rows <= largestByKernel) {
    PaddedColumns<T> copy(context, site, a.rows, a.rows);
    if (!copy.block.data)
      return Outcome::Fault;
    copyBlock(a, copy.block);
    if (!kernels<T>().factorCholesky(copy.block.data, a.rows, copy.stride))
      return Outcome::Indefinite;
    copyBlock(copy.block, a);
    return Outcome::Factored;
  }
  int64_t half = halved(a.rows);
  Block<T> corner = a.part(0, 0, half, half), below = a.part(half, 0, a.rows, half),
           rest = a.part(half, half);
  if (Outcome outcome = factor(context, site, corner); outcome != Outcome::Factored)
    return outcome;
  if (solveTriangular(context, site, corner, Triangle::Lower, Diagonal::Stored, below.transposed()) ||
      TiledProduct<T>{site, below, below.transposed(), rest, true}.runSymmetric(context, false))
    return Outcome::Fault;
  return factor(context, site, rest);
}

} // namespace

template <typename T>
int64_t computeCholesky(Context &context, const char *site, const CholeskyArguments<T> &arguments) {
  Block<T> a = arguments.a;
  Outcome outcome = a.rows == 0 ? Outcome::Factored : factor(context, site, a);
  for (int64_t i = 0; i < a.rows; ++i) {
    if (outcome == Outcome::Indefinite)
      std::fill_n(&a(i, 0), i + 1, std::numeric_limits<T>::quiet_NaN());
    std::fill_n(&a(i, i) + 1, a.rows - i - 1, T(0));
  }
  return outcome == Outcome::Fault;
}

template int64_t computeCholesky(Context &, const char *, const CholeskyArguments<float> &);
template int64_t computeCholesky(Context &, const char *, const CholeskyArguments<double> &);

} // namespace cofactor
