// Checks and selections of axes that several families of ops share.
#pragma once

#include "dialects/cof/Cof.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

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

inline bool isAxisOf(uint64_t axis, Value tensor) { return axis < static_cast<uint64_t>(rankOf(tensor)); }

inline bool isPermutationOfAxes(ArrayRef<int64_t> axes, Value tensor) {
  auto isAxis = [&](int64_t axis) { return isAxisOf(axis, tensor); };
  return std::ssize(axes) == rankOf(tensor) && llvm::all_of(axes, isAxis) && mlir::isPermutationVector(axes);
}

inline bool areMatrices(ValueRange tensors) {
  return llvm::all_of(tensors, [](Value tensor) { return rankOf(tensor) == 2; });
}

inline bool haveSameDtypes(ValueRange a, ValueRange b) {
  return llvm::equal(a, b, [](Value x, Value y) { return dtypeOf(x) == dtypeOf(y); });
}

/// Whether the axes and the operands of a `cof.slice` or a `cof.update` describe a window of its input.
template <typename Op>
bool hasWindowOfInput(Op op) {
  size_t rank = rankOf(op.getInput()), count = op.getRanged().size();
  auto isDropped = [&](int64_t axis) { return llvm::is_contained(op.getDropped(), axis); };
  return areAscendingAxes(op.getRanged(), rank) && areAscendingAxes(op.getDropped(), rank) &&
         llvm::none_of(op.getRanged(), isDropped) && op.getFirsts().size() == count &&
         op.getLengths().size() == count && op.getSteps().size() == count &&
         op.getPositions().size() == op.getDropped().size();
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
