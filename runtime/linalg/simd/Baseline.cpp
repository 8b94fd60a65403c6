#include "runtime/linalg/simd/KernelSet.h"

namespace cofactor {

const KernelSet baselineKernels = {kernelsOfWidth<float, 16>, kernelsOfWidth<double, 16>};

} // namespace cofactor
