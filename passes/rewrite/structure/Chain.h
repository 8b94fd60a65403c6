// The costs of structured matrices, and the cheapest order of a product of several.
#pragma once

#include "passes/rewrite/structure/Matrix.h"

namespace cofactor {

/// The size, with a typical value for each symbol.
double guessSize(const Size &size);

/// The multiplications in a product with one vector.
Size applyCost(const Matrix &a);

/// The dense product of two or more factors. Where the best order depends on sizes that are not known, the few
/// orders that matter are all emitted, and their costs are compared at run time.
Expr multiplyChain(ArrayRef<Matrix> factors);

} // namespace cofactor
