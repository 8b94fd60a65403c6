// Removes what a graph does not use, or computes twice.
#pragma once

#include "dialects/cof/Cof.h"

namespace cofactor {

/// Erases unused ops, the unused results of branches, loops and maps, and the unused inputs of maps.
void removeUnusedValues(Block &block);

/// The same, also for carried values that only feed themselves, and then merges equal ops.
void tidy(cof::FuncOp function);

/// A twin of `op` just before it, which takes over its regions and has other results.
Operation *withResultTypes(Operation *op, mlir::TypeRange types);

} // namespace cofactor
