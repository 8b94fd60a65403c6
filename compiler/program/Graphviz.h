// A graph as a drawing: ops are nodes, regions are clusters, and edges carry symbolic shapes.
#pragma once

#include "dialects/cof/Cof.h"

namespace cofactor {

/// Text in Graphviz's `dot` language, for a graph whose shapes are sound.
std::string drawGraph(mlir::ModuleOp graph);

} // namespace cofactor
