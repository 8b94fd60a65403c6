// Whether a statement is small enough to share a kernel of one block with its neighbours.
#pragma once

#include "passes/gpu/Extents.h"

namespace cofactor::gpu {

/// True if one block does each step of `statement` in about the time that it would take to launch that step,
/// or to call a library for it. Where that depends on sizes, `bounds` gets the test ahead of the statement.
Scalar suitsOneBlock(Operation *statement, Bounds &bounds);

} // namespace cofactor::gpu
