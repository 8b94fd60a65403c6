// The core of the vector `exp`, for the runtime's kernels and for the code that the compiler emits.
//
// Write x = k ln2 + r, with an integer k and |r| <= ln2 / 2. Then exp(x) = 2^k (1 + expm1(r)), and a
// polynomial gives expm1(r). The callers differ only in how they apply 2^k, and in what they do outside its
// range.
//
// Each function takes an `Arithmetic`, which has `real(double)`, `sub`, `mul` and `fma(a, b, c)`. In the
// runtime those compute on vectors, and in the compiler they emit the ops that will.
#pragma once

#include "runtime/math/Coefficients.h"

#include <cstddef>
#include <cstdint>

namespace cofactor {

/// A constant to twice the precision of a double.
struct Precise {
  double high, low;
};

inline constexpr Precise preciseLn2 = {0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56};
inline constexpr Precise preciseLog2OfE = {0x1.71547652b82fep+0, 0x1.777d0ffda0d24p-56};

template <typename Value>
struct ReducedArgument {
  Value r;
  /// A float whose lowest bits, read as an integer, hold k plus the bias that was asked for.
  Value shifted;
};

/// Finds k and r. `mantissaBits` is 23 or 52, and |k| must be below 2^11.
template <typename Arithmetic, typename Value>
[[gnu::always_inline]] inline ReducedArgument<Value> reduceByLn2(Arithmetic &&a, Value x, int mantissaBits,
                                                                 int bias) {
  // Floats near 1.5 * 2^mantissaBits are integers, so adding that number rounds x / ln2 to the nearest one.
  Value rounder = a.real(1.5 * static_cast<double>(int64_t{1} << mantissaBits) + bias);
  Value shifted = a.fma(x, a.real(preciseLog2OfE.high), rounder), k = a.sub(shifted, rounder);
  // The high part of ln2 leaves 11 bits of the mantissa free, so that its product with k is exact.
  auto unit = static_cast<double>(int64_t{1} << (mantissaBits - 10));
  double high = static_cast<double>(static_cast<int64_t>(preciseLn2.high * unit)) / unit;
  double low = (preciseLn2.high - high) + preciseLn2.low;
  Value r = a.fma(k, a.real(-high), x);
  return {a.fma(k, a.real(-low), r), shifted};
}

/// Evaluates `count` >= 2 coefficients, the lowest power first, at `x`, whose `square` is given. Even and odd
/// powers go in two chains, which halves the latency of Horner's rule.
template <typename Arithmetic, typename Value>
[[gnu::always_inline]] inline Value evaluatePolynomial(Arithmetic &&a, const double *coefficients,
                                                       size_t count, Value x, Value square) {
  Value chains[2] = {};
#pragma GCC unroll 16
  for (size_t done = 0; done < count; ++done) {
    size_t power = count - 1 - done;
    Value coefficient = a.real(coefficients[power]);
    chains[power % 2] = done < 2 ? coefficient : a.fma(chains[power % 2], square, coefficient);
  }
  return a.fma(chains[1], x, chains[0]);
}

/// expm1(r) = r + r^2 tail(r), for one of the tails of `exp` in Coefficients.h.
template <typename Arithmetic, typename Value>
[[gnu::always_inline]] inline Value reducedExpm1(Arithmetic &&a, const double *tail, size_t count, Value r) {
  Value square = a.mul(r, r);
  return a.fma(evaluatePolynomial(a, tail, count, r, square), square, r);
}

} // namespace cofactor
