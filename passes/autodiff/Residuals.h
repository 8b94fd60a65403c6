// How a backward region gets the values of its forward region: computed again, saved, or by undoing writes.
#pragma once

#include "dialects/cof/formula/Derivatives.h"

namespace cofactor {

/// What the backward passes of one round have left to be settled.
struct Recording {
  /// Two branches, two loops, or a map and a map or a loop.
  struct Pair {
    Operation *forward, *backward;
    /// In a backward loop, the forward step or the batch element that it is at.
    SmallVector<Value, 1> position;
  };

  explicit Recording(Rewriter &rewriter) : rewriter(rewriter) {}

  Rewriter &rewriter;
  /// Inner pairs come first.
  std::vector<Pair> pairs;
  /// For a tensor that is written in parts, the values of the backward pass that equal it.
  llvm::DenseMap<Value, SmallVector<Value, 1>> versions;
  bool refused = false;
};

/// Whether a shape is static, and so small that a branch that does not run can give zeros of it.
bool isSmall(ArrayRef<Size> shape);

/// Replaces each use of a forward region's value in its backward region. The forward ops get more results, so
/// the analysis, which has been through the whole graph, is of no use afterwards.
void saveResiduals(Recording &recording, ShapeAnalysis &shapes);

} // namespace cofactor
