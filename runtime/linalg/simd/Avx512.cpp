#include "runtime/linalg/simd/SemiringTiles.h"

namespace cofactor {

const SemiringKernelSet avx512Kernels = {SemiringTiles<float, 64>::kernels,
                                         SemiringTiles<double, 64>::kernels};

} // namespace cofactor
