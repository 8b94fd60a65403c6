// Proves that a formula such as `exp(-(x[:, None] - x) ** 2)` gives a symmetric matrix.
#pragma once

#include "dialects/cof/ShapeAnalysis.h"

namespace cofactor {

/// `isKnownSymmetric` answers for the matrices that `matrix` is computed from.
bool isProvablySymmetric(Value matrix, const ShapeAnalysis &shapes,
                         llvm::function_ref<bool(Value)> isKnownSymmetric);

} // namespace cofactor
