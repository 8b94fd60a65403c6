// Vectors of floats, with the `exp` and `log` that the semiring kernels need.
//
// The files of this folder are compiled once for each instruction set. All code in them depends on the
// vector's size and calls no inline function of the standard library, so the linker never has two versions of
// one function to choose from.
#pragma once

#include <cstdint>
#include <type_traits>
#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace cofactor {

template <typename T, int bytes>
struct Simd {
  static constexpr bool isSingle = sizeof(T) == 4;
  using Integer = std::conditional_t<isSingle, uint32_t, uint64_t>;
  // GCC ignores the attribute on a `using` of a dependent type.
  typedef T Vector __attribute__((vector_size(bytes)));
  typedef Integer Bits __attribute__((vector_size(bytes)));
  typedef std::make_signed_t<Integer> Mask __attribute__((vector_size(bytes)));

  static constexpr int64_t lanes = bytes / sizeof(T);
  static constexpr int mantissaBits = isSingle ? 23 : 52, exponentBias = isSingle ? 127 : 1023;
  static constexpr T infinity = __builtin_inf(), notANumber = __builtin_nan(""), ln2 = 0.6931471805599453094;

  static Vector splat(T value) { return value - Vector{}; }
  static Vector load(const T *source) {
    Vector value;
    __builtin_memcpy(&value, source, bytes);
    return value;
  }
  static void store(T *target, Vector value) { __builtin_memcpy(target, &value, bytes); }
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

  static T largestLane(Vector value) {
    T result = value[0];
    for (int64_t lane = 1; lane < lanes; ++lane)
      result = value[lane] > result ? value[lane] : result;
    return result;
  }

  static T sumOfLanes(Vector value) {
    T result = 0;
    for (int64_t lane = 0; lane < lanes; ++lane)
      result += value[lane];
    return result;
  }

  /// exp(x) * 2^scale for floor <= x <= 0, and 0 for lower x or NaN. The result at `floor` must be normal.
  static Vector scaledExp(Vector x, T floor, int scale) {
    constexpr T rounder = T(1.5) * T(Integer{1} << mantissaBits) + exponentBias;
    constexpr T ln2High = isSingle ? 0x1.62e4p-1 : 0x1.62e42feep-1;
    constexpr T ln2Low = isSingle ? 0x1.7f7d1cp-20 : 0x1.a39ef35793c76p-33;
    Vector clamped = max(x, splat(floor)), shifted = clamped * T(1.4426950408889634074) + rounder;
    Vector power = shifted - rounder, r = clamped - power * ln2High - power * ln2Low;
    Vector scaleFactor = Vector((Bits(shifted) + static_cast<Integer>(scale)) << mantissaBits);
    return x >= floor ? expSeries<0>(r, 1) * scaleFactor : Vector{};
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
  /// Taylor's series from the power `degree` on, whose coefficient is given. It is within an ulp for |r| <
  /// ln2 / 2.
  template <int degree>
  [[gnu::always_inline]] static Vector expSeries(Vector r, double coefficient) {
    if constexpr (degree == (isSingle ? 7 : 13))
      return splat(T(coefficient));
    else
      return expSeries<degree + 1>(r, coefficient / (degree + 1)) * r + T(coefficient);
  }

  template <int degree>
  [[gnu::always_inline]] static Vector atanhSeries(Vector square) {
    if constexpr (degree == (isSingle ? 9 : 19))
      return splat(T(2) / degree);
    else
      return atanhSeries<degree + 2>(square) * square + T(2) / degree;
  }
};

} // namespace cofactor
