// Finds the square roots that are norms, such as `sqrt(sum(x * x))`, however they are spelled. At 0 they get
// the derivative 0, which is the convention for `norm`, and not the infinite slope of a root.
#pragma once

#include "dialects/cof/formula/Derivatives.h"
#include "passes/autodiff/Activity.h"

namespace cofactor {

/// Whether `radicand` is a sum of squares. It is then 0 only where all its squares are, so its slope is 0
/// there.
bool isSumOfSquares(const Derivatives &derivatives, const Flows &flows, Value radicand);

/// Sets the hazards `underRoot` and `inNorm` for the roots of other quadratic forms, such as `d @ a @ d`.
/// Where a term of a radicand is a product of two zeros, it changes only in the second order. If one factor
/// is not 0, the other's term still gives the infinite slope. `steep` holds the operands of kinks and of
/// powers below 1/2.
void markSquaresUnderRoots(Derivatives &derivatives, const Flows &flows, ValueRange radicands,
                           ValueRange steep);

} // namespace cofactor
