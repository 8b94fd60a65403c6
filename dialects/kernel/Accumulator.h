// The dtype in which a sum is formed.
#pragma once

#include "cofactor/dtype.h"
#include "dialects/size/Size.h"

namespace cofactor::kernel {

/// Adding n terms in a row loses up to n/2 ulps, so more f32 terms than this are added in f64.
inline constexpr int64_t longestSingleSum = 64;

/// The dtype in which to add up `count` terms of `dtype` one after another.
inline DType accumulatorFor(DType dtype, const Size &count) {
  bool isShort = count.constant().value_or(longestSingleSum + 1) <= longestSingleSum;
  return dtype == DType::F32 && !isShort ? DType::F64 : dtype;
}

} // namespace cofactor::kernel
