// Run-time checks for the reads and writes of a saved graph, which anyone may have edited.
#pragma once

#include "dialects/cof/Cof.h"

namespace cofactor {

/// Slices, updates, gathers and scatters trust their positions. This asserts that those are in range, unless
/// they come straight from a `cof.index` or a `cof.slice_range` on the same axis. Shapes must be inferred
/// before, and again after.
void guardAccesses(cof::FuncOp function);

} // namespace cofactor
