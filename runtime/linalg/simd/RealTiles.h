// Real products on register tiles, which read their operands where they lie. For small and thin matrices,
// BLAS spends more time on packing and on edges than on multiplying.
#pragma once

#include "runtime/linalg/Kernels.h"
#include "runtime/linalg/simd/Simd.h"

namespace cofactor {

template <typename T, int bytes>
class RealTiles {
  using S = Simd<T, bytes>;
  using Vector = typename S::Vector;
  using Job = RealProduct<T>;

  static constexpr int64_t lanes = S::lanes, mostVectors = bytes == 64 ? 4 : 2, mostInRow = 8;
  /// A panel of `b` this deep about fills the L1 cache.
  static constexpr int64_t panelDepth = bytes == 64 ? 160 : 320;

  static constexpr int64_t mostRows(int64_t vectors) { return vectors == mostVectors ? 6 : 8; }

  [[gnu::always_inline]] static void put(T *target, Vector sum, int64_t count, Update update) {
    if (update != Update::Replace) {
      Vector before = count == lanes ? S::load(target) : S::loadFirst(target, count);
      sum = update == Update::Add ? before + sum : before - sum;
    }
    count == lanes ? S::store(target, sum) : S::storeFirst(target, sum, count);
  }

  /// `count` tiles below one another. The rows of `b` are contiguous, and the last vector has the rest of n.
  template <int64_t height, int64_t vectors, bool isRagged>
  static void multiplyTiles(const Job &job, int64_t top, int64_t count) {
    const Job p = job;
    int64_t last = isRagged ? p.n - (vectors - 1) * lanes : lanes;
    for (; count > 0; --count, top += height) {
      Vector sums[height][vectors] = {};
      const T *a = p.a + top * p.aDown, *b = p.b;
#pragma GCC unroll 1
      for (int64_t q = 0; q < p.k; ++q, a += p.aAcross, b += p.bDown) {
        Vector row[vectors];
#pragma GCC unroll 4
        for (int64_t v = 0; v < vectors; ++v)
          row[v] = isRagged && v + 1 == vectors ? S::loadFirst(b + v * lanes, last) : S::load(b + v * lanes);
#pragma GCC unroll 24
        for (int64_t i = 0; i < height * vectors; ++i)
          sums[i / vectors][i % vectors] += S::splat(a[i / vectors * p.aDown]) * row[i % vectors];
      }
      T *c = p.c + top * p.stride;
      auto putAll = [&](Update update) __attribute__((always_inline)) {
#pragma GCC unroll 24
        for (int64_t i = 0; i < height * vectors; ++i)
          put(c + i / vectors * p.stride + i % vectors * lanes, sums[i / vectors][i % vectors],
              i % vectors + 1 == vectors ? last : lanes, update);
      };
      p.update == Update::Replace ? putAll(Update::Replace)
      : p.update == Update::Add   ? putAll(Update::Add)
                                  : putAll(Update::Subtract);
    }
  }

  template <int64_t vectors, bool isRagged, int64_t height = mostRows(vectors)>
  [[gnu::always_inline]] static void multiplyTilesOf(int64_t rows, const Job &p, int64_t top, int64_t count) {
    if (rows == height)
      multiplyTiles<height, vectors, isRagged>(p, top, count);
    else if constexpr (height > 1)
      multiplyTilesOf<vectors, isRagged, height - 1>(rows, p, top, count);
  }

  /// For n of at most one panel. The last two tiles divide their rows evenly, since a tile of very few rows
  /// has too few independent sums to hide the latency of the additions.
  template <int64_t vectors = 1>
  static void multiplyPanel(const Job &p) {
    if constexpr (vectors < mostVectors)
      if (p.n > vectors * lanes)
        return multiplyPanel<vectors + 1>(p);
    auto tiles = [&](int64_t rows, int64_t top, int64_t count) {
      // With AVX-512 a mask costs nothing.
      if (bytes == 64 || p.n < vectors * lanes)
        multiplyTilesOf<vectors, true>(rows, p, top, count);
      else if constexpr (bytes != 64)
        multiplyTilesOf<vectors, false>(rows, p, top, count);
    };
    constexpr int64_t height = mostRows(vectors);
    if (p.m <= height || p.m % height == 0)
      return tiles(S::smaller(p.m, height), 0, (p.m + height - 1) / height);
    int64_t whole = p.m / height - 1, rest = p.m - whole * height;
    if (whole > 0)
      tiles(height, 0, whole);
    tiles(rest / 2, whole * height, 1);
    tiles(rest - rest / 2, whole * height + rest / 2, 1);
  }

  [[gnu::noinline]] static void multiplyPacked(Job p) {
    alignas(bytes) T packed[panelDepth * mostVectors * lanes];
    int64_t width = (p.n + lanes - 1) / lanes * lanes;
    if (p.bAcross == 1)
      for (int64_t q = 0; q < p.k; ++q)
        for (int64_t j = 0; j < p.n; j += lanes)
          S::store(packed + q * width + j, S::loadFirst(p.b + q * p.bDown + j, S::smaller(lanes, p.n - j)));
    else if (p.bDown == 1)
      transpose(p.b, p.bAcross, p.n, p.k, packed, width);
    else
      for (int64_t q = 0; q < p.k; ++q)
        for (int64_t j = 0; j < p.n; ++j)
          packed[q * width + j] = p.b[q * p.bDown + j * p.bAcross];
    p.b = packed;
    p.bDown = width;
    multiplyPanel(p);
  }

  /// Both operands are contiguous along the sum, so each entry takes a vector of partial sums. Rows and
  /// columns past the end repeat the last.
  template <int64_t height, int64_t width>
  static void multiplyByDots(const Job &job) {
    const Job p = job;
    for (int64_t top = 0; top < p.m; top += height)
      for (int64_t left = 0; left < p.n; left += width) {
        const T *rows[height], *columns[width];
        for (int64_t i = 0; i < height; ++i)
          rows[i] = p.a + S::smaller(top + i, p.m - 1) * p.aDown;
        for (int64_t j = 0; j < width; ++j)
          columns[j] = p.b + S::smaller(left + j, p.n - 1) * p.bAcross;
        Vector sums[height][width] = {};
        auto add = [&](auto read) __attribute__((always_inline)) {
#pragma GCC unroll 16
          for (int64_t i = 0; i < height * width; ++i)
            sums[i % height][i / height] += read(rows[i % height]) * read(columns[i / height]);
        };
        int64_t q = 0;
        for (; q + lanes <= p.k; q += lanes)
          add([&](const T *line) { return S::load(line + q); });
        if (q < p.k)
          add([&](const T *line) { return S::loadFirst(line + q, p.k - q); });
#pragma GCC unroll 4
        for (int64_t i = 0; i < height; ++i)
          if (top + i < p.m)
            put(p.c + (top + i) * p.stride + left, S::template sumEach<width>(sums[i]),
                S::smaller(width, p.n - left), p.update);
      }
  }

  /// For m = 1, and n of at most `vectors` vectors. It alternates between several partial sums, to hide the
  /// latency of the additions.
  template <int64_t vectors = 1>
  static void multiplyShortRow(const Job &job) {
    if constexpr (vectors < mostInRow)
      if (job.n > vectors * lanes)
        return multiplyShortRow<vectors + 1>(job);
    constexpr int64_t chains = vectors <= 2 ? 4 : mostInRow / vectors;
    const Job p = job;
    int64_t last = p.n - (vectors - 1) * lanes, q = 0;
    Vector sums[chains][vectors] = {};
    auto add = [&](Vector *row, int64_t inner) __attribute__((always_inline)) {
      const T *b = p.b + inner * p.bDown;
#pragma GCC unroll 8
      for (int64_t v = 0; v < vectors; ++v)
        row[v] += p.a[inner * p.aAcross] *
                  (v + 1 == vectors ? S::loadFirst(b + v * lanes, last) : S::load(b + v * lanes));
    };
    for (; q + chains <= p.k; q += chains)
#pragma GCC unroll 4
      for (int64_t chain = 0; chain < chains; ++chain)
        add(sums[chain], q + chain);
    for (; q < p.k; ++q)
      add(sums[0], q);
#pragma GCC unroll 8
    for (int64_t v = 0; v < vectors; ++v) {
#pragma GCC unroll 4
      for (int64_t chain = 1; chain < chains; ++chain)
        sums[0][v] += sums[chain][v];
      put(p.c + v * lanes, sums[0][v], v + 1 == vectors ? last : lanes, p.update);
    }
  }

  /// A long row takes a few rows of `b` at a time, which keeps the prefetcher on them.
  static void multiplyRow(const Job &p) {
    constexpr int64_t width = mostInRow * lanes, streams = 12;
    if (p.n <= width)
      return multiplyShortRow(p);
    int64_t depth = p.n * p.k < (1 << 15) ? p.k : streams;
    for (int64_t q = 0; q < p.k; q += depth)
      for (int64_t left = 0; left < p.n; left += width)
        multiplyShortRow({1, S::smaller(width, p.n - left), S::smaller(depth, p.k - q), p.a + q * p.aAcross,
                          0, p.aAcross, p.b + q * p.bDown + left, p.bDown, 1, p.c + left, 0,
                          after(q, p.update)});
  }

  /// n is 1, and the operands are contiguous along the sum.
  static void multiplyColumn(const Job &job) {
    constexpr int64_t height = lanes < 8 ? lanes : 8;
    const Job p = job;
    for (int64_t top = 0; top < p.m; top += height) {
      Vector sums[height] = {};
      auto add = [&](auto rowOf) __attribute__((always_inline)) {
        auto step = [&](auto read) __attribute__((always_inline)) {
          Vector x = read(p.b);
#pragma GCC unroll 8
          for (int64_t i = 0; i < height; ++i)
            sums[i] += read(p.a + rowOf(top + i) * p.aDown) * x;
        };
        int64_t q = 0;
#pragma GCC unroll 1
        for (; q + lanes <= p.k; q += lanes)
          step([&](const T *line) { return S::load(line + q); });
        if (q < p.k)
          step([&](const T *line) { return S::loadFirst(line + q, p.k - q); });
      };
      if (top + height <= p.m)
        add([](int64_t i) { return i; });
      else
        add([&](int64_t i) { return S::smaller(i, p.m - 1); });
      Vector totals = S::template sumEach<height>(sums);
      int64_t count = S::smaller(height, p.m - top);
      if (p.stride == 1) {
        put(p.c + top, totals, count, p.update);
        continue;
      }
      for (int64_t i = 0; i < count; ++i) {
        T &entry = p.c[(top + i) * p.stride];
        entry = p.update == Update::Replace ? totals[i]
                : p.update == Update::Add   ? entry + totals[i]
                                            : entry - totals[i];
      }
    }
  }

  static void multiplyWithOddColumns(Job p, int64_t odd) {
    p.n -= odd;
    multiply(p);
    alignas(bytes) T column[panelDepth];
    for (int64_t j = p.n; j < p.n + odd; ++j) {
      for (int64_t q = 0; q < p.k; ++q)
        column[q] = p.b[q * p.bDown + j * p.bAcross];
      multiplyColumn({p.m, 1, p.k, p.a, p.aDown, 1, column, 1, 0, p.c + j, p.stride, p.update});
    }
  }

  /// For the part of a sum that starts at `first`.
  static Update after(int64_t first, Update update) {
    return first > 0 && update == Update::Replace ? Update::Add : update;
  }

  /// By dots, over stretches of the sum that stay in the first cache.
  static void multiplyInStretches(const Job &p) {
    constexpr int64_t longest = 512;
    int64_t stretches = (p.k + longest - 1) / longest,
            depth = (p.k + stretches * lanes - 1) / (stretches * lanes) * lanes;
    // With 16 registers, a tile of 3 by 4 loads the least for each product, if the sizes do not leave much of
    // it idle.
    auto covered = [&](int64_t height, int64_t width) {
      return (p.m + height - 1) / height * height * ((p.n + width - 1) / width * width);
    };
    Job part = p;
    for (int64_t q = 0; q < p.k; q += depth) {
      part.k = S::smaller(depth, p.k - q);
      part.a = p.a + q;
      part.b = p.b + q;
      part.update = after(q, p.update);
      if constexpr (bytes == 64)
        multiplyByDots<4, 4>(part);
      else if constexpr (lanes >= 4)
        7 * covered(3, 4) <= 8 * covered(4, 2) ? multiplyByDots<3, 4>(part) : multiplyByDots<4, 2>(part);
      else
        multiplyByDots<4, 2>(part);
    }
  }

  [[gnu::noinline]] static void multiplyInPanels(const Job &p) {
    constexpr int64_t width = mostVectors * lanes, mostRowsOfDots = 32;
    bool isAlongSum = p.aAcross == 1 && p.bDown == 1;
    if (isAlongSum && p.n == 1)
      return multiplyColumn(p);
    if (p.m == 1 && p.bAcross == 1)
      return multiplyRow(p);
    if ((p.m == 1 && p.n > 1 && isAlongSum) || (p.n == 1 && p.m > 1 && p.aDown == 1 && p.stride == 1))
      return multiplyInPanels(
          {p.n, p.m, p.k, p.b, p.bAcross, p.bDown, p.a, p.aAcross, p.aDown, p.c, 1, p.update});
    if (isAlongSum && p.k >= 4 * lanes && (p.m <= mostRowsOfDots || p.n < lanes))
      return multiplyInStretches(p);

    // One or two leftover columns would fill little of a vector, so they are computed separately.
    if (int64_t odd = p.n % lanes;
        odd > 0 && odd <= lanes / 4 && p.n > lanes && p.aAcross == 1 && p.k >= 2 * lanes && p.k <= panelDepth)
      return multiplyWithOddColumns(p, odd);

    // Packing pays only where the rows would evict each other, or each have a page of their own.
    int64_t rowBytes = (p.bDown < 0 ? -p.bDown : p.bDown) * int64_t{sizeof(T)};
    bool packs =
        (p.bAcross != 1 && p.n > 1) || (p.m > 24 && p.k > 16 && (rowBytes > 2048 || rowBytes % 1024 == 0));
    int64_t panels = (p.k + panelDepth - 1) / panelDepth,
            depth = panels == 1 ? p.k : (p.k + panels - 1) / panels;
    Job part = p;
    for (int64_t q = 0; q < p.k; q += depth) {
      part.k = S::smaller(depth, p.k - q);
      part.a = p.a + q * p.aAcross;
      part.update = after(q, p.update);
      for (int64_t left = 0; left < p.n; left += part.n) {
        // A last panel of one vector would load as much as it multiplies, so the last two panels are made
        // more even.
        part.n = bytes == 64 && p.n - left > width && p.n - left <= width + lanes
                     ? width - lanes
                     : S::smaller(width, p.n - left);
        part.b = p.b + q * p.bDown + left * p.bAcross;
        part.c = p.c + left;
        packs ? multiplyPacked(part) : multiplyPanel(part);
      }
    }
  }

public:
  /// Columns past the end repeat the last, so that any strides cost the same.
  static void multiplyTiny(const Job &job) {
    using Row [[gnu::vector_size(tinySide * sizeof(T))]] = T;
    static_assert(tinySide == 4);
    const Job p = job;
    auto column = [&](int64_t j) { return p.b + S::smaller(j, p.n - 1) * p.bAcross; };
    auto line = [&](int64_t i) { return p.a + S::smaller(i, p.m - 1) * p.aDown; };
    const T *b[] = {p.b, column(1), column(2), column(3)}, *a[] = {p.a, line(1), line(2), line(3)};
    Row sums[tinySide] = {};
#pragma GCC unroll 1
    for (int64_t q = 0, down = 0, across = 0; q < p.k; ++q, down += p.bDown, across += p.aAcross) {
      Row row = {b[0][down], b[1][down], b[2][down], b[3][down]};
#pragma GCC unroll 4
      for (int64_t i = 0; i < tinySide; ++i)
        sums[i] += a[i][across] * row;
    }
    // This stores whole rows or single entries, and never uses a mask, since a later load would stall on a
    // masked store.
#pragma GCC unroll 4
    for (int64_t i = 0; i < tinySide; ++i) {
      T *c = p.c + i * p.stride;
      if (i < p.m && p.n == tinySide && p.update == Update::Replace) {
        __builtin_memcpy(c, &sums[i], sizeof(Row));
        continue;
      }
#pragma GCC unroll 4
      for (int64_t j = 0; j < tinySide; ++j)
        if (i < p.m && j < p.n)
          c[j] = p.update == Update::Replace ? sums[i][j]
                 : p.update == Update::Add   ? c[j] + sums[i][j]
                                             : c[j] - sums[i][j];
    }
  }

  static void multiply(const Job &p) {
    bool isOnePanel = p.bAcross == 1 && p.m > 1 && p.n > 1 && p.n <= mostVectors * lanes && p.k <= panelDepth;
    isOnePanel ? multiplyPanel(p) : multiplyInPanels(p);
  }

  static void transpose(const T *source, int64_t sourceStride, int64_t rows, int64_t columns, T *target,
                        int64_t targetStride) {
    for (int64_t top = 0; top < rows; top += lanes)
      for (int64_t left = 0; left < columns; left += lanes) {
        int64_t height = S::smaller(lanes, rows - top), width = S::smaller(lanes, columns - left);
        const T *from = source + top * sourceStride + left;
        T *to = target + left * targetStride + top;
        if (height * width <= 2 * lanes) {
          for (int64_t i = 0; i < height; ++i)
#pragma GCC unroll 1
            for (int64_t j = 0; j < width; ++j)
              to[j * targetStride + i] = from[i * sourceStride + j];
          continue;
        }
        Vector tile[lanes];
#pragma GCC unroll 16
        for (int64_t i = 0; i < lanes; ++i)
          tile[i] = i < height ? S::loadFirst(from + i * sourceStride, width) : Vector{};
        S::transpose(tile);
#pragma GCC unroll 16
        for (int64_t j = 0; j < lanes; ++j)
          if (j < width)
            S::storeFirst(to + j * targetStride, tile[j], height);
      }
  }
};

} // namespace cofactor
