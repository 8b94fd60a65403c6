// What is left of a signature once an input is bound, or its sizes are fixed.
#pragma once

#include "cofactor/signature.h"

namespace cofactor {

/// Drops input `position`, whose rank is that of `shape`: a parameter goes with its last leaf, and until then
/// has `None` in the leaf's place. The symbols that stand alone in it are replaced by their values.
Signature withoutInput(Signature signature, size_t position, const Extents &shape);

/// Gives each input its shape, and each result the sizes that follow from those.
Signature withShapes(Signature signature, std::span<const Extents> shapes);

} // namespace cofactor
