// Smooth functions that are spelt with a pole or a kink, such as `sqrt(v)**2`.
#pragma once

#include "dialects/cof/Cof.h"

namespace cofactor {

/// Gives each such formula under a derivative the derivatives of the function that it spells. No value changes.
mlir::LogicalResult modelSmoothForms(cof::FuncOp function);

} // namespace cofactor
