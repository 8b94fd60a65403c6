#include "runtime/linalg/simd/SemiringTiles.h"

namespace cofactor {

const SemiringKernelSet avx2Kernels = {SemiringTiles<float, 32>::kernels, SemiringTiles<double, 32>::kernels};

} // namespace cofactor
