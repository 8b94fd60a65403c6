// Finds the carried values of loops that are used only to compute their own next value, such as a running sum
// that nothing reads. Ordinary dead-code removal misses them, because each has a use.
#pragma once

#include "dialects/cof/Cof.h"

namespace cofactor {

/// Makes each loop hand on unchanged what neither a result of the function nor an effect depends on. Returns
/// whether there was any such value.
bool cutDeadCycles(cof::FuncOp function);

} // namespace cofactor
