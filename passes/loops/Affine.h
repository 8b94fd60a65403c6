// Offsets as sums of products, so that passes can compare the places that two loops touch.
#pragma once

#include "dialects/kernel/Kernel.h"

namespace cofactor {

/// An i64 as `constant` plus multiples of values that are no sums themselves, such as `3 * i + j + 1`. A
/// value may be multiplied by one other, as an index is by a stride that is not known.
struct Affine {
  struct Term {
    Value value, factor;
    int64_t coefficient;

    bool operator==(const Term &) const = default;
  };

  /// Each value in `substitutes` stands for the form that it maps to.
  static Affine of(Value value, const llvm::DenseMap<Value, Affine> &substitutes);
  static Affine of(Value value);
  static Affine ofAtom(Value value) { return {0, {{value, nullptr, 1}}}; }

  /// Adds `times` times `other`.
  Affine &add(const Affine &other, int64_t times = 1);
  Affine operator-(const Affine &other) const { return Affine(*this).add(other, -1); }
  bool isZero() const { return constant == 0 && terms.empty(); }
  /// The coefficient of `value` alone.
  int64_t coefficientOf(Value value) const;
  Value emit(mlir::OpBuilder &builder, Location loc) const;

  int64_t constant = 0;
  SmallVector<Term, 3> terms;
};

/// The most iterations of the loop that `index` counts from 0, if that is known.
std::optional<int64_t> extentOf(Value index);

} // namespace cofactor
