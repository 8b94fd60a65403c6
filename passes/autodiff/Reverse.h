// Reverse mode: the backward pass of ops that stand earlier in the graph.
#pragma once

#include "passes/autodiff/Residuals.h"

namespace cofactor {

/// The cotangents of `sources`, where `ops` compute `sinks`, which have `cotangents`. Null stands for 0.
///
/// The ops that this writes use forward values wherever those are defined, and spell sizes in the forward
/// symbols. The graph is valid again after saveResiduals().
Formulas pullBack(Recording &recording, ArrayRef<Operation *> ops, ValueRange sources, ValueRange sinks,
                  ArrayRef<Formula> cotangents);

/// Applies to `seeds` the transpose of the linear function that `linear` writes, whose arguments have the
/// types of `like`. `around` is as for analyze().
Formulas transposed(Recording &recording, ValueRange like,
                    llvm::function_ref<Formulas(ArrayRef<Formula>)> linear, ArrayRef<Formula> seeds, Hazards around = {});

/// Reports that an op has no rule.
void refuseDerivative(Operation *op, Derivatives &derivatives);

} // namespace cofactor
