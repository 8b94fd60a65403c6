// Finds the *shift* of a hand-written `logsumexp` or `softmax`: the maximum `m` in
//
//     log(sum(exp(x - m))) + m
//
// The maximum has a kink at every tie, such as when all weights are 0, where its higher derivatives are NaN.
// The whole formula is smooth, because it does not depend on `m`.
#pragma once

#include "dialects/cof/Cof.h"

namespace cofactor {

/// Stops higher derivatives at each `max`, `min`, `maximum` or `minimum` that only shifts: nothing that is
/// computed from it would change if a number were added to it.
mlir::LogicalResult detachShifts(cof::FuncOp function);

} // namespace cofactor
