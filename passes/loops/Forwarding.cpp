#include "passes/loops/Forwarding.h"

#include "passes/RegionEdits.h"
#include "passes/loops/Affine.h"

#include "mlir/IR/Dominance.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Transforms/CSE.h"

namespace cofactor {

using namespace kernel;

namespace {

/// What an element is known to hold.
struct Content {
  Value buffer;
  Affine offset;
  Value value;
  /// The store that put it there, as long as nothing may have read it.
  StoreOp unread;

  bool isAt(Value other, const Affine &place) const { return buffer == other && (offset - place).isZero(); }
  bool mayBeAt(Value other, const Affine &place) const {
    Affine distance = offset - place;
    return buffer == other && (distance.isZero() || !distance.terms.empty());
  }
};

using Contents = SmallVector<Content, 0>;

void forwardLoad(LoadOp load, Contents &contents) {
  Affine place = Affine::of(load.getOffset());
  auto *known =
      llvm::find_if(contents, [&](const Content &each) { return each.isAt(load.getBuffer(), place); });
  if (known != contents.end()) {
    load.replaceAllUsesWith(known->value);
    return load.erase();
  }
  for (Content &each : contents)
    if (each.mayBeAt(load.getBuffer(), place))
      each.unread = nullptr;
  contents.push_back({load.getBuffer(), place, load, nullptr});
}

void forwardStore(StoreOp store, Contents &contents) {
  Affine place = Affine::of(store.getOffset());
  for (Content &each : contents)
    if (each.unread && each.isAt(store.getBuffer(), place))
      each.unread.erase();
  llvm::erase_if(contents, [&](const Content &each) { return each.mayBeAt(store.getBuffer(), place); });
  contents.push_back({store.getBuffer(), place, store.getValue(), store});
}

void forwardIn(Block &block, Contents &contents) {
  for (Operation &op : llvm::make_early_inc_range(block)) {
    if (auto load = llvm::dyn_cast<LoadOp>(op)) {
      forwardLoad(load, contents);
    } else if (auto store = llvm::dyn_cast<StoreOp>(op)) {
      forwardStore(store, contents);
    } else if (anyOp(&op, llvm::IsaPred<StoreOp>)) {
      contents.clear();
    } else {
      // What a region loads is not known after it.
      size_t before = contents.size();
      for (Region &region : op.getRegions())
        for (Block &inner : region) {
          forwardIn(inner, contents);
          contents.truncate(before);
        }
    }
  }
}

} // namespace

void forwardInBody(Operation *loop) {
  mlir::IRRewriter rewriter(loop->getContext());
  mlir::DominanceInfo dominance;
  Contents contents;
  forwardIn(loop->getRegion(0).front(), contents);
  mlir::eliminateCommonSubExpressions(rewriter, dominance, loop);
}

void removeUnreadBuffers(mlir::ModuleOp module) {
  SmallVector<AllocOp> unread;
  module.walk([&](AllocOp alloc) {
    if (!alloc.getResultIndex() && llvm::all_of(alloc->getUsers(), llvm::IsaPred<StoreOp>))
      unread.push_back(alloc);
  });
  for (AllocOp alloc : unread) {
    for (Operation *store : llvm::make_early_inc_range(alloc->getUsers()))
      store->erase();
    alloc.erase();
  }
  removeUnusedOps(*module.getBody());
}

} // namespace cofactor
