// `--cof-simplify` as a function, for passes that work in rounds.
#pragma once

#include "dialects/cof/Cof.h"

namespace cofactor {

mlir::LogicalResult simplify(cof::FuncOp function);

} // namespace cofactor
