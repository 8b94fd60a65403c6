// Finds smooth functions that are written with a pole or a kink, and differentiates them in a form without
// one:
//
//     sqrt(v)**2       as v
//     exp(log(w) + t)  as w * exp(t)
#pragma once

#include "dialects/cof/Cof.h"

namespace cofactor {

/// Gives each such formula under a derivative the derivatives of the function that it spells. No value
/// changes.
mlir::LogicalResult modelSmoothForms(cof::FuncOp function);

} // namespace cofactor
