// Checks and selections of axes that several families of ops share.
#pragma once

#include "dialects/cof/Cof.h"

namespace cofactor::cof {

/// Whether `axes` ascend strictly, and are all below `rank`.
inline bool areAscendingAxes(ArrayRef<int64_t> axes, size_t rank) {
  int64_t least = 0;
  for (int64_t axis : axes) {
    if (axis < least || axis >= static_cast<int64_t>(rank))
      return false;
    least = axis + 1;
  }
  return true;
}

inline SmallVector<int64_t> allAxes(size_t rank) {
  return llvm::to_vector(llvm::seq<int64_t>(0, static_cast<int64_t>(rank)));
}

/// The items that are not at one of `axes`.
template <typename Items>
Items without(const Items &items, ArrayRef<int64_t> axes) {
  Items rest;
  for (auto [axis, item] : llvm::enumerate(items))
    if (!llvm::is_contained(axes, static_cast<int64_t>(axis)))
      rest.push_back(item);
  return rest;
}

} // namespace cofactor::cof
