// Finds the carried values of loops that only feed themselves.
#pragma once

#include "dialects/cof/Cof.h"

namespace cofactor {

/// Makes each loop hand on unchanged what neither a result of the function nor an effect depends on. Returns
/// whether there was any such value.
bool cutDeadCycles(cof::FuncOp function);

} // namespace cofactor
