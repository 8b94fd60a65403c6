#include "runtime/InstructionSet.h"

#include <algorithm>
#include <cstdlib>
#include <string_view>

namespace cofactor {

InstructionSet nativeInstructionSet() {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") ? InstructionSet::Avx512
                                                                                   : InstructionSet::Avx2;
#endif
  return InstructionSet::Baseline;
}

InstructionSet bestInstructionSet() {
  static const InstructionSet best = [] {
    const char *variable = std::getenv("COFACTOR_SIMD");
    std::string_view most = variable ? variable : "";
    return std::min(nativeInstructionSet(), most == "baseline" ? InstructionSet::Baseline
                                            : most == "avx2"   ? InstructionSet::Avx2
                                                               : InstructionSet::Avx512);
  }();
  return best;
}

} // namespace cofactor
