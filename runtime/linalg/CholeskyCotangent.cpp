// The backward pass of the recursive Cholesky factorization, which takes twice its flops: a sixth of those of
// the closed formula (Murray, 2016). With l = [[d, 0], [c, e]] the forward steps are
//
//     d = cholesky(a11),   c = a21 @ inv(d).T,   e = cholesky(a22 - c @ c.T)
//
// and this reverses them in turn. Until the end, `g` holds twice the symmetric cotangent.
#include "runtime/linalg/Factorizations.h"
#include "runtime/linalg/TiledProduct.h"

namespace cofactor {
namespace {

/// The same steps, where `d` is one entry.
template <typename T>
void reverseByColumns(Source<T> l, Block<T> g) {
  for (int64_t j = l.rows; j-- > 0;) {
    for (int64_t i = j + 1; i < l.rows; ++i) {
      T rest = g(i, j);
      for (int64_t k = j + 1; k < l.rows; ++k)
        rest -= g(i, k) * l(k, j);
      g(i, j) = g(j, i) = rest / l(j, j);
      g(j, j) -= g(i, j) * l(i, j);
    }
    g(j, j) /= l(j, j);
  }
}

template <typename T>
int64_t reverse(Context &context, const char *site, Source<T> l, Block<T> g) {
  constexpr int64_t largestByColumns = 16;
  if (l.rows <= largestByColumns)
    return reverseByColumns(l, g), 0;
  int64_t half = halved(l.rows);
  Source<T> d = l.part(0, 0, half, half), c = l.part(half, 0, l.rows, half);
  Block<T> corner = g.part(0, 0, half, half), beside = g.part(0, half, half),
           below = g.part(half, 0, l.rows, half), rest = g.part(half, half);
  copyBlock(below.transposed(), beside);
  if (reverse(context, site, l.part(half, half), rest) ||
      TiledProduct<T>{site, c.transposed(), rest, beside, true}.run(context) ||
      solveTriangular(context, site, d.transposed(), Triangle::Upper, Diagonal::Stored, beside) ||
      TiledProduct<T>{site, beside, c, corner, true}.runSymmetric(context, false))
    return 1;
  copyBlock(beside.transposed(), below);
  return reverse(context, site, d, corner);
}

} // namespace

template <typename T>
int64_t computeCholeskyCotangent(Context &context, const char *site,
                                 const CholeskyCotangentArguments<T> &arguments) {
  auto [n, l, g] = arguments;
  if (reverse(context, site, l, g))
    return 1;
  for (int64_t i = 0; i < n * n; ++i)
    g.data[i] /= 2;
  return 0;
}

template int64_t computeCholeskyCotangent(Context &, const char *, const CholeskyCotangentArguments<float> &);
template int64_t computeCholeskyCotangent(Context &, const char *,
                                          const CholeskyCotangentArguments<double> &);

} // namespace cofactor
