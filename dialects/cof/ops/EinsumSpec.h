// The subscripts of a `cof.einsum`, such as `ik,kj->ij`, and the search for the cheapest order of its
// operands.
#pragma once

#include "dialects/cof/Cof.h"

namespace cofactor::cof {

struct EinsumSpec {
  static constexpr StringRef alphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

  SmallVector<std::string> inputs;
  std::string output;

  static EinsumSpec parse(StringRef text);
  std::string str() const;
  /// Whether each operand has a letter for each axis, and the output has distinct letters from among those.
  bool describes(ValueRange operands) const;
  /// The letters that are summed over, in order of appearance.
  std::string summed() const;
  /// The letters of the product of some operands: those that it has, and that something else needs.
  std::string lettersOf(llvm::function_ref<bool(size_t)> isIncluded) const;
  /// Takes the diagonal of each operand that repeats a letter, and respells it. Returns whether one did.
  bool takeDiagonals(llvm::MutableArrayRef<Formula> operands);
  /// The two operands, of at least two, to contract first in the cheapest order. `count` gives the product of
  /// some letters' sizes. Ties go to the order as written.
  std::pair<size_t, size_t> firstPair(llvm::function_ref<double(StringRef)> count) const;
};

} // namespace cofactor::cof
