// A backward loop gets the earlier states of a tensor that was written in parts by undoing the writes.
//
// A loop that does `y[i] = v` in each step then saves only the old `y[i]`, and not a copy of `y`. The
// backward loop starts from the final `y`, and writes the old entries back, the last one first.
#pragma once

#include "dialects/cof/formula/Rewriter.h"

namespace cofactor {

/// Readies the loops in `region` for a backward pass, before any shape analysis. Just before each write
/// inside one comes a read of what it overwrites, and a loop with a condition gets a last carried value that
/// counts its steps.
void prepareLoops(Region &region);

/// The value from outside `block`, or the argument of it, that becomes `value` by writes to parts alone. Null
/// if there is none.
Value writtenFrom(Value value, Block *block);
/// The same for one op: the operand or the captured value that one of its results comes from, or null.
Value sourceOfWrites(mlir::OpResult result);

/// The input of a `cof.update` or a `cof.scatter`, from its result.
Value undoWrite(Operation *write, Value after, GraphBuilder &graph);

} // namespace cofactor
