// Whether this CPU can run code that was compiled for another.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace cofactor {

/// Those of `features`, by LLVM's names, that generated code may use and that this CPU or its operating
/// system lacks. Those in the comma-separated COFACTOR_DISABLE_CPU_FEATURES count as lacking.
std::vector<std::string> missingCpuFeatures(std::span<const std::string> features);

} // namespace cofactor
