// Figures that the rewrites, the lowering and `explain` must agree on.
#pragma once

#include "cofactor/dtype.h"

#include <limits>

namespace cofactor {

/// What a size that is not known counts as.
inline constexpr int64_t typicalSize = 100;

inline double epsilonOf(DType dtype) {
  return dtype == DType::F32 ? std::numeric_limits<float>::epsilon() : std::numeric_limits<double>::epsilon();
}

inline double leastNormalOf(DType dtype) {
  return dtype == DType::F32 ? std::numeric_limits<float>::min() : std::numeric_limits<double>::min();
}

} // namespace cofactor
