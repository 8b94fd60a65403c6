// The shape rules that ops on one matrix share. Matrices.cpp also has the rules of the ops of Matrices.td,
// such as `cof.solve` and `cof.det`, which `--cof-structure` replaces by factorizations.
#pragma once

#include "dialects/cof/ShapeAnalysis.h"

namespace cofactor::cof {

/// The rows and the columns.
std::pair<Size, Size> sidesOf(Value matrix, ShapeAnalysis &shapes);
/// Requires a square matrix.
Size orderOf(Value matrix, ShapeAnalysis &shapes);
/// Requires a square matrix, and a matrix of right-hand sides with as many rows.
Shape solutionShape(Value matrix, Value rhs, ShapeAnalysis &shapes);

} // namespace cofactor::cof
