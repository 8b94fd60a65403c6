// The vector instructions that this process uses.
#pragma once

#include <cstdint>

namespace cofactor {

/// Each includes the ones before it.
enum class InstructionSet : uint8_t { Baseline, Avx2, Avx512 };

/// The best that the CPU has.
InstructionSet nativeInstructionSet();
/// The same, but at most what COFACTOR_SIMD in the environment names: `baseline`, `avx2` or `avx512`.
InstructionSet bestInstructionSet();

} // namespace cofactor
