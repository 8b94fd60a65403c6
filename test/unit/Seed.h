// The seed of the randomized tests.
#pragma once

#include <cstdlib>
#include <iostream>
#include <random>

namespace cofactor {

/// A generator seeded by COFACTOR_TEST_SEED, or by a fixed number. Prints the seed.
inline std::mt19937_64 seededGenerator() {
  const char *text = std::getenv("COFACTOR_TEST_SEED");
  uint64_t seed = text ? std::strtoull(text, nullptr, 10) : 1;
  std::cout << "COFACTOR_TEST_SEED=" << seed << '\n';
  return std::mt19937_64(seed);
}

} // namespace cofactor
