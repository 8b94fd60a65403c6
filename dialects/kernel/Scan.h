// Running sums, products and extremes.
#pragma once

#include "dialects/kernel/Array.h"

namespace cofactor::kernel {

/// Fills `result`, which has a layout and the shape of `input`.
void emitScan(const Array &input, size_t axis, Combiner combiner, const Array &result);

} // namespace cofactor::kernel
