#include "runtime/linalg/simd/SemiringTiles.h"

namespace cofactor {

const SemiringKernelSet baselineKernels = {SemiringTiles<float, 16>::kernels,
                                           SemiringTiles<double, 16>::kernels};

} // namespace cofactor
