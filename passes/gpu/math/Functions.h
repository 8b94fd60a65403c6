// The functions that a GPU takes from us, because libdevice's are less accurate than the CPU's.
#pragma once

#include "dialects/kernel/Emitter.h"

namespace cofactor::gpu {

/// C's `pow`, without branches. It is within 1 ulp, and exact wherever the result is a float, as in `2.0 **
/// 11` and `9.0 ** 1.5`.
kernel::Scalar accuratePower(kernel::Scalar x, kernel::Scalar y);

/// C's `lgamma` in f64, given one that may lose digits around its zeros below -2.
kernel::Scalar accurateLogGamma(kernel::Scalar x, llvm::function_ref<kernel::Scalar()> usual);

} // namespace cofactor::gpu
