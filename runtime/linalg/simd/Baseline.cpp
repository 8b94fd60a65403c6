#include "runtime/linalg/simd/SemiringTiles.h"
#include "runtime/linalg/simd/Substitution.h"

namespace cofactor {

const SemiringKernelSet baselineKernels = {SemiringTiles<float, 16>::kernels,
                                           SemiringTiles<double, 16>::kernels};
const SubstitutionKernels baselineSubstitution = {Substitution<float, 16>::solve,
                                                  Substitution<double, 16>::solve};

} // namespace cofactor
