// Splits a contraction of many operands into pairs.
#pragma once

#include "dialects/cof/ops/EinsumSpec.h"
#include "passes/rewrite/Traversal.h"

namespace cofactor {

/// The contraction, two operands at a time, in its cheapest order. `guardsOverflow` is for a real one of
/// floats that the program wrote, which must not overflow in another order.
Formula contractInPairs(const cof::EinsumSpec &spec, const Formulas &operands, cof::Semiring semiring,
                        bool guardsOverflow = false);

/// Undoes each broadcast of an operand over leading axes that another operand has.
bool dropBroadcastAxes(cof::EinsumSpec &spec, Formulas &operands);

} // namespace cofactor
