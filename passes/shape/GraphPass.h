// What the passes over graphs have in common.
#pragma once

#include "dialects/cof/formula/SizeWriter.h"

namespace cofactor {

enum class GraphState : uint8_t { Open, Fixed, Either };

/// The module's entry. If there is none, or it is in the wrong state, reports that and gives null.
cof::FuncOp entryIn(mlir::ModuleOp module, GraphState state);

} // namespace cofactor
