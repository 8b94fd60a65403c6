// Removes the loads and stores that merging loops has made needless.
#pragma once

#include "dialects/kernel/Kernel.h"

namespace cofactor {

/// In one iteration of `loop`, replaces each load by the value that is known to be there, drops the stores
/// that are overwritten unread, and merges equal ops.
void forwardInBody(Operation *loop);

/// Erases the buffers that are only stored to, with their stores and what those needed.
void removeUnreadBuffers(mlir::ModuleOp module);

} // namespace cofactor
