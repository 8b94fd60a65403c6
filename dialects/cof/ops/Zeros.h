// Says what a product inside a derivative gives for 0 times inf or NaN, where IEEE arithmetic gives NaN.
//
// A *pole* is a point where a slope is infinite, as that of sqrt(x) is at 0. A zero *lasts* if it stays 0 in
// a whole neighbourhood of the point: it comes from a selection (`where`, `if` or indexing), from a seed (a
// tangent or cotangent that the caller gives), or from a factor that is not differentiated. Only such a zero
// may cancel a pole. For any other, the true derivative could be anything, so the result must be NaN:
//
//     c * sqrt(x) at x = 0, where c is data that is 0:  0 * inf = 0, since the zero c lasts
//     cos(sqrt(x)) at x = 0:                            0 * inf = NaN, since sin(0) does not
//
// A zero *beats* inf and NaN if its product with them is defined to be 0.
//
// If a derivative has yet to pass a pole, it is *signed*: it stores a lasting zero as -0, and any other zero
// as +0. Addition preserves this by itself, because a sum is -0 exactly if all its terms are. So loops, maps
// and scatters need no special handling.
#pragma once

#include "dialects/cof/Cof.h"
#include "dialects/kernel/Emitter.h"

namespace cofactor::cof {

/// The attributes `zeros` and `signs` of a `cof.scale` or a `cof.einsum`.
struct ZeroRules {
  /// The flags of one factor.
  enum : uint8_t {
    /// In this factor, -0 marks a lasting zero, which beats inf and NaN.
    Signed = 1,
    /// Every zero of this factor beats inf and NaN, whatever its sign.
    Beats = 2,
    /// Where this factor makes the product 0, the product is a lasting zero.
    Lasts = 4,

    // The remaining flags do not change the product's value. They are read when it is differentiated.

    /// The factor has the flags above only because it is not differentiated, or by a convention. The next
    /// derivative ignores them and decides again.
    Constant = 8,
    /// It is the slope at a pole.
    Pole = 16,
    /// It may hold the zeros of a selection, where the other factors may be NaN.
    Selected = 32,
  };

  SmallVector<int, 3> factors;
  /// Whether the result is signed, that is, stores its lasting zeros as -0.
  bool keepsSigns = false;

  /// Reads the rules from an op's attributes. A `cof.scale` that has none comes from the standard library,
  /// and stands for a tangent times a slope that may have poles.
  static ZeroRules of(Operation *op);
  void setOn(Operation *op) const;

  /// Whether the product is IEEE's.
  bool isPlain() const;
  /// The flags that the product of two factors has as a factor of the next.
  int ofProduct() const;
  kernel::Combiner sum() const { return keepsSigns ? kernel::Combiner::SignedSum : kernel::Combiner::Sum; }

  static kernel::Scalar lasts(kernel::Scalar factor, int flags);
  /// Both emit the product of two factors under these rules. summand() is for a term of a sum, and lets the
  /// multiplication and the addition be fused into one rounding.
  kernel::Scalar times(kernel::Scalar a, kernel::Scalar b) const;
  kernel::Scalar summand(kernel::Scalar a, kernel::Scalar b) const;
};

} // namespace cofactor::cof
