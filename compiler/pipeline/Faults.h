// Turns MLIR's diagnostics into exceptions, without throwing through MLIR's frames.
#pragma once

#include "dialects/Names.h"

namespace cofactor {

/// Runs `step`, and if it fails throws the first error that it reported, quoting the sources of `graph`.
void runOrThrow(mlir::MLIRContext &context, mlir::ModuleOp graph,
                llvm::function_ref<mlir::LogicalResult()> step);

} // namespace cofactor
