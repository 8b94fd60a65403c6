// Recognizes a weighted Gram matrix, x.T @ diag(w) @ x, in a contraction. It is symmetric, so only one
// triangle has to be computed.
#pragma once

#include "dialects/cof/Lowering.h"

namespace cofactor {

/// Whether `row` and `column`, two letters of the result, index the same axis of the same tensor, and nothing
/// else that is multiplied depends on either. The operands must have been lowered.
bool isWeightedGram(cof::EinsumOp op, char row, char column, const Lowering &lowering);

} // namespace cofactor
