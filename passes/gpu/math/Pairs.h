// Arithmetic on pairs of floats, which carry about twice the digits of one.
#pragma once

#include "dialects/kernel/Emitter.h"

namespace cofactor::gpu {

using kernel::Scalar;

inline Scalar fma(Scalar a, Scalar b, Scalar c) {
  return a.emitter->pure<mlir::math::FmaOp>(a.dtype, a.value, b.value, c.value);
}
inline Scalar rounded(Scalar x) { return x.emitter->pure<mlir::math::RoundEvenOp>(x.dtype, x.value); }

/// The number high + low, where `low` is much the smaller.
struct Pair {
  Scalar high, low;
};

/// In the dtype of `x`, given the nearest double and the rest.
inline Pair constantLike(Scalar x, double high, double low) {
  double kept = x.dtype == DType::F32 ? static_cast<float>(high) : high;
  return {x.like(kept), x.like((high - kept) + low)};
}

/// Exact, if `larger` is 0 or no smaller in magnitude.
inline Pair orderedSum(Scalar larger, Scalar smaller) {
  Scalar sum = larger + smaller;
  return {sum, (larger - sum) + smaller};
}

inline Pair orderedSum(Pair larger, Pair smaller) {
  Pair sum = orderedSum(larger.high, smaller.high);
  return {sum.high, sum.low + (larger.low + smaller.low)};
}

inline Pair operator+(Pair a, Pair b) {
  Scalar sum = a.high + b.high, fromB = sum - a.high;
  Scalar lost = (a.high - (sum - fromB)) + (b.high - fromB);
  return {sum, lost + (a.low + b.low)};
}

inline Pair operator*(Pair a, Scalar b) {
  Scalar product = a.high * b;
  return {product, fma(a.low, b, fma(a.high, b, -product))};
}

inline Pair operator*(Pair a, Pair b) {
  Pair product = a * b.high;
  return {product.high, fma(a.high, b.low, product.low)};
}

} // namespace cofactor::gpu
