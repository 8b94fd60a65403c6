// All the kernels for one size of vector.
#pragma once

#include "runtime/linalg/simd/Elimination.h"
#include "runtime/linalg/simd/SemiringTiles.h"
#include "runtime/linalg/simd/Substitution.h"
#include "runtime/linalg/simd/Tridiagonal.h"

namespace cofactor {

template <typename T, int bytes>
Extremes<T> extremesOf(const T *values, int64_t count) {
  using S = Simd<T, bytes>;
  typename S::Vector most = S::splat(values[0]), negatedLeast = -most;
  for (int64_t i = 0; i < count;) {
    bool isWhole = i + S::lanes <= count;
    typename S::Vector next = isWhole ? S::load(values + i) : S::splat(values[i]);
    most = S::max(next, most);
    negatedLeast = S::max(-next, negatedLeast);
    i += isWhole ? S::lanes : 1;
  }
  return {-S::largestLane(negatedLeast), S::largestLane(most)};
}

template <typename T, int bytes>
constexpr Kernels<T> kernelsOfWidth = {
    SemiringTiles<T, bytes>::kernels,  RealTiles<T, bytes>::multiply,
    RealTiles<T, bytes>::multiplyTiny, RealTiles<T, bytes>::transpose,
    Simd<T, bytes>::allFinite,         extremesOf<T, bytes>,
    Substitution<T, bytes>::solve,     Elimination<T, bytes>::solveMatrix,
    Elimination<T, bytes>::factorLu,   Elimination<T, bytes>::factorCholesky,
    Tridiagonal<T, bytes>::diagonalize};

} // namespace cofactor
