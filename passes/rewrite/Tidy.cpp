#include "passes/rewrite/Tidy.h"

#include "passes/rewrite/Liveness.h"

#include "mlir/IR/Dominance.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Transforms/CSE.h"

namespace cofactor {

using namespace cof;

Operation *withResultTypes(Operation *op, mlir::TypeRange types) {
  Operation *twin =
      Operation::create(op->getLoc(), op->getName(), types, op->getOperands(), op->getRawDictionaryAttrs(),
                        op->getPropertiesStorage(), {}, op->getNumRegions());
  for (auto [from, to] : llvm::zip_equal(op->getRegions(), twin->getRegions()))
    to.takeBody(from);
  return mlir::OpBuilder(op).insert(twin);
}

static Operation *withoutUnusedResults(Operation *op) {
  llvm::BitVector unused(op->getNumResults());
  SmallVector<Value> used, sizes;
  auto branch = llvm::dyn_cast<IfOp>(op);
  ValueRange allSizes = branch ? branch.getSizes() : ValueRange();
  for (mlir::OpResult result : op->getResults()) {
    size_t count = std::min<size_t>(rankOf(result), allSizes.size());
    unused[result.getResultNumber()] = result.use_empty();
    if (!result.use_empty()) {
      used.push_back(result);
      llvm::append_range(sizes, allSizes.take_front(count));
    }
    allSizes = allSizes.drop_front(count);
  }
  if (unused.none())
    return op;
  if (branch)
    branch.getSizesMutable().assign(sizes);
  if (branch && branch.getOwnLengths())
    branch.setOwnLengths(llvm::map_to_vector(used, hasOwnLength));
  for (Region &region : op->getRegions())
    region.front().getTerminator()->eraseOperands(unused);
  Operation *twin = withResultTypes(op, ValueRange(used).getTypes());
  for (auto [result, replacement] : llvm::zip_equal(used, twin->getResults()))
    result.replaceAllUsesWith(replacement);
  op->erase();
  return twin;
}

/// Drops a loop's stacked results that are unused or repeat another, and its carried values that never
/// change.
static Operation *withoutIdleResults(LoopOp loop) {
  Block &body = loop.getRegion().front();
  size_t carried = loop.getInits().size();
  SmallVector<Value> kept;
  SmallVector<bool> joined;
  SmallVector<size_t> idle;
  llvm::DenseMap<std::pair<Value, int>, Value> stacks;
  for (auto [i, result, yielded] : llvm::enumerate(loop.getResults(), yieldsOf(loop.getRegion()))) {
    if (i >= carried && !result.use_empty())
      if (auto [first, isNew] = stacks.try_emplace({yielded, loop.isJoined(i)}, result); !isNew)
        result.replaceAllUsesWith(first->second);
    if (i < carried ? yielded == body.getArgument(i + 1) : result.use_empty()) {
      idle.push_back(i);
      continue;
    }
    kept.push_back(result);
    if (i >= carried)
      joined.push_back(loop.isJoined(i));
  }
  if (idle.empty())
    return loop;
  SmallVector<mlir::Attribute> names(loop.getNames().getValue());
  for (size_t i : llvm::reverse(idle)) {
    body.getTerminator()->eraseOperand(i + (loop.getCondition() ? 1 : 0));
    if (i >= carried)
      continue;
    loop.getResult(i).replaceAllUsesWith(loop.getInits()[i]);
    body.getArgument(i + 1).replaceAllUsesWith(loop.getInits()[i]);
    body.eraseArgument(i + 1);
    loop.getInitsMutable().erase(i);
    if (i < names.size())
      names.erase(names.begin() + static_cast<ptrdiff_t>(i));
  }
  loop.setNamesAttr(mlir::ArrayAttr::get(loop.getContext(), names));
  if (loop.getJoined())
    loop.setJoined(joined);
  Operation *twin = withResultTypes(loop, ValueRange(kept).getTypes());
  for (auto [result, replacement] : llvm::zip_equal(kept, twin->getResults()))
    result.replaceAllUsesWith(replacement);
  loop.erase();
  return twin;
}

/// The one element of a batch whose `rank` leading axes are all broadcast from the size 1, or null.
static Value repeatedElement(Value batch, int64_t rank, mlir::Type type) {
  auto view = batch.getDefiningOp<BroadcastOp>();
  if (!view || rankOf(view.getInput()) != rankOf(batch) ||
      !llvm::equal(view.getStretched().value_or(ArrayRef<int64_t>()), llvm::seq(rank)) ||
      llvm::count(view.getInput().getType().getShape().take_front(rank), 1) != rank)
    return {};
  mlir::OpBuilder builder(view);
  return ReshapeOp::create(builder, view.getLoc(), type, view.getInput(), view.getSizes().drop_front(rank));
}

/// An input that is the same for all batch elements becomes a captured value, which rewrites can see.
static void captureSharedInputs(MapOp map) {
  for (auto [input, rank, argument] :
       llvm::zip_equal(map.getInputs(), map.getBatchRanks(), map.getRegion().getArguments()))
    if (!argument.use_empty())
      if (Value shared = rank == 0 ? input : repeatedElement(input, rank, argument.getType()))
        argument.replaceAllUsesWith(shared);
}

static void captureInputs(CheckpointOp op) {
  Block &body = op.getRegion().front();
  for (auto [argument, input] : llvm::zip_equal(body.getArguments(), op.getInputs()))
    argument.replaceAllUsesWith(input);
  body.eraseArguments(0, body.getNumArguments());
  op.getInputsMutable().clear();
}

static void dropUnusedInputs(MapOp map) {
  SmallVector<int64_t> ranks(map.getBatchRanks());
  for (size_t i = ranks.size(); i-- > 0;) {
    bool givesBatch =
        llvm::count_if(ranks, [&](int64_t rank) { return rank >= ranks[i]; }) == 1 && ranks[i] > 0;
    if (givesBatch || !map.getRegion().getArgument(i).use_empty())
      continue;
    map.getRegion().eraseArgument(i);
    map->eraseOperand(i);
    ranks.erase(ranks.begin() + static_cast<ptrdiff_t>(i));
  }
  map.setBatchRanks(ranks);
}

void removeUnusedValues(Block &block) {
  for (Operation &each : llvm::make_early_inc_range(llvm::reverse(block))) {
    if (mlir::isOpTriviallyDead(&each)) {
      each.erase();
      continue;
    }
    Operation *op = llvm::isa<IfOp, MapOp>(each) ? withoutUnusedResults(&each) : &each;
    if (auto loop = llvm::dyn_cast<LoopOp>(op))
      op = withoutIdleResults(loop);
    if (auto checkpoint = llvm::dyn_cast<CheckpointOp>(op))
      captureInputs(checkpoint);
    auto map = llvm::dyn_cast<MapOp>(op);
    if (map)
      captureSharedInputs(map);
    for (Region &region : op->getRegions())
      removeUnusedValues(region.front());
    if (map)
      dropUnusedInputs(map);
  }
}

/// Indices that have been checked against a size need no second check. Returns whether there was one.
static bool mergeIndexChecks(FuncOp function, mlir::DominanceInfo &dominance) {
  llvm::DenseMap<std::pair<Value, Value>, IndexOp> latest;
  bool hasMerged = false;
  function.walk([&](IndexOp op) {
    IndexOp &earlier = latest[{op.getIndex(), op.getSize()}];
    if (!earlier || !dominance.dominates(earlier.getResult(), op)) {
      earlier = op;
      return;
    }
    op.replaceAllUsesWith(earlier.getResult());
    op.erase();
    hasMerged = true;
  });
  return hasMerged;
}

void tidy(FuncOp function) {
  removeUnusedValues(function.getBody().front());
  if (cutDeadCycles(function))
    removeUnusedValues(function.getBody().front());
  mlir::IRRewriter rewriter(function);
  mlir::DominanceInfo dominance;
  mlir::eliminateCommonSubExpressions(rewriter, dominance, function);
  if (mergeIndexChecks(function, dominance))
    mlir::eliminateCommonSubExpressions(rewriter, dominance, function);
}

} // namespace cofactor
