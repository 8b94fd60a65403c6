// Tests for kinds of ops that cannot be traits, because they depend on an attribute or an operand: a
// `cof.reduce` is a sum or a maximum according to its combiner.
#pragma once

#include "dialects/cof/Cof.h"

namespace cofactor {

/// Whether an op only adds or subtracts entries.
bool isSum(Operation *op);
bool isProduct(Operation *op);
/// Whether an op takes a maximum or a minimum.
bool isExtreme(Operation *op);
bool hasKink(Operation *op);
/// Whether an op is a power with a constant exponent in [least, most].
bool isPower(Operation *op, double least, double most = std::numeric_limits<double>::infinity());
/// Whether an op takes a square root.
bool isRoot(Operation *op);

} // namespace cofactor
