// Keeps the machine code of graphs on disk.
#pragma once

#include "compiler/jit/CodeGenerator.h"
#include "compiler/pipeline/Pipeline.h"

namespace cofactor {

/// What `compile` gives, or gave before for the same graph, options, CPU and compiler. The graph holds the
/// text of its source files, and the types and constants that it was built for.
Objects cachedObjects(mlir::ModuleOp graph, const CompileOptions &options, const CpuTarget &target,
                      llvm::function_ref<Objects()> compile);

} // namespace cofactor
