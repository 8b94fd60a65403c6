#include "runtime/linalg/simd/KernelSet.h"

namespace cofactor {

const KernelSet avx2Kernels = {kernelsOfWidth<float, 32>, kernelsOfWidth<double, 32>};

} // namespace cofactor
