// Proves from its formula that a float is nonnegative or nonzero, as `exp(x) + y * y` is both. Derivatives
// use this to rule out poles.
#pragma once

#include "dialects/cof/Cof.h"

namespace cofactor {

/// Each holds for every entry that is not NaN, in exact arithmetic: an exponential counts as positive even
/// though it may underflow.
struct Sign {
  bool nonnegative = false, nonzero = false;

  bool isPositive() const { return nonnegative && nonzero; }
};

Sign signOf(Value value);

} // namespace cofactor
