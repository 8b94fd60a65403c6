// Recognizes views, constants and masks in a fixed graph, however they are spelt.
#pragma once

#include "dialects/cof/ShapeAnalysis.h"

namespace cofactor {

/// A value that only repeats and rearranges the axes of `base`.
struct AxisView {
  Value base;
  /// For each axis of the base, the axis that shows it, or `lost` for one of size 1 that is not followed.
  SmallVector<int64_t, 4> axes;
  static constexpr int64_t lost = -1;

  /// Whether the base's axes are shown by `wanted`, in that order.
  bool shows(ArrayRef<int64_t> wanted) const;
};

/// Looks through broadcasts, transposes, and reshapes that add or drop axes of size 1. It stops early at a
/// base that `isGoal` accepts.
AxisView viewOf(Value value, const ShapeAnalysis &shapes,
                llvm::function_ref<bool(const AxisView &)> isGoal = nullptr);

/// The scalar that all elements repeat, or null.
Value splatOf(Value value);
/// The number that all elements equal.
std::optional<double> numberOf(Value value);

/// Which entries of a matrix a comparison of its indices selects: the diagonal alone, or none above or below
/// it.
enum class Mask : uint8_t { Other, Diagonal, Lower, Upper };
/// Looks at the last two axes. With `inverted`, at the entries where the comparison is false.
Mask maskOf(Value flags, const ShapeAnalysis &shapes, bool inverted = false);

/// Whether `indices` is 0, 1, 2, ...
bool isIota(Value indices, const ShapeAnalysis &shapes);

} // namespace cofactor
