// The portable sorting kernel.
#pragma once

#include "dialects/kernel/Array.h"

namespace cofactor::kernel {

/// Writes the stable ascending order of the vector `keys`, with NaN last, through the layout of `order`.
void emitArgsort(const Array &keys, const Array &order);

} // namespace cofactor::kernel
