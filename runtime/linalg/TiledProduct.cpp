#include "runtime/linalg/TiledProduct.h"

#include "runtime/execution/ParallelFor.h"

#include <bit>
#include <utility>

namespace cofactor {
namespace {

/// The longest inner size of one call to BLAS, whose integers have 32 bits.
constexpr int64_t maxInnerSize = int64_t{1} << 30;

/// A sum of f32 loses accuracy as it grows, so a long one is computed in runs, whose totals are added in f64.
/// That costs nothing in a product with a vector. In a product of matrices it is done only if there are
/// several runs, which keeps its cost small.
constexpr int64_t longestSingleRun = 1024, leastRunsOfMatrices = 8;

/// A triangle is computed as horizontal strips that end at the diagonal. Thin strips waste less work above
/// it, but each strip reads `b` again. So the sum is taken in pieces for which `b` stays in the cache.
template <typename T>
void multiplyLower(const RealProduct<T> &p) {
  constexpr int64_t largestInLowStrips = 48, stretch = 128;
  bool hasWholeRows = p.bAcross == 1;
  int64_t height = hasWholeRows && p.m <= largestInLowStrips ? 8 : 24, depth = hasWholeRows ? stretch : p.k;
  for (int64_t q = 0; q < p.k; q += depth)
    // The widest goes first: it reads whole rows, which the prefetcher can follow.
    for (int64_t top = (p.m - 1) / height * height; top >= 0; top -= height)
      kernels<T>().multiply({std::min(height, p.m - top), std::min(top + height, p.n),
                             std::min(depth, p.k - q), p.a + top * p.aDown + q * p.aAcross, p.aDown,
                             p.aAcross, p.b + q * p.bDown, p.bDown, p.bAcross, p.c + top * p.stride, p.stride,
                             q > 0 && p.update == Update::Replace ? Update::Add : p.update});
}

int64_t multiplyInRuns(Context &context, const char *site, const RealProduct<float> &p,
                       void (*kernel)(const RealProduct<float> &)) {
  Scratch<double> totals(context, site, {p.m, p.n});
  Scratch<float> sums(context, site, {p.m, p.n});
  if (!totals || !sums)
    return 1;
  std::fill_n(&totals[0], p.m * p.n, 0);
  std::fill_n(&sums[0], p.m * p.n, 0);
  for (int64_t q = 0; q < p.k; q += longestSingleRun) {
    kernel({p.m, p.n, std::min(longestSingleRun, p.k - q), p.a + q * p.aAcross, p.aDown, p.aAcross,
            p.b + q * p.bDown, p.bDown, p.bAcross, sums, p.n, Update::Replace});
    for (int64_t i = 0; i < p.m * p.n; ++i)
      totals[i] += sums[i];
  }
  for (int64_t i = 0; i < p.m; ++i)
    for (int64_t j = 0; j < p.n; ++j) {
      float &entry = p.c[i * p.stride + j];
      double total = totals[i * p.n + j];
      entry = static_cast<float>(p.update == Update::Replace ? total
                                 : p.update == Update::Add   ? entry + total
                                                             : entry - total);
    }
  return 0;
}

/// Without `adds`, it ignores what `c` held.
template <typename T>
int64_t multiply(Context &context, TiledProduct<T> p, bool adds, bool isLowerOnly) {
  if (suitsOwnKernel(p.c.rows, p.c.columns)) {
    Update update = p.subtracts ? Update::Subtract : adds ? Update::Add : Update::Replace;
    return multiplyByKernel<T>(context, p.site,
                               {p.c.rows, p.c.columns, p.a.columns, p.a.data, p.a.rowStride, p.a.columnStride,
                                p.b.data, p.b.rowStride, p.b.columnStride, p.c.data, p.c.rowStride, update},
                               isLowerOnly);
  }
  const Blas<T> *blas = loadBlas<T>(context, p.site);
  if (!blas)
    return 1;
  std::optional<BlasLayout> a = p.a.layout(), b = p.b.layout();
  bool isBySyrk = isLowerOnly && a && p.isTimesOwnTranspose();
  if (!a || (!b && !isBySyrk)) {
    Source<T> &operand = a ? p.b : p.a;
    Scratch<T> storage(context, p.site, {operand.rows, operand.columns});
    if (!storage)
      return 1;
    auto packed = Block<T>::rowMajor(storage, operand.rows, operand.columns);
    copyBlock(operand, packed);
    if (isLowerOnly && p.isTimesOwnTranspose())
      p.b = packed.transposed();
    operand = packed;
    return multiply(context, p, adds, isLowerOnly);
  }
  auto m = static_cast<int>(p.c.rows), n = static_cast<int>(p.c.columns), k = static_cast<int>(p.a.columns);
  auto stride = static_cast<int>(p.c.rowStride);
  T scale = p.subtracts ? -1 : 1;
  if (isBySyrk)
    blas->syrk(Order::RowMajor, Triangle::Lower, a->transpose, n, k, scale, p.a.data, a->leading, adds,
               p.c.data, stride);
  else
    blas->gemm(Order::RowMajor, a->transpose, b->transpose, m, n, k, scale, p.a.data, a->leading, p.b.data,
               b->leading, adds, p.c.data, stride);
  return 0;
}

template <typename T>
TiledProduct<T> tileOf(TiledProduct<T> p, int64_t batchIndex, int64_t top, int64_t left, int64_t rows,
                       int64_t columns) {
  p.a = p.a.part(top, 0, rows);
  p.b = p.b.part(0, left, INT64_MAX, columns);
  p.c = p.c.part(top, left, rows, columns);
  p.a.data += batchIndex * p.batch.a;
  p.b.data += batchIndex * p.batch.b;
  p.c.data += batchIndex * p.batch.c;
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
  return static_cast<double>(p.a.columns) * (m * n / 128 + (m + n) / 32) * sizeof(T);
}

/// Whether to halve a side of each of `tiles` tiles. Each makes BLAS pack its operands again, so the more
/// there are, the larger they must stay.
bool isWorthHalving(int64_t side, int64_t tiles, double cycles) {
  int64_t shortest = tiles < 2 ? 32 : tiles < 16 ? 256 : 512;
  return side >= 2 * shortest && cycles >= (tiles < 2 ? 4e4 : 2e5);
}

/// Into how many slabs to cut the sum. A small result has too few tiles for the threads, so if its sums are
/// long they are divided instead.
template <typename T>
int64_t slabsOf(const TiledProduct<T> &p) {
  constexpr int64_t longestSide = 64, leastDepth = 1024, mostSlabs = 32;
  constexpr double leastCyclesOfSlab = 1e5;
  if (p.batch.count > 1 || std::max(p.c.rows, p.c.columns) >= longestSide)
    return 1;
  auto worthwhile = static_cast<int64_t>(cyclesOf(p, p.c.rows, p.c.columns) / leastCyclesOfSlab);
  int64_t slabs = std::clamp<int64_t>(std::min(p.a.columns / leastDepth, worthwhile), 1, mostSlabs);
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(slabs)));
}

/// Each slab of the sum gets a result of its own, and those are added in order.
template <typename T>
int64_t multiplyInSlabs(Context &context, const TiledProduct<T> &p, int64_t slabs, bool isSymmetric) {
  int64_t m = p.c.rows, n = p.c.columns, depth = ceilDiv(p.a.columns, slabs);
  Scratch<T> parts(context, p.site, {slabs, m, n});
  auto multiplySlabs = [&](Context &worker, int64_t begin, int64_t end) {
    for (int64_t slab = begin; slab < end; ++slab)
      if (multiplyTile<T>(worker,
                          {p.site, p.a.part(0, slab * depth, m, depth), p.b.part(slab * depth, 0, depth),
                           Block<T>::rowMajor(parts + slab * m * n, m, n)},
                          isSymmetric))
        return 1;
    return 0;
  };
  if (!parts || parallelFor(context, slabs, cyclesOf(p, m, n) / static_cast<double>(slabs), multiplySlabs))
    return 1;
  for (int64_t i = 0; i < m * n; ++i) {
    int64_t row = i / n, column = i % n, source = isSymmetric && column > row ? column * n + row : i;
    double sum = 0;
    for (int64_t slab = 0; slab < slabs; ++slab)
      sum += parts[slab * m * n + source];
    T &entry = p.c(row, column);
    entry = static_cast<T>(p.subtracts ? entry - sum : p.adds ? entry + sum : sum);
  }
  return 0;
}

} // namespace

bool suitsOwnKernel(int64_t m, int64_t n) {
  static const int64_t longest = bestInstructionSet() == InstructionSet::Baseline ? 16 : 256;
  return n > INT_MAX || std::min(m, n) <= longest;
}

template <typename T>
int64_t multiplyByKernel(Context &context, const char *site, const RealProduct<T> &p, bool isLowerOnly) {
  auto *kernel = isLowerOnly ? multiplyLower<T> : kernels<T>().multiply;
  if constexpr (std::is_same_v<T, float>)
    if (p.k > longestSingleRun * (std::min(p.m, p.n) == 1 ? 1 : leastRunsOfMatrices))
      return multiplyInRuns(context, site, p, kernel);
  kernel(p);
  return 0;
}

template <typename T>
int64_t TiledProduct<T>::run(Context &context) const {
  if (int64_t slabs = slabsOf(*this); slabs > 1)
    return multiplyInSlabs(context, *this, slabs, false);
  int64_t rows = c.rows, columns = c.columns;
  for (int64_t tiles = batch.count;
       isWorthHalving(std::max(rows, columns), tiles, cyclesOf(*this, rows, columns)); tiles *= 2) {
    int64_t &longer = rows >= columns ? rows : columns;
    longer = halved(longer);
  }
  int64_t across = ceilDiv(c.columns, columns), tasksPerMatrix = across * ceilDiv(c.rows, rows);
  return parallelFor(
      context, batch.count * tasksPerMatrix, cyclesOf(*this, rows, columns),
      [&](Context &worker, int64_t begin, int64_t end) {
        for (int64_t index = begin; index < end; ++index) {
          int64_t top = index % tasksPerMatrix / across * rows, left = index % across * columns;
          if (multiplyTile(worker, tileOf(*this, index / tasksPerMatrix, top, left, rows, columns), false))
            return 1;
        }
        return 0;
      });
}

/// A task is a tile below the diagonal or two on it, so that all take equally long.
template <typename T>
int64_t TiledProduct<T>::runSymmetric(Context &context, bool mirrors) const {
  if (int64_t slabs = slabsOf(*this); slabs > 1)
    return multiplyInSlabs(context, *this, slabs, true);
  int64_t side = c.rows;
  for (int64_t tiles = batch.count; isWorthHalving(side, tiles, cyclesOf(*this, side, side)); tiles *= 4)
    side = halved(side);
  int64_t across = ceilDiv(c.rows, side), pairs = ceilDiv(across, 2),
          tasksPerMatrix = pairs + across * (across - 1) / 2;

  auto runTile = [&](Context &worker, int64_t batchIndex, int64_t i, int64_t j) {
    TiledProduct tile = tileOf(*this, batchIndex, i * side, j * side, side, side);
    if (multiplyTile(worker, tile, i == j))
      return false;
    Block<T> image = tileOf(*this, batchIndex, j * side, i * side, side, side).c;
    if (mirrors && i != j)
      copyBlock(tile.c.transposed(), image);
    for (int64_t row = 0; mirrors && i == j && row < image.rows; ++row)
      for (int64_t column = row + 1; column < image.rows; ++column)
        image(row, column) = image(column, row);
    return true;
  };
  auto runTask = [&](Context &worker, int64_t batchIndex, int64_t task) {
    if (int64_t i = 2 * task; task < pairs)
      return runTile(worker, batchIndex, i, i) &&
             (i + 1 == across || runTile(worker, batchIndex, i + 1, i + 1));
    int64_t i = 1, j = task - pairs;
    while (j >= i)
      j -= i++;
    return runTile(worker, batchIndex, i, j);
  };
  return parallelFor(context, batch.count * tasksPerMatrix, cyclesOf(*this, side, side),
                     [&](Context &worker, int64_t begin, int64_t end) {
                       for (int64_t index = begin; index < end; ++index)
                         if (!runTask(worker, index / tasksPerMatrix, index % tasksPerMatrix))
                           return 1;
                       return 0;
                     });
}

template int64_t multiplyByKernel(Context &, const char *, const RealProduct<float> &, bool);
template int64_t multiplyByKernel(Context &, const char *, const RealProduct<double> &, bool);
template struct TiledProduct<float>;
template struct TiledProduct<double>;

} // namespace cofactor
