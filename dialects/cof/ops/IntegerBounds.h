// What the ops that make a tensor of integers show about its entries, so that indices such as those of
// `argmax` or `clip` need no check.
#pragma once

#include "dialects/cof/Cof.h"

namespace cofactor::cof {

struct IntegerBounds {
  int64_t least = INT64_MIN, most = INT64_MAX;
};

/// For a tensor of i64 in a fixed graph. It looks `depth` ops back.
IntegerBounds boundsOf(Value integers, int depth = 8);

} // namespace cofactor::cof
