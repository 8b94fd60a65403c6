// Recognizes a squared distance that is multiplied out, as kernels of Gaussian processes often spell it.
#pragma once

#include "dialects/cof/Cof.h"

namespace cofactor {

/// Whether the value is a multiple of `sum(a * a) + sum(b * b) - 2 * a @ b`, perhaps clamped at 0.
bool isExpandedDistance(Value value);

} // namespace cofactor
