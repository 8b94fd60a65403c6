// Follows sizes, and conditions on them, through elementwise ops on scalars.
#pragma once

#include "dialects/cof/ShapeAnalysis.h"

namespace cofactor::cof {

/// The shape rule of an elementwise op whose operands are all scalars. Where those are sizes, the result gets
/// a size expression or a condition as its value.
void inferScalar(Operation *op, ShapeAnalysis &shapes);

} // namespace cofactor::cof
