#include "runtime/linalg/TiledProduct.h"

#include "runtime/execution/ParallelFor.h"

#include <utility>

namespace cofactor {
namespace {

/// The longest inner size of one call to BLAS, whose integers have 32 bits.
constexpr int64_t maxInnerSize = int64_t{1} << 30;

/// y += scale * matrix @ x. Unlike gemm, it does not first copy the matrix.
template <typename T>
void addMatrixTimesVector(const Blas<T> &blas, T scale, int rows, int columns, const T *matrix,
                          BlasLayout layout, const T *x, int xStride, T *y, int yStride) {
  if (layout.transpose == Transpose::Yes)
    std::swap(rows, columns);
  blas.gemv(Order::RowMajor, layout.transpose, rows, columns, scale, matrix, layout.leading, x, xStride, 1, y,
            yStride);
}

/// One call to BLAS. Without `adds`, it ignores what `c` held.
template <typename T>
int64_t multiply(Context &context, TiledProduct<T> p, bool adds, bool isLowerOnly) {
  std::optional<BlasLayout> a = p.a.layout(), b = p.b.layout();
  if (!a || (!b && !isLowerOnly)) {
    Source<T> &operand = a ? p.b : p.a;
    Scratch<T> storage(context, p.site, {operand.rows, operand.columns});
    if (!storage)
      return 1;
    auto packed = Block<T>::rowMajor(storage, operand.rows, operand.columns);
    copyBlock(operand, packed);
    operand = packed;
    return multiply(context, p, adds, isLowerOnly);
  }
  auto m = static_cast<int>(p.c.rows), n = static_cast<int>(p.c.columns), k = static_cast<int>(p.a.columns);
  auto stride = static_cast<int>(p.c.rowStride);
  T scale = p.subtracts ? -1 : 1;
  if (isLowerOnly) {
    p.blas.syrk(Order::RowMajor, Triangle::Lower, a->transpose, n, k, scale, p.a.data, a->leading, adds,
                p.c.data, stride);
    return 0;
  }
  if (m > 1 && n > 1) {
    p.blas.gemm(Order::RowMajor, a->transpose, b->transpose, m, n, k, scale, p.a.data, a->leading, p.b.data,
                b->leading, adds, p.c.data, stride);
    return 0;
  }
  for (int64_t i = 0; i < m && !adds; ++i)
    std::fill_n(&p.c(i, 0), n, T(0));
  bool aIsTransposed = a->transpose == Transpose::Yes, bIsTransposed = b->transpose == Transpose::Yes;
  if (n == 1)
    addMatrixTimesVector(p.blas, scale, m, k, p.a.data, *a, p.b.data, bIsTransposed ? 1 : b->leading,
                         p.c.data, stride);
  else
    addMatrixTimesVector(p.blas, scale, n, k, p.b.data,
                         {bIsTransposed ? Transpose::No : Transpose::Yes, b->leading}, p.a.data,
                         aIsTransposed ? a->leading : 1, p.c.data, 1);
  return 0;
}

template <typename T>
TiledProduct<T> tileOf(TiledProduct<T> p, int64_t member, int64_t top, int64_t left, int64_t rows,
                       int64_t columns) {
  p.a = p.a.part(top, 0, rows);
  p.b = p.b.part(0, left, INT64_MAX, columns);
  p.c = p.c.part(top, left, rows, columns);
  p.a.data += member * p.batch.a;
  p.b.data += member * p.batch.b;
  p.c.data += member * p.batch.c;
  return p;
}

template <typename T>
int64_t multiplyTile(Context &context, const TiledProduct<T> &tile, bool isLowerOnly) {
  for (int64_t inner = 0; inner < tile.a.columns; inner += maxInnerSize) {
    TiledProduct<T> slab = tile;
    slab.a = tile.a.part(0, inner, INT64_MAX, maxInnerSize);
    slab.b = tile.b.part(inner, 0, maxInnerSize);
    if (multiply(context, slab, tile.subtracts || tile.adds || inner > 0, isLowerOnly))
      return 1;
  }
  return 0;
}

template <typename T>
double cyclesOf(const TiledProduct<T> &p, int64_t rows, int64_t columns) {
  auto m = static_cast<double>(rows), n = static_cast<double>(columns);
  return static_cast<double>(p.a.columns) * (m * n / 64 + (m + n) / 16) * sizeof(T);
}

/// Whether to halve a side of each of `tiles` tiles. Each makes BLAS pack its operands again, so the more
/// there are, the larger they must stay.
bool paysToHalve(int64_t side, int64_t tiles, double cycles) {
  int64_t shortest = tiles < 2 ? 32 : tiles < 16 ? 256 : 512;
  return side >= 2 * shortest && cycles >= (tiles < 2 ? 4e4 : 4e5);
}

int64_t halved(int64_t side) { return ceilDiv(side, 32) * 16; }

} // namespace

template <typename T>
int64_t TiledProduct<T>::run(Context &context) const {
  int64_t rows = c.rows, columns = c.columns;
  for (int64_t tiles = batch.count;
       paysToHalve(std::max(rows, columns), tiles, cyclesOf(*this, rows, columns)); tiles *= 2) {
    int64_t &longer = rows >= columns ? rows : columns;
    longer = halved(longer);
  }
  int64_t across = ceilDiv(c.columns, columns), perMember = across * ceilDiv(c.rows, rows);
  return parallelFor(
      context, batch.count * perMember, cyclesOf(*this, rows, columns),
      [&](Context &worker, int64_t begin, int64_t end) {
        for (int64_t index = begin; index < end; ++index) {
          int64_t top = index % perMember / across * rows, left = index % across * columns;
          if (multiplyTile(worker, tileOf(*this, index / perMember, top, left, rows, columns), false))
            return 1;
        }
        return 0;
      });
}

/// A task is a tile below the diagonal or two on it, so that all take equally long.
template <typename T>
int64_t TiledProduct<T>::runSymmetric(Context &context, bool mirrors) const {
  int64_t side = c.rows;
  for (int64_t tiles = batch.count; paysToHalve(side, tiles, cyclesOf(*this, side, side)); tiles *= 4)
    side = halved(side);
  int64_t across = ceilDiv(c.rows, side), pairs = ceilDiv(across, 2),
          perMember = pairs + across * (across - 1) / 2;

  auto runTile = [&](Context &worker, int64_t member, int64_t i, int64_t j) {
    TiledProduct tile = tileOf(*this, member, i * side, j * side, side, side);
    if (multiplyTile(worker, tile, i == j))
      return false;
    Block<T> image = tileOf(*this, member, j * side, i * side, side, side).c;
    if (mirrors && i != j)
      copyBlock(tile.c.transposed(), image);
    for (int64_t row = 0; mirrors && i == j && row < image.rows; ++row)
      for (int64_t column = row + 1; column < image.rows; ++column)
        image(row, column) = image(column, row);
    return true;
  };
  auto runTask = [&](Context &worker, int64_t member, int64_t task) {
    if (int64_t i = 2 * task; task < pairs)
      return runTile(worker, member, i, i) && (i + 1 == across || runTile(worker, member, i + 1, i + 1));
    int64_t i = 1, j = task - pairs;
    while (j >= i)
      j -= i++;
    return runTile(worker, member, i, j);
  };
  return parallelFor(context, batch.count * perMember, cyclesOf(*this, side, side),
                     [&](Context &worker, int64_t begin, int64_t end) {
                       for (int64_t index = begin; index < end; ++index)
                         if (!runTask(worker, index / perMember, index % perMember))
                           return 1;
                       return 0;
                     });
}

template struct TiledProduct<float>;
template struct TiledProduct<double>;

} // namespace cofactor
