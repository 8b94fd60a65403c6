#include "runtime/linalg/Kernels.h"

#include <type_traits>

namespace cofactor {

template <typename T>
const Kernels<T> &kernelsFor(InstructionSet instructions) {
  const KernelSet *set = &baselineKernels;
#if defined(__x86_64__)
  if (instructions != InstructionSet::Baseline)
    set = instructions == InstructionSet::Avx2 ? &avx2Kernels : &avx512Kernels;
#endif
  if constexpr (std::is_same_v<T, float>)
    return set->f32;
  else
    return set->f64;
}

template const Kernels<float> &kernelsFor(InstructionSet);
template const Kernels<double> &kernelsFor(InstructionSet);

} // namespace cofactor
