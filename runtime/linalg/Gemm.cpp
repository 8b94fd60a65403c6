// Real products. BLAS runs on one thread, and our pool hands it tiles of the result. The tiles depend on the
// sizes alone, so the number of threads never changes a rounding.
#include "runtime/linalg/Gemm.h"

#include "runtime/execution/ParallelFor.h"
#include "runtime/linalg/Blas.h"
#include "runtime/linalg/SemiringGemm.h"

#include <climits>
#include <limits>
#include <utility>

namespace cofactor {
namespace {

/// Up to this many multiplications, plain loops beat a call to BLAS.
constexpr double tinyProduct = 200;
/// The longest inner size of one call to BLAS, whose integers have 32 bits.
constexpr int64_t maxInnerSize = int64_t{1} << 30;

int64_t ceilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }

template <typename T>
double multiplications(const Product<T> &p) {
  return static_cast<double>(p.m) * static_cast<double>(p.n) * static_cast<double>(p.k);
}

template <typename T>
void multiplyPlainly(const Product<T> &p) {
  for (int64_t i = 0; i < p.m; ++i)
    for (int64_t j = 0; j < p.n; ++j) {
      const T *row = p.a.data + i * p.a.rowStride, *column = p.b.data + j * p.b.columnStride;
      T sum = 0;
      for (int64_t q = 0; q < p.k; ++q)
        sum += row[q * p.a.columnStride] * column[q * p.b.rowStride];
      p.c[i * p.n + j] = sum;
    }
}

struct Layout {
  Transpose transpose;
  int leading;
};

/// How BLAS can read these matrices in place, if it can.
template <typename T>
std::optional<Layout> layoutOf(const Matrices<T> &matrices, int64_t rows, int64_t columns) {
  auto leadingStride = [](int64_t outer, int64_t outerStride, int64_t inner, int64_t innerStride) {
    int64_t stride = outer == 1 ? inner : outerStride;
    return (inner == 1 || innerStride == 1) && stride >= inner && stride <= INT_MAX ? static_cast<int>(stride)
                                                                                    : 0;
  };
  if (int leading = leadingStride(rows, matrices.rowStride, columns, matrices.columnStride))
    return Layout{Transpose::No, leading};
  if (int leading = leadingStride(columns, matrices.columnStride, rows, matrices.rowStride))
    return Layout{Transpose::Yes, leading};
  return std::nullopt;
}

template <typename T>
Matrices<T> pack(const Matrices<T> &source, int64_t rows, int64_t columns, T *target) {
  for (int64_t i = 0; i < rows; ++i)
    for (int64_t j = 0; j < columns; ++j)
      target[i * columns + j] = source.data[i * source.rowStride + j * source.columnStride];
  return {target, 0, columns, 1};
}

/// y += matrix @ x. Unlike gemm, it does not first copy the matrix.
template <typename T>
void addMatrixTimesVector(const Blas<T> &blas, int rows, int columns, const T *matrix, Layout layout,
                          const T *x, int xStride, T *y, int yStride) {
  if (layout.transpose == Transpose::Yes)
    std::swap(rows, columns);
  blas.gemv(Order::RowMajor, layout.transpose, rows, columns, 1, matrix, layout.leading, x, xStride, 1, y,
            yStride);
}

/// One tile, whose result has rows `stride` apart.
template <typename T>
int64_t multiplyTile(Context &context, const char *site, const Blas<T> &blas, Product<T> p, int stride,
                     bool adds) {
  std::optional<Layout> a = layoutOf(p.a, p.m, p.k), b = layoutOf(p.b, p.k, p.n);
  if (!a || !b) {
    int64_t rows = a ? p.k : p.m, columns = a ? p.n : p.k;
    Scratch<T> packed(context, site, {rows, columns});
    if (!packed)
      return 1;
    Matrices<T> &operand = a ? p.b : p.a;
    operand = pack<T>(operand, rows, columns, packed);
    return multiplyTile(context, site, blas, p, stride, adds);
  }
  auto m = static_cast<int>(p.m), n = static_cast<int>(p.n), k = static_cast<int>(p.k);
  if (m > 1 && n > 1) {
    blas.gemm(Order::RowMajor, a->transpose, b->transpose, m, n, k, 1, p.a.data, a->leading, p.b.data,
              b->leading, adds, p.c, stride);
    return 0;
  }
  for (int64_t i = 0; i < p.m && !adds; ++i)
    std::fill_n(p.c + i * stride, n, T(0));
  bool aIsTransposed = a->transpose == Transpose::Yes, bIsTransposed = b->transpose == Transpose::Yes;
  if (n == 1)
    addMatrixTimesVector(blas, m, k, p.a.data, *a, p.b.data, bIsTransposed ? 1 : b->leading, p.c, stride);
  else
    addMatrixTimesVector(blas, n, k, p.b.data, {bIsTransposed ? Transpose::No : Transpose::Yes, b->leading},
                         p.a.data, aIsTransposed ? a->leading : 1, p.c, 1);
  return 0;
}

struct Tiling {
  int64_t rows, columns;
  double cycles;
};

/// Halves the longer side while that pays. Each tile makes BLAS pack its operands again, so the more tiles
/// there are, the larger they must stay.
template <typename T>
Tiling chooseTiling(const Product<T> &p) {
  auto cyclesOf = [&](int64_t rows, int64_t columns) {
    auto m = static_cast<double>(rows), n = static_cast<double>(columns);
    return static_cast<double>(p.k) * (m * n / 64 + (m + n) / 16) * sizeof(T);
  };
  int64_t rows = p.m, columns = p.n;
  for (int64_t tiles = p.batch;; tiles *= 2) {
    int64_t &longer = rows >= columns ? rows : columns;
    int64_t shortest = tiles < 2 ? 32 : tiles < 16 ? 256 : 512;
    if (longer < 2 * shortest || cyclesOf(rows, columns) < (tiles < 2 ? 4e4 : 4e5))
      return {rows, columns, cyclesOf(rows, columns)};
    longer = ceilDiv(longer, 32) * 16;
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
  Tiling tiling = chooseTiling(p);
  int64_t across = ceilDiv(p.n, tiling.columns), perMember = across * ceilDiv(p.m, tiling.rows);
  return parallelFor(
      context, p.batch * perMember, tiling.cycles, [&](Context &worker, int64_t begin, int64_t end) {
        for (int64_t index = begin; index < end; ++index)
          for (int64_t inner = 0; inner < p.k; inner += maxInnerSize) {
            int64_t row = index % perMember / across * tiling.rows, column = index % across * tiling.columns;
            Product<T> tile = memberOf(p, index / perMember);
            tile.m = std::min(tiling.rows, p.m - row);
            tile.n = std::min(tiling.columns, p.n - column);
            tile.k = std::min(maxInnerSize, p.k - inner);
            tile.a.data += row * p.a.rowStride + inner * p.a.columnStride;
            tile.b.data += inner * p.b.rowStride + column * p.b.columnStride;
            tile.c += row * p.n + column;
            if (multiplyTile(worker, site, *blas, tile, static_cast<int>(p.n), inner > 0))
              return 1;
          }
        return 0;
      });
}

} // namespace

template <typename T>
int64_t gemm(Context &context, const char *site, cof_semiring_t semiring, const Product<T> &product) {
  if (product.batch == 0 || product.m == 0 || product.n == 0)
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
