// Combining the hashes of a sequence of parts.
#pragma once

#include <cstdint>

namespace cofactor::trees {

constexpr uint64_t mixHash(uint64_t state, uint64_t part) {
  state = (state + 1) * 0x9e3779b97f4a7c15;
  return (state ^ (state >> 29)) + part;
}

} // namespace cofactor::trees
