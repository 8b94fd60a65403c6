// Protects regrouped products from overflow and underflow. `a @ (b @ c)` has other intermediate results than
// `(a @ b) @ c`, which may leave the range of floats where those of the formula as written do not.
#pragma once

#include "dialects/cof/formula/Formulas.h"

namespace cofactor {

/// Multiplies an operand or an intermediate result by a scalar. The final result must be linear in that
/// value, so that the scalar can be divided out at the end.
using Rescale = llvm::function_ref<Formula(Formula)>;

/// Emits `compute` with a `Rescale` that changes nothing. If the result is not finite, or is so small that a
/// step may have underflowed, a fallback runs `compute` again, with a `Rescale` that brings the largest entry
/// of each value near 1.
Formula withOverflowFallback(llvm::function_ref<Formula(Rescale)> compute);

} // namespace cofactor
