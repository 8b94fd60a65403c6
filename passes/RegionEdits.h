// Small edits and searches of ops with regions, which serve the passes of both dialects.
#pragma once

#include "dialects/Names.h"

#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace cofactor {

inline bool isOutside(Value value, Operation *op) {
  return !op->isAncestor(value.getParentRegion()->getParentOp());
}

/// Whether `root` or any op in it passes the test.
inline bool anyOp(Operation *root, llvm::function_ref<bool(Operation *)> test) {
  auto visit = [&](Operation *op) {
    return test(op) ? mlir::WalkResult::interrupt() : mlir::WalkResult::advance();
  };
  return root->walk(visit).wasInterrupted();
}

/// Moves the ops of `region` to the builder's position, with `arguments` for the region's own. The terminator
/// stays behind, and its operands are returned.
inline SmallVector<Value, 2> moveBody(Region &region, mlir::OpBuilder &builder, ValueRange arguments) {
  Block &body = region.front();
  for (auto [argument, value] : llvm::zip_equal(body.getArguments(), arguments))
    argument.replaceAllUsesWith(value);
  builder.getInsertionBlock()->getOperations().splice(builder.getInsertionPoint(), body.getOperations(),
                                                      body.begin(), std::prev(body.end()));
  return body.getTerminator()->getOperands();
}

/// Replaces the parent of `region` by the region's ops.
inline void inlineRegion(Region &region, ValueRange arguments) {
  Operation *parent = region.getParentOp();
  mlir::OpBuilder builder(parent);
  parent->replaceAllUsesWith(moveBody(region, builder, arguments));
  parent->erase();
}

/// Erases the ops that have neither users nor effects, in one sweep.
inline void removeUnusedOps(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block))) {
    if (mlir::isOpTriviallyDead(&op)) {
      op.erase();
      continue;
    }
    for (Region &region : op.getRegions())
      for (Block &inner : region)
        removeUnusedOps(inner);
  }
}

} // namespace cofactor
