// What the products in a derivative make of 0 times inf or NaN.
//
// A zero *lasts* if it stays 0 around the point: it comes from a selection, from a seed, or from a factor
// that is not differentiated. Only such a zero may cancel the infinite slope at a pole. Where a pole lies
// ahead, a derivative holds it as -0, and any other zero as 0. Addition needs no help with that, since a sum
// is -0 exactly if all its terms are, so loops, maps and scatters carry the distinction as they carry the
// numbers.
#pragma once

#include "dialects/cof/Cof.h"
#include "dialects/kernel/Emitter.h"

namespace cofactor::cof {

/// The attributes `zeros` and `signs` of a `cof.scale` or a `cof.einsum`.
struct ZeroRules {
  /// The flags of one factor.
  enum : uint8_t {
    /// Its -0 lasts, and so it beats inf and NaN.
    Signed = 1,
    /// Any zero of it beats inf and NaN.
    Beats = 2,
    /// Where it makes the product 0, that zero lasts.
    Lasts = 4,

    // The rest only inform the derivatives of the product.

    /// It has the flags above because it is not differentiated, or by a convention. The next derivative
    /// decides anew.
    Constant = 8,
    /// It is the slope at a pole.
    Pole = 16,
    /// It may hold the zeros of a selection, where the other factors may be NaN.
    Selected = 32,
  };

  SmallVector<int, 3> factors;
  /// Whether the result holds its zeros that last as -0.
  bool keepsSigns = false;

  /// A `cof.scale` without attributes is that of the standard library: a tangent times a slope that may have
  /// poles.
  static ZeroRules of(Operation *op);
  void setOn(Operation *op) const;

  /// Whether the product is IEEE's.
  bool isPlain() const;
  /// The flags that the product of two factors has as a factor of the next.
  int ofProduct() const;
  kernel::Combiner sum() const { return keepsSigns ? kernel::Combiner::SignedSum : kernel::Combiner::Sum; }

  static kernel::Scalar lasts(kernel::Scalar factor, int flags);
  /// Both are of two factors. The second may round once with the sum that it goes into.
  kernel::Scalar times(kernel::Scalar a, kernel::Scalar b) const;
  kernel::Scalar summand(kernel::Scalar a, kernel::Scalar b) const;
};

} // namespace cofactor::cof
