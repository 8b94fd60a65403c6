// Integer linear inequalities, and Fourier-Motzkin elimination to show that they have no solution.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace cofactor {

/// `constant + sum(coefficient * variable) >= 0`.
struct Inequality {
  struct Entry {
    uint32_t variable;
    int64_t coefficient;
    auto operator<=>(const Entry &) const = default;
  };
  /// Sorted by variable, with no zero coefficient.
  std::vector<Entry> entries;
  int64_t constant = 0;
};

/// `scaleA * a + scaleB * b`, unless that overflows.
std::optional<Inequality> combine(int64_t scaleA, const Inequality &a, int64_t scaleB, const Inequality &b);

/// True only if no integers satisfy all of `system`. Takes its work out of `budget`, and gives up at 0.
bool isInfeasible(std::vector<Inequality> system, uint32_t variableCount, int64_t &budget);

} // namespace cofactor
