#include "runtime/linalg/simd/SemiringTiles.h"
#include "runtime/linalg/simd/Substitution.h"

namespace cofactor {

const SemiringKernelSet avx2Kernels = {SemiringTiles<float, 32>::kernels, SemiringTiles<double, 32>::kernels};
const SubstitutionKernels avx2Substitution = {Substitution<float, 32>::solve,
                                              Substitution<double, 32>::solve};

} // namespace cofactor
