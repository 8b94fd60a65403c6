// Finds the *hazards* of a function (see Derivatives.h): the poles, overflows and selections that can put 0
// times inf or NaN into its derivative. Only the products near them then need the slower, careful forms. In
// `where(p > 0, p * log(p), 0)`, for example, `log` has a pole, and a selection follows it.
#pragma once

#include "dialects/cof/formula/Derivatives.h"

namespace cofactor {

/// Fills in the active values of the derivative of `sinks` with respect to `sources`, and their hazards.
/// `around` describes what lies outside `ops`: its `afterPole` applies to the sources, and its `beforePole`
/// and `beforeSelection` to the sinks. Returns whether there is a pole.
bool analyze(Derivatives &derivatives, ArrayRef<Operation *> ops, ValueRange sources, ValueRange sinks,
             Hazards around);

} // namespace cofactor
