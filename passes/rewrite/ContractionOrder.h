// Splits a contraction of many operands into pairs.
#pragma once

#include "dialects/cof/ops/EinsumSpec.h"
#include "passes/rewrite/Formulas.h"

namespace cofactor {

/// The contraction, two operands at a time, in its cheapest order.
Expr contractInPairs(const cof::EinsumSpec &spec, const Exprs &operands, cof::Semiring semiring);

/// Undoes each broadcast of an operand over leading axes that another operand has.
void dropBroadcastAxes(cof::EinsumSpec &spec, Exprs &operands);

} // namespace cofactor
