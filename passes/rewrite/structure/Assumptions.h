// The run-time test of what `assume` promises.
#pragma once

#include "passes/rewrite/Traversal.h"

namespace cofactor {

/// Asserts each fact, up to rounding. A matrix that holds NaN passes, since a numerical failure is a value.
void checkAssumptions(cof::AssumeOp op, Rewriter &rewriter);

} // namespace cofactor
