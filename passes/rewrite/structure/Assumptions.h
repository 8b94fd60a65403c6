// Emits the run-time tests of what `assume(a, "symmetric")` and the like promise. They run at `-O0`.
#pragma once

#include "passes/rewrite/Traversal.h"

namespace cofactor {

/// Asserts each fact, up to rounding. A matrix that holds NaN passes, since a numerical failure is a value.
void checkAssumptions(cof::AssumeOp op, Rewriter &rewriter);

} // namespace cofactor
