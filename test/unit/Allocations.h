// Counts what the whole process takes from malloc and its kin, and so from operator new.
#pragma once

#include <cstddef>

namespace cofactor {

size_t allocationCount();

template <typename Action>
size_t allocationsOf(Action action) {
  size_t before = allocationCount();
  action();
  return allocationCount() - before;
}

} // namespace cofactor
