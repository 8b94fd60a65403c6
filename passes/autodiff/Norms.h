// Finds the roots that are norms, however they are spelled, so that they get a norm's convention at 0.
#pragma once

#include "dialects/cof/formula/Derivatives.h"
#include "passes/autodiff/Activity.h"

namespace cofactor {

/// Whether the value is 0 only where all its squares are, and so has no slope there.
bool isSumOfSquares(const Derivatives &derivatives, const Flows &flows, Value radicand);

/// For the roots of other quadratic forms, such as `d @ a @ d`. Where a term of a radicand is a product of
/// two zeros, it changes only in the second order. If one factor is not 0, the other's term still gives the
/// infinite slope. `steep` holds the operands of kinks and of lower powers.
void markSquaresUnderRoots(Derivatives &derivatives, const Flows &flows, ValueRange radicands,
                           ValueRange steep);

} // namespace cofactor
