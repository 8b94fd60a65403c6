// Finds the large tensors of which a program reads so little that computing entries on demand beats storing
// them.
#pragma once

#include "dialects/cof/ShapeAnalysis.h"

namespace cofactor {

/// Whether `value` may be large, and all its readers together take only a small share of it, as in
/// `(u @ v.T)[rows, columns]` or in a pivoted factorization. It looks through elementwise ops, transpositions
/// and maps.
bool isReadSparsely(Value value, const Shape &shape);

} // namespace cofactor
