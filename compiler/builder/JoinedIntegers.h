// Weak integers that a loop, a branch or `max` has joined with a tensor of a narrow dtype.
//
// After `prev = 0`, a loop that sets `prev` to a u8 must hold it as a u8 throughout. In the first iteration
// Python's `prev - 1` is -1, which a u8 cannot hold, and later it is NumPy's and wraps around. So such a
// scalar comes with a run-time flag, and arithmetic that would wrap around while that is set is an error.
#pragma once

#include "compiler/builder/Builder.h"
#include "compiler/builder/Promotion.h"

namespace cofactor {

/// Whether `number` needs the flag once a join has given it the type `joined`.
bool needsWeakFlag(const Object &number, NumberType joined);
/// The flag of a scalar. It is a constant for one that was not joined.
Value weakFlagOf(Builder &builder, const Object &number);
/// Gives the `result` of an elementwise op its flag, and adds the check that the op does not wrap around.
Object propagateWeakFlag(Builder &builder, StringRef op, ArrayRef<Object> operands, const Object &result);

} // namespace cofactor
