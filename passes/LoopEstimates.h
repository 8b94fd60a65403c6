// How long loops are and what their ops cost, for the passes of a CPU and of a GPU alike.
#pragma once

#include "dialects/TargetDescription.h"
#include "dialects/kernel/Kernel.h"

namespace cofactor {

/// The most that an i64 can be, if simple reasoning about the loops around it shows that.
std::optional<int64_t> upperBound(Value value);

/// About the cycles that one scalar op without regions takes, when enough others keep the CPU busy.
double cyclesOf(Operation *op);

/// The least that a call of a library routine is likely to take.
double cyclesOfCall(kernel::CallOp call);
/// For each multiplication in a matrix product.
inline constexpr double cyclesPerProduct = 0.15;

/// A power of 2 that divides an i64, as the ops up to `depth` steps before it show.
int64_t knownFactorOf(Value value, int depth = 6);

/// Whether this is the side of a guard that seldom runs.
bool isRare(Region &region);
/// Whether `op` is inside such a side, where short code is worth more than fast code.
bool isInRareCode(Operation *op);

/// Whether a loop is around `op`, or around the calls of its function.
bool isInLoop(Operation *op);

} // namespace cofactor
