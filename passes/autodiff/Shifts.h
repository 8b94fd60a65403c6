// The largest entry that a hand-written `logsumexp` or `softmax` subtracts. It has a kink at every tie, such as
// at weights of 0, but the result does not.
#pragma once

#include "dialects/cof/Cof.h"

namespace cofactor {

/// Stops higher derivatives at each `max`, `min`, `maximum` or `minimum` that only shifts: nothing that is computed
/// from it would change if a number were added to it.
mlir::LogicalResult detachShifts(cof::FuncOp function);

} // namespace cofactor
