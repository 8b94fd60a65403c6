// Lowers the `kernel` ops of a function to the LLVM dialect, following the contract in
// runtime/include/cofactor/abi.h.
#pragma once

#include "dialects/kernel/Kernel.h"

namespace cofactor {

/// Moves the body of each `kernel.spread` to a function of its own, a cof_task_t, and gives the entry the
/// signature of a cof_entry_t. Outlined functions get the context too, and return a status as the entry does.
/// The module does not verify again until lowerKernelOps() has run.
void outlineTasks(mlir::ModuleOp module);

/// The names of the library routines that the module calls, each once.
mlir::ArrayAttr routinesCalledIn(mlir::ModuleOp module);

/// The functions must have no structured control flow left, since a fault returns from anywhere.
void lowerKernelOps(mlir::ModuleOp module);

/// Makes each loop that may run long look whether its call has been cancelled.
void addPolls(mlir::ModuleOp module);
/// Makes the outermost loops keep the call's cof_progress_t up to date.
void reportProgress(mlir::ModuleOp module);

} // namespace cofactor
