// The costs of structured matrices, and the cheapest order of a product of several.
#pragma once

#include "passes/rewrite/structure/Matrix.h"

namespace cofactor {

/// The multiplications in a product with one vector.
Size applyCost(const Matrix &a);

/// The dense product of two or more factors. `isRegrouped` is as in Matrix.
Formula multiplyChain(ArrayRef<Matrix> factors, bool isRegrouped);

} // namespace cofactor
