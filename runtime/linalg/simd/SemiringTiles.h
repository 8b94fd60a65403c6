// The kernels of log and max products, on register tiles of 6 rows by one panel.
//
// logsumexp(a + b) = row + column + log(exp(a - row) @ exp(b - column)), for the maxima of the row and of the
// column. Where they lie at different places the product can underflow, so an entry is trusted only if it is
// far larger than all that was flushed to 0. The others get their own maximum from a max product, and then
// `exp` of just the terms that come near it. A row or column that holds NaN or +inf goes by the definition.
#pragma once

#include "runtime/linalg/SemiringKernels.h"
#include "runtime/linalg/simd/Simd.h"

namespace cofactor {

template <typename T, int bytes>
class SemiringTiles {
  using S = Simd<T, bytes>;
  using Vector = typename S::Vector;
  using Mask = typename S::Mask;

  static constexpr int64_t lanes = S::lanes, vectors = bytes == 64 ? 4 : 2, width = vectors * lanes,
                           tileRows = 6;
  /// Sums are taken in runs of this length, which keeps long ones accurate.
  static constexpr int64_t runLength = 512;
  /// A factor lies between exp(factorFloor) * 2^factorScale and 2^factorScale, or is 0. So no product of two
  /// is subnormal, which would be slow, and no sum of up to 2^35 of them overflows.
  static constexpr int factorScale = S::isSingle ? 46 : 490;
  static constexpr T factorFloor = S::isSingle ? -75 : -690;
  /// Terms this far below the largest, less log(k), add up to less than a quarter of an ulp.
  static constexpr T negligible = (S::mantissaBits + 2) * S::ln2;

  struct Tile {
    Vector rows[tileRows][vectors];
  };

  /// `top` as a shift: NaN if the values were not all below +inf, and 0 if they were all -inf.
  static Vector asShift(Vector top, Mask irregular) {
    return irregular ? S::splat(S::notANumber) : top == -S::infinity ? Vector{} : top;
  }

  static const T *rowOf(const Product<T> &p, int64_t row) {
    return p.a.data + row / p.m * p.a.batchStride + row % p.m * p.a.rowStride;
  }

  static void packPanel(const SemiringJob<T> &job, int64_t panel) {
    const Product<T> &p = job.product;
    T *raw = job.rawPanels + panel * p.k * width;
    const T *source = p.b.data + panel * width * p.b.columnStride;
    int64_t columns = S::smaller(width, p.n - panel * width);
    for (int64_t q = 0; q < p.k; ++q) {
      const T *row = source + q * p.b.rowStride;
      if (columns == width && p.b.columnStride == 1)
        __builtin_memcpy(raw + q * width, row, width * sizeof(T));
      else // Padding repeats the last column, so that it is trusted whenever that is.
        for (int64_t j = 0; j < width; ++j)
          raw[q * width + j] = row[S::smaller(j, columns - 1) * p.b.columnStride];
    }
    for (int64_t j = 0; j < width; j += lanes) {
      Vector top = S::splat(-S::infinity);
      Mask irregular = {};
      for (int64_t q = 0; q < p.k; ++q) {
        Vector value = S::load(raw + q * width + j);
        top = S::max(value, top);
        irregular |= ~(value < S::infinity);
      }
      Vector shift = asShift(top, irregular);
      S::store(job.columnShifts + panel * width + j, shift);
      for (int64_t q = 0; q < p.k && job.isLog; ++q)
        S::store(job.scaledPanels + (panel * p.k + q) * width + j,
                 S::scaledExp(S::load(raw + q * width + j) - shift, factorFloor, factorScale));
    }
  }

  /// Returns the row's shift.
  static T packRow(const SemiringJob<T> &job, const SemiringBlock<T> &block, int64_t row) {
    const Product<T> &p = job.product;
    const T *source = rowOf(p, block.firstRow + row);
    T *raw = block.rawRows + row * block.stride;
    int64_t padded = (p.k + lanes - 1) / lanes * lanes;
    S::store(raw + padded - lanes, S::splat(-S::infinity));
    for (int64_t q = 0; q < p.k; ++q)
      raw[q] = source[q * p.a.columnStride];
    Vector top = S::splat(-S::infinity);
    Mask irregular = {};
    for (int64_t q = 0; q < padded; q += lanes) {
      top = S::max(S::load(raw + q), top);
      irregular |= ~(S::load(raw + q) < S::infinity);
    }
    T shift = S::any(irregular) ? S::notANumber : asShift(S::splat(S::largestLane(top)), Mask{})[0];
    for (int64_t q = 0; q < padded && job.isLog; q += lanes)
      S::store(block.scaledRows + row * block.stride + q,
               S::scaledExp(S::load(raw + q) - shift, factorFloor, factorScale));
    return shift;
  }

  /// The first `height` rows of a real or a max product, over the inner indices from `begin` to `end`.
  template <bool isMax, int64_t height>
  static void multiplyRun(const T *rows, int64_t stride, const T *panel, int64_t begin, int64_t end,
                          Tile &tile) {
    Vector sums[height][vectors];
#pragma GCC unroll 24
    for (int64_t i = 0; i < height * vectors; ++i)
      sums[i / vectors][i % vectors] = S::splat(isMax ? -S::infinity : 0);
#pragma GCC unroll 2
    for (int64_t q = begin; q < end; ++q)
#pragma GCC unroll 24
      for (int64_t i = 0; i < height * vectors; ++i) {
        Vector a = S::splat(rows[i / vectors * stride + q]),
               b = S::load(panel + q * width + i % vectors * lanes);
        Vector &sum = sums[i / vectors][i % vectors];
        sum = isMax ? S::max(sum, a + b) : sum + a * b;
      }
#pragma GCC unroll 24
    for (int64_t i = 0; i < height * vectors; ++i) {
      Vector &total = tile.rows[i / vectors][i % vectors], sum = sums[i / vectors][i % vectors];
      total = begin == 0 ? sum : isMax ? S::max(total, sum) : total + sum;
    }
  }

  template <bool isMax, int64_t height = tileRows>
  static void multiplyTile(int64_t count, const T *rows, int64_t stride, const T *panel, int64_t k,
                           Tile &tile) {
    if constexpr (height > 1)
      if (count < height)
        return multiplyTile<isMax, height - 1>(count, rows, stride, panel, k, tile);
    for (int64_t q = 0; q < k; q += runLength)
      multiplyRun<isMax, height>(rows, stride, panel, q, S::smaller(q + runLength, k), tile);
  }

  /// Bit q says whether, in some lane, row[q] + panel[q] reaches its threshold. There is no branch to
  /// mispredict.
  static uint64_t findTerms(const T *row, const T *panel, int64_t count, const Vector *thresholds) {
    uint64_t found = 0;
#pragma GCC unroll 4
    for (int64_t q = count - 1; q >= 0; --q) {
      Mask reaches = {};
      for (int64_t v = 0; v < vectors; ++v)
        reaches |= row[q] + S::load(panel + q * width + v * lanes) >= thresholds[v];
      found = 2 * found + S::any(reaches);
    }
    return found;
  }

  /// Fills the NaN lanes of `result` with logsumexp(row + panel), given the maxima of those sums.
  static void recomputeRow(const T *row, const T *panel, int64_t k, T reach, const Vector *tops,
                           Vector *result) {
    Vector thresholds[vectors], totals[vectors] = {};
    for (int64_t v = 0; v < vectors; ++v) {
      Mask isWanted = (result[v] != result[v]) & (tops[v] > -S::infinity);
      thresholds[v] = isWanted ? tops[v] - reach : S::splat(S::infinity);
    }
    for (int64_t begin = 0; begin < k; begin += runLength) {
      int64_t terms[runLength], count = 0;
      for (int64_t q = begin; q < S::smaller(begin + runLength, k); q += 64)
        for (uint64_t found = findTerms(row + q, panel + q * width, S::smaller(64, k - q), thresholds); found;
             found &= found - 1)
          terms[count++] = q + __builtin_ctzll(found);
      Vector sums[vectors] = {};
      for (int64_t i = 0; i < count; ++i)
        for (int64_t v = 0; v < vectors; ++v) {
          Vector term = row[terms[i]] + S::load(panel + terms[i] * width + v * lanes);
          sums[v] += S::scaledExp(term - tops[v], factorFloor, 0);
        }
      for (int64_t v = 0; v < vectors; ++v)
        totals[v] += sums[v];
    }
    // Where the maximum is infinite the total is 0, and any finite logarithm will do.
    for (int64_t v = 0; v < vectors; ++v)
      result[v] =
          result[v] != result[v] ? tops[v] + S::scaledLog(S::max(totals[v], S::splat(1)), 0) : result[v];
  }

  /// Turns a row of the real product into logarithms, with NaN where it cannot be trusted. Says if all can.
  static bool takeLogarithms(Vector *row, T rowShift, const T *columnShifts, T smallestTrusted) {
    Mask doubtful = {};
    for (int64_t v = 0; v < vectors; ++v) {
      Mask trusted = row[v] >= smallestTrusted;
      Vector value = (rowShift + S::load(columnShifts + v * lanes)) + S::scaledLog(row[v], 2 * factorScale);
      row[v] = trusted ? value : S::splat(S::notANumber);
      doubtful |= ~trusted;
    }
    return !S::any(doubtful);
  }

  struct Limits {
    T reach, smallestTrusted;
  };

  static Limits limitsFor(int64_t k) {
    T reach = negligible + S::scaledLog(S::splat(static_cast<T>(k)), 0)[0];
    return {reach, S::scaledExp(S::splat(factorFloor + reach), factorFloor, 2 * factorScale)[0]};
  }

  /// Returns how many rows had to be recomputed. Unless `triesShift`, all are.
  static int64_t logTile(const SemiringJob<T> &job, const SemiringBlock<T> &block, int64_t top,
                         int64_t height, int64_t panel, const T *rowShifts, Limits limits, bool triesShift,
                         Tile &tile) {
    int64_t k = job.product.k, stride = block.stride, recomputed = 0;
    const T *raw = job.rawPanels + panel * k * width;
    if (triesShift)
      multiplyTile<false>(height, block.scaledRows + top * stride, stride,
                          job.scaledPanels + panel * k * width, k, tile);
    Tile tops;
    for (int64_t i = 0; i < height; ++i) {
      if (!triesShift)
        for (Vector &value : tile.rows[i])
          value = S::splat(S::notANumber);
      else if (takeLogarithms(tile.rows[i], rowShifts[top + i], job.columnShifts + panel * width,
                              limits.smallestTrusted))
        continue;
      if (recomputed++ == 0)
        multiplyTile<true>(height, block.rawRows + top * stride, stride, raw, k, tops);
      recomputeRow(block.rawRows + (top + i) * stride, raw, k, limits.reach, tops.rows[i], tile.rows[i]);
    }
    return recomputed;
  }

  static void storeRow(const SemiringJob<T> &job, int64_t row, int64_t panel, const Vector *values,
                       T rowShift) {
    const Product<T> &p = job.product;
    const T *columnShifts = job.columnShifts + panel * width;
    T *target = p.c + row * p.n + panel * width;
    int64_t columns = S::smaller(width, p.n - panel * width);
    if (columns == width)
      __builtin_memcpy(target, values, width * sizeof(T));
    else
      __builtin_memcpy(target, values, columns * sizeof(T));
    Mask irregular = {};
    for (int64_t j = 0; j < width; j += lanes)
      irregular |= S::load(columnShifts + j) != S::load(columnShifts + j);
    if (__builtin_isnan(rowShift) || S::any(irregular))
      for (int64_t j = 0; j < columns; ++j)
        if (__builtin_isnan(rowShift) || __builtin_isnan(columnShifts[j]))
          target[j] = reduceEntry(p, job.isLog, row, panel * width + j);
  }

  static void multiplyBlock(const SemiringJob<T> &job, const SemiringBlock<T> &block) {
    int64_t k = job.product.k;
    T rowShifts[semiringBlockRows];
    for (int64_t row = 0; row < block.rows; ++row)
      rowShifts[row] = packRow(job, block, row);
    Limits limits = limitsFor(k);
    for (int64_t panel = block.firstPanel, recomputed = 0; panel < block.endPanel; ++panel) {
      // If the shifted product was trusted for no row of a panel, the next panels skip it. Every eighth panel
      // tries it again.
      bool triesShift = recomputed < block.rows || panel % 8 == 0;
      recomputed = 0;
      for (int64_t top = 0; top < block.rows; top += tileRows) {
        int64_t height = S::smaller(tileRows, block.rows - top);
        Tile tile;
        if (job.isLog)
          recomputed += logTile(job, block, top, height, panel, rowShifts, limits, triesShift, tile);
        else
          multiplyTile<true>(height, block.rawRows + top * block.stride, block.stride,
                             job.rawPanels + panel * k * width, k, tile);
        for (int64_t i = 0; i < height; ++i)
          storeRow(job, block.firstRow + top + i, panel, tile.rows[i], rowShifts[top + i]);
      }
    }
  }

  static T reduceEntry(const Product<T> &p, bool isLog, int64_t row, int64_t column) {
    const T *a = rowOf(p, row), *b = p.b.data + row / p.m * p.b.batchStride + column * p.b.columnStride;
    T top = -S::infinity, sums[runLength];
    double total = 0;
    for (int64_t begin = 0; begin < p.k; begin += runLength) {
      int64_t count = S::smaller(runLength, p.k - begin);
      S::store(sums + (count - 1) / lanes * lanes, S::splat(-S::infinity));
      for (int64_t q = 0; q < count; ++q)
        sums[q] = a[(begin + q) * p.a.columnStride] + b[(begin + q) * p.b.rowStride];
      Vector tops = S::splat(top), sum = {};
      Mask undefined = {};
      for (int64_t q = 0; q < count; q += lanes) {
        tops = S::max(S::load(sums + q), tops);
        undefined |= S::load(sums + q) != S::load(sums + q);
      }
      if (S::any(undefined))
        return S::notANumber;
      T previous = top;
      top = S::largestLane(tops);
      if (!isLog || __builtin_isinf(top))
        continue;
      for (int64_t q = 0; q < count; q += lanes)
        sum += S::scaledExp(S::load(sums + q) - top, factorFloor, 0);
      if (total > 0 && top > previous)
        total *= __builtin_exp(static_cast<double>(previous) - top);
      total += S::sumOfLanes(sum);
    }
    return !isLog || __builtin_isinf(top) ? top : static_cast<T>(top + __builtin_log(total));
  }

public:
  static constexpr SemiringKernels<T> kernels = {width, packPanel, multiplyBlock, reduceEntry};
};

} // namespace cofactor
