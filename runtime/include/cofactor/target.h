// What code is compiled for.
#pragma once

#include "cofactor/export.h"

#include <cstdint>
#include <optional>
#include <string_view>

namespace cofactor {

enum class Target : uint8_t { Cpu, Cuda, CudaSim };

/// From `cpu`, `cuda` or `cuda-sim`.
inline std::optional<Target> targetNamed(std::string_view name) {
  return name == "cpu"        ? Target::Cpu
         : name == "cuda"     ? Target::Cuda
         : name == "cuda-sim" ? Target::CudaSim
                              : std::optional<Target>();
}

} // namespace cofactor
