// Lowers a contraction: pair by pair, each as a GEMM or as fused loops.
#pragma once

#include "dialects/cof/Lowering.h"

namespace cofactor {

kernel::Array lowerContraction(cof::EinsumOp op, Lowering &lowering);

} // namespace cofactor
