#include "runtime/linalg/simd/KernelSet.h"

namespace cofactor {

const KernelSet avx512Kernels = {kernelsOfWidth<float, 64>, kernelsOfWidth<double, 64>};

} // namespace cofactor
