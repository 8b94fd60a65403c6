// Finds the large matrices of which a program reads so little that computing entries on demand beats storing
// them.
#pragma once

#include "dialects/cof/ShapeAnalysis.h"

namespace cofactor {

/// Whether `value` may be large, and is read only along its diagonal and at rows or columns that an `argmax`
/// or an `argmin` picks, as a pivoted factorization does. It looks through elementwise ops, transpositions
/// and maps.
bool isSampled(Value value, const Shape &shape);

} // namespace cofactor
