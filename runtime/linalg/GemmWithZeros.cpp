// A product inside a derivative, in which some zeros win over inf and NaN. It differs from the plain product
// only where that is NaN, so the plain one runs first, and only such entries are computed again.
#include "runtime/linalg/Gemm.h"

namespace cofactor {
namespace {

template <typename T>
bool isFinite(const Matrices<T> &x, int64_t batch, int64_t rows, int64_t columns) {
  for (int64_t t = 0; t < (x.batchStride == 0 ? 1 : batch); ++t) {
    Source<T> matrix{x.data + t * x.batchStride, rows, columns, x.rowStride, x.columnStride};
    if (matrix.columnStride != 1)
      matrix = matrix.transposed();
    if (matrix.columnStride == 1 && matrix.rowStride == matrix.columns)
      matrix = Source<T>::rowMajor(matrix.data, 1, rows * columns);
    // Any other operand is rare, and takes the way that is always right.
    for (int64_t i = 0; i < matrix.rows; ++i)
      if (matrix.columnStride != 1 || !allFinite(&matrix(i, 0), matrix.columns))
        return false;
  }
  return true;
}

template <typename T>
T entryOf(const Product<T> &p, int64_t zeros, int64_t i, int64_t j) {
  auto wins = [zeros](T x, int64_t all, int64_t negative) {
    return x == 0 && (zeros & (std::signbit(x) ? all | negative : all));
  };
  double sum = 0;
  for (int64_t q = 0; q < p.k; ++q) {
    T a = p.a.data[i * p.a.rowStride + q * p.a.columnStride],
      b = p.b.data[q * p.b.rowStride + j * p.b.columnStride];
    if (!wins(a, COF_ZEROS_OF_A, COF_NEGATIVE_ZEROS_OF_A) &&
        !wins(b, COF_ZEROS_OF_B, COF_NEGATIVE_ZEROS_OF_B))
      sum += a * b;
  }
  return static_cast<T>(sum);
}

template <typename T>
void correctNans(const Product<T> &p, int64_t zeros) {
  for (int64_t t = 0; t < p.batch; ++t) {
    Product<T> one = batchElement(p, t);
    for (int64_t i = 0; i < p.m * p.n; ++i)
      if (std::isnan(one.c[i]))
        one.c[i] = entryOf(one, zeros, i / p.n, i % p.n);
  }
}

} // namespace

template <typename T>
int64_t gemmWithZeros(Context &context, const char *site, int64_t zeros, const Product<T> &p) {
  int64_t count = p.batch * p.m * p.n;
  // Only inf or NaN opposite such zeros can matter. Looking there first pays if those operands are the
  // smaller, and is the only way if the result is added to something.
  bool testsA = zeros & (COF_ZEROS_OF_B | COF_NEGATIVE_ZEROS_OF_B),
       testsB = zeros & (COF_ZEROS_OF_A | COF_NEGATIVE_ZEROS_OF_A);
  bool testsFirst = p.adds || (testsA * p.m + testsB * p.n) * p.k < p.m * p.n;
  if (count == 0 || (testsFirst && (!testsA || isFinite(p.a, p.batch, p.m, p.k)) &&
                     (!testsB || isFinite(p.b, p.batch, p.k, p.n))))
    return gemm(context, site, COF_REAL, p);
  if (!p.adds) {
    if (gemm(context, site, COF_REAL, p))
      return 1;
    if (!allFinite(p.c, count))
      correctNans(p, zeros);
    return 0;
  }
  Scratch<T> terms(context, site, {count});
  if (!terms || gemmWithZeros<T>(context, site, zeros, {p.batch, p.m, p.n, p.k, p.a, p.b, terms}))
    return 1;
  for (int64_t i = 0; i < count; ++i)
    p.c[i] += terms[i];
  return 0;
}

template int64_t gemmWithZeros(Context &, const char *, int64_t, const Product<float> &);
template int64_t gemmWithZeros(Context &, const char *, int64_t, const Product<double> &);

} // namespace cofactor
