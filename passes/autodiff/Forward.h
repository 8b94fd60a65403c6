// Forward mode: a copy of a region's ops, with the tangents computed beside them.
#pragma once

#include "passes/autodiff/Residuals.h"

namespace cofactor {

struct Duals {
  Formulas primals;
  /// Null for 0.
  Formulas tangents;
};

/// What `region` yields, where its arguments keep their values and have `tangents`. Only the first `wanted`
/// results get tangents. A `silent` copy neither prints nor asserts.
Duals pushForward(Recording &recording, Region &region, ArrayRef<Formula> tangents, size_t wanted,
                  bool silent);

} // namespace cofactor
