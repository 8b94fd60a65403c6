// Sorting, by a portable kernel or by the runtime.
#pragma once

#include "dialects/kernel/Array.h"

namespace cofactor::kernel {

/// Writes the stable ascending order of the vector `keys`, with NaN last, to `order`, which is contiguous.
void emitArgsort(const Array &keys, const Array &order);

} // namespace cofactor::kernel
