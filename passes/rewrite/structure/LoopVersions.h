// Gives a loop two versions where unknown sizes decide whether its matrices have a low rank.
//
// In a Kalman filter, `h @ p @ h.T + diag(r)` has a low rank only if there are many observations. Code that
// serves both cases runs the steps of Woodbury's identity on empty tensors in the other one, which takes
// several times as long as the filter itself. With the test outside the loop, the rewrites of each version
// know the answer.
#pragma once

#include "passes/rewrite/structure/Matrix.h"

namespace cofactor {

/// Is told of each op that factors a matrix, and of that matrix.
using MatrixObserver = llvm::function_ref<void(Operation *, const Matrix &)>;

/// The structure of a matrix shows only as the ops before it are rewritten. So this first has `rewrite` work
/// on a copy.
mlir::LogicalResult versionLoopsByRank(cof::FuncOp function,
                                       llvm::function_ref<void(cof::FuncOp, MatrixObserver)> rewrite);

inline bool factorsMatrix(Operation *op) {
  return llvm::isa<cof::SolveOp, cof::DetOp, cof::SlogdetOp, cof::InverseOp>(op);
}

} // namespace cofactor
