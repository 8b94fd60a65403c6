// Vectors of floats, with the shuffles, `exp` and `log` that the kernels need.
//
// The files of this folder are compiled once for each instruction set. All code in them depends on the
// vector's size and calls no inline function of the standard library, so the linker never has two versions of
// one function to choose from.
#pragma once

#include "runtime/math/Exponential.h"

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>
#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace cofactor {

using std::size_t;

template <typename T, int bytes>
struct Simd {
  static constexpr bool isSingle = sizeof(T) == 4;
  using Integer = std::conditional_t<isSingle, uint32_t, uint64_t>;
  using Signed = std::make_signed_t<Integer>;
  // GCC ignores the attribute on a `using` of a dependent type.
  typedef T Vector __attribute__((vector_size(bytes)));
  typedef Integer Bits __attribute__((vector_size(bytes)));
  typedef Signed Mask __attribute__((vector_size(bytes)));

  static constexpr int64_t lanes = bytes / sizeof(T);
  static constexpr int mantissaBits = isSingle ? 23 : 52, exponentBias = isSingle ? 127 : 1023;
  static constexpr T infinity = __builtin_inf(), notANumber = __builtin_nan(""), ln2 = preciseLn2.high;

  static Vector splat(T value) { return value - Vector{}; }
  static Vector load(const T *source) {
    Vector value;
    __builtin_memcpy(&value, source, bytes);
    return value;
  }
  static void store(T *target, Vector value) { __builtin_memcpy(target, &value, bytes); }
  static int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }

  static Mask laneNumbers() {
    return
        []<size_t... i>(std::index_sequence<i...>) { return Mask{i...}; }(std::make_index_sequence<lanes>());
  }
  static Mask lanesBelow(int64_t count) { return laneNumbers() < static_cast<Signed>(count); }

  /// The first `count` lanes, from 0 to all. The others touch no memory, and are read as 0.
  [[gnu::always_inline]] static Vector loadFirst(const T *source, int64_t count) {
#if defined(__x86_64__)
    if constexpr (bytes == 64 && isSingle)
      return _mm512_maskz_loadu_ps((1U << count) - 1, source);
    else if constexpr (bytes == 64)
      return _mm512_maskz_loadu_pd((1U << count) - 1, source);
    else if constexpr (bytes == 32)
      return Vector(_mm256_maskload_ps(reinterpret_cast<const float *>(source), __m256i(lanesBelow(count))));
#endif
    if (count == lanes)
      return load(source);
    Vector value = {};
    for (int64_t lane = 0; lane + 1 < lanes; ++lane)
      value[lane] = lane < count ? source[lane] : 0;
    return value;
  }

  /// AVX2's masked store is slower than these branches on some CPUs.
  [[gnu::always_inline]] static void storeFirst(T *target, Vector value, int64_t count) {
#if defined(__x86_64__)
    if constexpr (bytes == 64 && isSingle)
      return _mm512_mask_storeu_ps(target, (1U << count) - 1, value);
    else if constexpr (bytes == 64)
      return _mm512_mask_storeu_pd(target, (1U << count) - 1, value);
#endif
    if (count == lanes)
      return store(target, value);
    const T *rest = reinterpret_cast<const T *>(&value);
#pragma GCC unroll 4
    for (int64_t piece = lanes / 2; piece > 0; piece /= 2)
      if (count & piece) {
        __builtin_memcpy(target, rest, piece * sizeof(T));
        target += piece;
        rest += piece;
      }
  }

  /// Of each two blocks of `size` lanes, the first or the second of `a`, and then that of `b`.
  template <size_t size, bool second>
  [[gnu::always_inline]] static Vector interleave(Vector a, Vector b) {
    return [&]<size_t... i>(std::index_sequence<i...>) {
      return __builtin_shufflevector(a, b, (i & size ? lanes - size : 0) + i + (second ? size : 0)...);
    }(std::make_index_sequence<lanes>());
  }

  /// Transposes `lanes` vectors.
  template <size_t size = 1>
  [[gnu::always_inline]] static void transpose(Vector *rows) {
#pragma GCC unroll 16
    for (size_t i = 0; i < lanes; ++i)
      if (!(i & size)) {
        Vector a = rows[i], b = rows[i + size];
        rows[i] = interleave<size, false>(a, b);
        rows[i + size] = interleave<size, true>(a, b);
      }
    if constexpr (2 * size < lanes)
      transpose<2 * size>(rows);
  }

  /// Lane i gets the sum of the lanes of `rows[i]`, for `count` rows, a power of 2 up to `lanes`.
  template <size_t count, size_t size = 1>
  [[gnu::always_inline]] static Vector sumEach(Vector *rows) {
#pragma GCC unroll 16
    for (size_t i = 0; i < count; i += 2 * size) {
      Vector a = rows[i], b = rows[i + size < count ? i + size : i];
      rows[i] = interleave<size, false>(a, b) + interleave<size, true>(a, b);
    }
    if constexpr (2 * size < lanes)
      return sumEach<count, 2 * size>(rows);
    return rows[0];
  }

  /// Gives `b` if either is NaN.
  static Vector max(Vector a, Vector b) { return a > b ? a : b; }

  static bool any(Mask mask) {
#if defined(__x86_64__)
    if constexpr (bytes == 64)
      return _mm512_test_epi32_mask(__m512i(mask), __m512i(mask)) != 0;
    else if constexpr (bytes == 32)
      return _mm256_movemask_ps(__m256(mask)) != 0;
    else
      return _mm_movemask_ps(__m128(mask)) != 0;
#else
    bool found = false;
    for (int64_t lane = 0; lane < lanes; ++lane)
      found |= mask[lane] != 0;
    return found;
#endif
  }

  /// x - x is 0 for a finite x, and otherwise NaN.
  static bool allFinite(const T *values, int64_t count) {
    Bits seen = {};
    int64_t i = 0;
#pragma GCC unroll 4
    for (; i + lanes <= count; i += lanes)
      seen |= Bits(load(values + i) - load(values + i));
    Vector rest = loadFirst(values + i, count - i);
    return !any(Vector(seen | Bits(rest - rest)) != 0);
  }

  /// Bit i is set if lane i is.
  static uint32_t bitsOf(Mask mask) {
#if defined(__x86_64__)
    if constexpr (bytes == 64)
      return isSingle ? _mm512_movepi32_mask(__m512i(mask)) : _mm512_movepi64_mask(__m512i(mask));
    else if constexpr (bytes == 32)
      return isSingle ? _mm256_movemask_ps(__m256(mask)) : _mm256_movemask_pd(__m256d(mask));
#endif
    uint32_t bits = 0;
    for (int64_t lane = 0; lane < lanes; ++lane)
      bits |= static_cast<uint32_t>(mask[lane] != 0) << lane;
    return bits;
  }

  static T root(T x) {
    if constexpr (isSingle)
      return __builtin_sqrtf(x);
    else
      return __builtin_sqrt(x);
  }

  template <size_t size = 1>
  static T largestLane(Vector value) {
    if constexpr (size == lanes)
      return value[0];
    else
      return largestLane<2 * size>(max(interleave<size, true>(value, value), value));
  }

  static T sumOfLanes(Vector value) { return sumEach<1>(&value)[0]; }

  /// exp(x) * 2^scale for floor <= x <= 0, and 0 for lower x or NaN. The result at `floor` must be normal.
  static Vector scaledExp(Vector x, T floor, int scale) {
    auto [r, shifted] = reduceByLn2(Arithmetic(), max(x, splat(floor)), mantissaBits, exponentBias);
    Vector tail = isSingle ? reducedExpm1(Arithmetic(), expTailF32, std::extent_v<decltype(expTailF32)>, r)
                           : reducedExpm1(Arithmetic(), expTailF64, std::extent_v<decltype(expTailF64)>, r);
    Vector power = Vector((Bits(shifted) + static_cast<Integer>(scale)) << mantissaBits);
    return x >= floor ? (tail + 1) * power : Vector{};
  }

  /// log(x / 2^scale) for normal, positive x.
  static Vector scaledLog(Vector x, int scale) {
    constexpr T rounder = T(Integer{1} << mantissaBits);
    Bits rootHalf = Bits(splat(T(0.70710678118654752440))), one = Bits(splat(1));
    Bits exponent = (Bits(x) - rootHalf + one) >> mantissaBits;
    Vector mantissa = Vector(Bits(x) - (exponent << mantissaBits) + one);
    Vector power = Vector(exponent | Bits(splat(rounder))) - (rounder + T(exponentBias + scale));
    // log(m) = 2 atanh(s) = 2 (s + s^3/3 + s^5/5 + ...)    for s = (m - 1) / (m + 1)
    Vector s = (mantissa - 1) / (mantissa + 1);
    return power * ln2 + s * atanhSeries<1>(s * s);
  }

private:
  /// For Exponential.h. The C++ compiler fuses a product and a sum where the instruction set can.
  struct Arithmetic {
    static Vector real(double value) { return splat(static_cast<T>(value)); }
    static Vector sub(Vector a, Vector b) { return a - b; }
    static Vector mul(Vector a, Vector b) { return a * b; }
    static Vector fma(Vector a, Vector b, Vector c) { return a * b + c; }
  };

  template <int degree>
  [[gnu::always_inline]] static Vector atanhSeries(Vector square) {
    if constexpr (degree == (isSingle ? 9 : 19))
      return splat(T(2) / degree);
    else
      return atanhSeries<degree + 2>(square) * square + T(2) / degree;
  }
};

} // namespace cofactor
