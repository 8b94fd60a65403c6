// The terms in which an op's record states what it costs.
#pragma once

#include "dialects/Names.h"
#include "dialects/size/Estimate.h"

namespace cofactor {
class ShapeAnalysis;
class Size;
} // namespace cofactor

namespace cofactor::cof {

/// How much work an op is, beside that of reading its operands once.
enum class CostClass : uint8_t {
  /// A few instructions for each entry. It fuses into its users, and a backward pass computes it again.
  Cheap,
  /// A product, a reduction or a solve. It is hoisted out of loops, and a backward pass saves its result
  /// unless that takes too much memory.
  Moderate,
  /// A factorization, a sort or a whole loop. It is hoisted, and a backward pass always saves its results.
  High,
};

/// Any op of another dialect is cheap.
CostClass costOf(Operation *op);

/// What the `flops` of a record is written with. Sizes may be symbolic, so counts are polynomials.
class FlopCounter {
public:
  virtual ~FlopCounter() = default;

  virtual const ShapeAnalysis &analysis() = 0;
  virtual Estimate of(const Size &size) = 0;
  virtual Estimate elements(Value tensor) = 0;
  virtual Estimate dim(Value tensor, size_t axis) = 0;
  /// The operations of a `cof.einsum` in its cheapest order.
  virtual Estimate contraction(Operation *einsum) = 0;

  /// `oblong * m * n * k + cubic * k**3`, for an m by n matrix and k = min(m, n).
  Estimate factorization(Value matrix, double oblong, double cubic) {
    Estimate k = min(dim(matrix, 0), dim(matrix, 1));
    return oblong * elements(matrix) * k + cubic * k * k * k;
  }
};

} // namespace cofactor::cof
