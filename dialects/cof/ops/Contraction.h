// Lowers a contraction: pair by pair, each as a GEMM or as fused loops.
#pragma once

#include "dialects/cof/Lowering.h"

namespace cofactor::cof {

Array lowerContraction(EinsumOp op, Lowering &lowering);

} // namespace cofactor::cof
