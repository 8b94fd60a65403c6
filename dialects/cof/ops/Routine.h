// What other passes need to know of a `cof.routine`.
#pragma once

#include "dialects/cof/ShapeAnalysis.h"

namespace cofactor::cof {

/// The record's estimate of the floating-point operations, or 0 if that overflows.
Size flopsOf(RoutineOp op, const ShapeAnalysis &shapes);

} // namespace cofactor::cof
