// Emits matrix factorizations and solves. A small matrix gets a portable kernel, which is inline code that
// every target can run, and a large one gets a call to a library routine. Factorizations.td defines the
// results. Each function either reads every element of an operand once, or stores that operand first.
#pragma once

#include "dialects/kernel/Array.h"

namespace cofactor::kernel {

/// Returns the packed factors L and U, and the pivots.
std::pair<Array, Array> emitLu(const Array &matrix);
Array emitLuSolve(const Array &factors, const Array &pivots, const Array &rhs, bool isTransposed);

Array emitCholesky(const Array &matrix);

struct Triangle {
  Array matrix;
  bool isLower, hasUnitDiagonal;
};
/// Solves with the first triangle, then solves for that result with the second, and so on.
Array emitTriangularSolves(ArrayRef<Triangle> triangles, const Array &rhs);

/// Returns Q, which has `inner` columns, and R.
std::pair<Array, Array> emitQr(const Array &matrix, const Size &inner);
/// The same, by the portable kernel whatever the size.
std::pair<Array, Array> emitHouseholderQr(const Array &matrix, const Size &inner);

/// Returns the eigenvalues, and the eigenvectors if they are wanted. `isGraded` asks for Jacobi's method at
/// any size, because that keeps small eigenvalues accurate when the rows have very different scales.
SmallVector<Array, 0> emitEigh(const Array &matrix, bool withVectors, bool isGraded);
/// Returns the singular values, and then U and the transpose of V if they are wanted.
SmallVector<Array, 0> emitSvd(const Array &matrix, bool withVectors, bool isComplete);

} // namespace cofactor::kernel
