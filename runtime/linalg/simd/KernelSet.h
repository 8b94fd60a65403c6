// All the kernels for one size of vector.
#pragma once

#include "runtime/linalg/simd/Elimination.h"
#include "runtime/linalg/simd/SemiringTiles.h"
#include "runtime/linalg/simd/Substitution.h"
#include "runtime/linalg/simd/Tridiagonal.h"

namespace cofactor {

template <typename T, int bytes>
constexpr Kernels<T> kernelsOfWidth = {
    SemiringTiles<T, bytes>::kernels,  RealTiles<T, bytes>::multiply,
    RealTiles<T, bytes>::multiplyTiny, RealTiles<T, bytes>::transpose,
    Substitution<T, bytes>::solve,     Elimination<T, bytes>::solveMatrix,
    Elimination<T, bytes>::factorLu,   Elimination<T, bytes>::factorCholesky,
    Tridiagonal<T, bytes>::diagonalize};

} // namespace cofactor
