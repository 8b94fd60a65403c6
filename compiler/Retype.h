// What the frontend reads from `path: type`, and the pipeline applies to a saved graph.
#pragma once

#include "cofactor/signature.h"

namespace cofactor {

/// New sizes for the leaf of a parameter that has this path.
struct Retype {
  std::string path;
  LeafType type;
};

} // namespace cofactor
