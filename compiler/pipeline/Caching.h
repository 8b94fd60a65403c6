// Keeps the machine code of graphs on disk.
#pragma once

#include "compiler/pipeline/Pipeline.h"
#include "passes/cpu/CpuTarget.h"

namespace cofactor {

/// What `compile` gives, or gave before for the same graph, options, CPU and compiler. The graph holds the
/// text of its source files, and the types and constants that it was built for.
std::string cachedObject(mlir::ModuleOp graph, const CompileOptions &options, const CpuTarget &target,
                         llvm::function_ref<std::string()> compile);

} // namespace cofactor
