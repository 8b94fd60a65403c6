// What the semiring kernels offer, whichever instruction set they were compiled for.
#pragma once

#include "runtime/linalg/Product.h"

namespace cofactor {

constexpr int64_t semiringBlockRows = 48;

/// A product whose batch shares one `b`, and that `b` cut into panels of columns: [panel][k][panelWidth].
template <typename T>
struct SemiringJob {
  Product<T> product;
  bool isLog;
  T *rawPanels;
  /// Of a log product: proportional to exp(b - shift).
  T *scaledPanels;
  /// The maximum of each column, or NaN if the column holds NaN or +inf.
  T *columnShifts;
};

/// One thread's piece of the result, and its workspace. Rows are counted through the whole batch.
template <typename T>
struct SemiringBlock {
  int64_t firstRow, rows, firstPanel, endPanel;
  /// [rows][stride] each, where `stride` is k rounded up to whole panel widths.
  T *rawRows, *scaledRows;
  int64_t stride;
};

template <typename T>
struct SemiringKernels {
  int64_t panelWidth;
  void (*packPanel)(const SemiringJob<T> &, int64_t panel);
  void (*multiplyBlock)(const SemiringJob<T> &, const SemiringBlock<T> &);
  /// One entry by its definition, straight from the operands.
  T (*reduceEntry)(const Product<T> &, bool isLog, int64_t row, int64_t column);
};

} // namespace cofactor
