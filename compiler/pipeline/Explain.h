// The report of `cofactor explain`.
#pragma once

#include "compiler/pipeline/Pipeline.h"

namespace cofactor {

/// The rewrites that fired and those that nearly did, each at its place in the source, and then the flops and
/// the peak memory of the program as written and as optimized. Works on copies of the graph. Throws Error.
std::string explainRewrites(mlir::ModuleOp graph, const CompileOptions &options);

} // namespace cofactor
