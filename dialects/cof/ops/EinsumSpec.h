// The letters of a `cof.einsum`.
#pragma once

#include "dialects/cof/Cof.h"

namespace cofactor::cof {

struct EinsumSpec {
  SmallVector<std::string> inputs;
  std::string output;

  static EinsumSpec parse(StringRef text);
  std::string str() const;
  /// The letters that are summed over, in order of appearance.
  std::string summed() const;
};

} // namespace cofactor::cof
