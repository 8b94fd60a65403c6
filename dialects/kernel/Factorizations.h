// Matrix factorizations and solves: portable kernels for small sizes, and calls to the runtime for large
// ones. Factorizations.td defines what each gives. Every operand is read once, or else stored first.
#pragma once

#include "dialects/kernel/Array.h"

namespace cofactor::kernel {

/// The factors and the pivots.
std::pair<Array, Array> emitLu(const Array &matrix);
Array emitLuSolve(const Array &factors, const Array &pivots, const Array &rhs, bool isTransposed);

Array emitCholesky(const Array &matrix);

struct Triangle {
  Array matrix;
  bool isLower, hasUnitDiagonal;
};
/// Solves with each triangle in turn.
Array emitTriangularSolves(ArrayRef<Triangle> triangles, const Array &rhs);

/// Q, which has `inner` columns, and R.
std::pair<Array, Array> emitQr(const Array &matrix, const Size &inner);
/// The same, by the portable kernel whatever the size.
std::pair<Array, Array> emitHouseholderQr(const Array &matrix, const Size &inner);

/// The values, and the vectors if they are wanted. `isGraded` asks for the portable kernel whatever the size, since
/// its errors follow the units of the rows.
SmallVector<Array, 0> emitEigh(const Array &matrix, bool withVectors, bool isGraded);
/// The values, and U and the transpose of V if they are wanted.
SmallVector<Array, 0> emitSvd(const Array &matrix, bool withVectors, bool isComplete);

} // namespace cofactor::kernel
