// The classes of the traits in CofTraits.td, which says what each means.
#pragma once

#include "dialects/Names.h"

namespace cofactor::cof {

#define COF_TRAIT(Name)                                                                                      \
  template <typename Op>                                                                                     \
  class Name : public mlir::OpTrait::TraitBase<Op, Name> {};
COF_TRAIT(Comparison)
COF_TRAIT(View)
COF_TRAIT(MovesEntries)
COF_TRAIT(Marker)
COF_TRAIT(ExactlyRounded)
COF_TRAIT(UsesStructure)
COF_TRAIT(Additive)
COF_TRAIT(Symmetric)
COF_TRAIT(Even)
COF_TRAIT(Odd)
COF_TRAIT(Positive)
COF_TRAIT(KeepsSign)
COF_TRAIT(Linear)
COF_TRAIT(Pole)
COF_TRAIT(Fallible)
COF_TRAIT(MixesEntries)
COF_TRAIT(Precondition)
COF_TRAIT(Observable)
#undef COF_TRAIT

/// In a fixed graph, broadcasts are written out, so each operand is a scalar or has the result's rank.
mlir::LogicalResult verifyElementwise(Operation *op);

template <typename Op>
class Elementwise : public mlir::OpTrait::TraitBase<Op, Elementwise> {
public:
  static mlir::LogicalResult verifyTrait(Operation *op) { return verifyElementwise(op); }
};

/// Whether there is an op, and it has the trait.
template <template <typename> class Trait>
bool has(Operation *op) {
  return op && op->hasTrait<Trait>();
}

} // namespace cofactor::cof
