// `--cof-hoist` as a function, for passes that work in rounds.
#pragma once

#include "dialects/cof/Cof.h"

namespace cofactor {

mlir::LogicalResult hoistInvariants(cof::FuncOp function);

} // namespace cofactor
