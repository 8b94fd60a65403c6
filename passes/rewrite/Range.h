// A product that is regrouped has other intermediate results, which may overflow or underflow where those of the
// formula as written do not.
#pragma once

#include "dialects/cof/formula/Formulas.h"

namespace cofactor {

/// Gives a multiple of an operand or an intermediate result, in which the final result is linear.
using Rescale = llvm::function_ref<Formula(Formula)>;

/// What `compute` gives with a `Rescale` that changes nothing. If that is not finite, or so small that a step may
/// have underflowed, it runs again with one that brings each largest entry near 1.
Formula keepingRange(llvm::function_ref<Formula(Rescale)> compute);

} // namespace cofactor
