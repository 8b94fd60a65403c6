// Gives a backward loop, branch or map the *residuals*: the values of the forward op's region that it uses.
// The backward op is first written as if it could see them, which is not valid IR. saveResiduals() then
// replaces each such use in one of three ways: it computes the value again, it reads the value from a tape
// (Tapes.h), or it takes a tensor that was restored by undoing writes (Rewinding.h).
#pragma once

#include "dialects/cof/formula/Derivatives.h"

namespace cofactor {

/// What the backward passes of one round have recorded for saveResiduals().
struct Recording {
  /// A forward op and its backward op: two branches, two loops, two maps, or a map and a loop.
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
