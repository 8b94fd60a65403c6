// The precision and the range of the float dtypes, from which tolerances are derived.
#pragma once

#include "cofactor/dtype.h"

#include <limits>

namespace cofactor {

inline double epsilonOf(DType dtype) {
  return dtype == DType::F32 ? std::numeric_limits<float>::epsilon() : std::numeric_limits<double>::epsilon();
}

inline double leastNormalOf(DType dtype) {
  return dtype == DType::F32 ? std::numeric_limits<float>::min() : std::numeric_limits<double>::min();
}

} // namespace cofactor
