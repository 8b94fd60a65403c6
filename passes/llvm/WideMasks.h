// Keeps vector masks at the width of their data on x86 CPUs without mask registers.
#pragma once

#include "llvm/IR/Function.h"

namespace cofactor {

/// LLVM passes a vector of bools from one block to another in the narrowest lanes that fill a register, and
/// unpacks it again at each use. That takes several shuffles in each iteration of a loop, for a mask that
/// never changes. This passes such masks as integers of the width that their users need.
void widenMasksBetweenBlocks(llvm::Function &function);

} // namespace cofactor
