// Finds the poles, overflows and selections that a derivative may meet, so that only the products near them
// pay for care.
#pragma once

#include "dialects/cof/formula/Derivatives.h"

namespace cofactor {

/// Fills in the active values of the derivative of `sinks` in `sources`, and their hazards. Of `around`,
/// `afterPole` holds for the sources, and `beforePole` and `beforeSelection` for the sinks. Returns whether
/// there is a pole.
bool analyze(Derivatives &derivatives, ArrayRef<Operation *> ops, ValueRange sources, ValueRange sinks,
             Hazards around);

} // namespace cofactor
