// The prover's core: showing that some sizes cannot all be non-negative.
#pragma once

#include "dialects/size/Size.h"

#include <span>

namespace cofactor {

/// True only if no values of the symbols make every one of `nonNegatives`, which must be valid, at least 0.
/// The work is bounded, and goes first to the cases of the `min` and `max` in the earliest sizes.
bool isContradictory(std::span<const Size> nonNegatives);

} // namespace cofactor
