// What the rules of all ops with regions share.
#pragma once

#include "dialects/cof/ShapeAnalysis.h"

namespace cofactor::cof {

/// Checks that a region takes and yields tensors of the dtypes of `taken` and `yielded`.
mlir::LogicalResult verifyRegion(Region &region, mlir::TypeRange taken, mlir::TypeRange yielded);
/// Checks a region that takes its op's operands and yields its results, with their ranks.
mlir::LogicalResult verifyInlineRegion(Region &region);
bool haveSameRanks(ValueRange a, ValueRange b);

/// Makes each argument of a region another name for an operand of its op.
void forwardOperands(Region &region, ShapeAnalysis &shapes);
/// Gives the results of a region's op the shapes and the values of what it yields.
void exportResults(Region &region, ShapeAnalysis &shapes);

/// The values that ops in `regions` use and that are defined elsewhere. While a backward pass is being
/// written, those need not be from around the regions.
SmallVector<Value> capturesOf(llvm::MutableArrayRef<Region> regions);

/// For each argument of the rule, a value of its type.
SmallVector<Value> ruleSources(CustomOp op);

inline int64_t batchRankOf(MapOp map) {
  return map.getInputs().empty() ? 0 : *llvm::max_element(map.getBatchRanks());
}

} // namespace cofactor::cof
