#include "passes/LoopEstimates.h"
#include "passes/LoopNests.h"
#include "passes/Passes.h"
#include "passes/RegionEdits.h"
#include "passes/gpu/OneBlock.h"
#include "runtime/routines/Routine.h"

namespace cofactor {

#define GEN_PASS_DEF_MAPTOGRID
#include "passes/Passes.h.inc"

using namespace gpu;
namespace scf = mlir::scf;

namespace {

/// About the number of multiprocessors: with fewer blocks, some are idle.
constexpr int64_t fewIterations = 128;

void mapBlock(Block &block);

bool needsHost(Operation *op) {
  auto call = llvm::dyn_cast<CallOp>(op);
  auto alloc = llvm::dyn_cast<AllocOp>(op);
  return (op->hasTrait<CallsRuntime>() && !(call && call.getDeclined())) || (alloc && alloc.getSpace()) ||
         (llvm::isa<LoadOp, StoreOp>(op) && llvm::any_of(op->getOperands(), [](Value operand) {
            auto source = operand.getDefiningOp<AllocOp>();
            return source && source.getSpace();
          }));
}

/// A kernel cannot allocate, so the host must know enough for every buffer inside it.
class Scratch {
public:
  Scratch(Operation *statement, Bounds &bounds) : elements(bounds.e.integer(0)) {
    isPossible = !anyOp(statement, [&](Operation *op) {
      auto alloc = llvm::dyn_cast<AllocOp>(op);
      std::optional<Scalar> count = alloc ? bounds.productOf(alloc.getSizes()) : std::nullopt;
      if (count) {
        counts.emplace_back(alloc, count->value);
        elements = elements + minimum(*count, largestFactor);
      }
      return needsHost(op) || (alloc && !count);
    });
  }

  void fixSizes() {
    for (auto &[alloc, count] : counts)
      alloc.getSizesMutable().assign(count);
  }
  /// A kernel has the memory even of branches that it does not take, and has it for each block.
  Scalar isTooLarge() const { return elements > (1 << 24); }
  Scalar isTooLargeForThread() const { return elements > (1 << 13); }

  bool isPossible;

private:
  Scalar elements;
  SmallVector<std::pair<AllocOp, Value>> counts;
};

/// Calls `onTrue` or `onFalse` with `op` if `condition` is known. Otherwise it emits a branch with a copy of
/// `op` on each side, and calls both.
void version(Operation *op, Scalar condition, llvm::function_ref<void(Operation *)> onTrue,
             llvm::function_ref<void(Operation *)> onFalse) {
  if (std::optional<int64_t> known = condition.constant())
    return *known ? onTrue(op) : onFalse(op);
  mlir::OpBuilder builder(op);
  auto branch = scf::IfOp::create(builder, op->getLoc(), op->getResultTypes(), condition.value,
                                  /*addThenBlock=*/true, /*addElseBlock=*/true);
  op->replaceAllUsesWith(branch);
  Operation *copy = op->clone();
  op->remove();
  for (auto [side, statement] : {std::pair(branch.thenBlock(), copy), {branch.elseBlock(), op}}) {
    builder.setInsertionPointToEnd(side);
    scf::YieldOp::create(builder, op->getLoc(), builder.insert(statement)->getResults());
  }
  onTrue(copy);
  onFalse(op);
}

/// Turns a parallel loop into a serial one on the host, so that each iteration has the whole device.
void mapToHost(Operation *op) {
  mlir::OpBuilder builder(op);
  auto once = scf::ExecuteRegionOp::create(builder, op->getLoc(), mlir::TypeRange());
  builder.createBlock(&once.getRegion());
  builder.setInsertionPoint(scf::YieldOp::create(builder, op->getLoc()));
  Block *body = nullptr;
  emitLoopNest(builder, op->getLoc(), op->getOperands(), {}, [&](ValueRange index, ValueRange) {
    body = builder.getInsertionBlock();
    moveBody(op->getRegion(0), builder, index);
    return Carried();
  });
  op->erase();
  mapBlock(*body);
  inlineRegion(once.getRegion(), {});
}

/// Whether consecutive values of `index` give consecutive offsets.
bool stepsThrough(Value offset, Value index) {
  auto sum = offset.getDefiningOp<mlir::arith::AddIOp>();
  return offset == index || (sum && (stepsThrough(sum.getLhs(), index) || stepsThrough(sum.getRhs(), index)));
}

/// Neighbouring threads should read neighbouring elements, and there should be enough threads.
Scalar prefersBlocks(Operation *op, Scalar iterations, Scalar width) {
  bool readsRows = false, readsColumns = false;
  for (ReduceOp reduce : op->getRegion(0).getOps<ReduceOp>()) {
    for (LoadOp load : reduce.getBody().getOps<LoadOp>()) {
      readsRows |= stepsThrough(load.getOffset(), reduce.getBody().getArguments().back());
      readsColumns |=
          op->getNumOperands() && stepsThrough(load.getOffset(), op->getRegion(0).getArguments().back());
    }
  }
  constexpr int64_t enoughIterations = 4096, wide = 512;
  Scalar areFew = iterations < enoughIterations;
  return readsColumns ? (width >= 2 * warpSize) & areFew
         : readsRows  ? width >= warpSize
                      : (width >= warpSize) & (areFew | (width >= wide));
}

void mapToBlocks(Operation *op) {
  constexpr double elementsPerThread = 16;
  double width = widestInside(op);
  bool areMany = mostOf(op->getOperands()) >= fewIterations;
  int64_t threads = width == unbounded && areMany ? usualThreads / 2
                                                  : threadsFor(areMany ? width / elementsPerThread : width);
  op->setAttr(blocksName, mlir::Builder(op).getI64IntegerAttr(threads));
}

void mapParallel(ParallelOp op) {
  Bounds bounds(op);
  Scratch scratch(op, bounds);
  if (!scratch.isPossible)
    return mapToHost(op);
  Scalar iterations = minimum(*bounds.productOf(op.getSizes()), largestFactor), width = iterations.like(1);
  op.getBody().walk([&](Operation *inner) {
    if (isWide(inner))
      width = maximum(width, bounds.productOf(inner->getOperands()).value_or(width.like(warpSize)));
  });
  // With few iterations, a block for each leaves most of the device idle. That costs more than the extra
  // launches of a loop on the host.
  constexpr int64_t widthOfLaunch = 8192;
  Scalar prefersHost = iterations.like(0).as(DType::Bool);
  if (!op.getAlgorithm()) {
    Scalar areFewAndWide = (iterations < fewIterations) & (width > iterations * widthOfLaunch);
    // The driver compiles every form before the first launch, so code that seldom runs goes without this one.
    bool mayGain = mostOf(op.getSizes()) > 0 && widestInside(op) > widthOfLaunch &&
                   (areFewAndWide.constant() || !isInRareCode(op));
    prefersHost = mayGain ? scratch.isTooLarge() | areFewAndWide : scratch.isTooLarge();
  }
  bool isSure =
      op.getAlgorithm() && mostOf(op.getSizes()) <= 4 * usualThreads && widestInside(op) >= warpSize;
  Scalar byBlocks = isSure ? iterations.like(1).as(DType::Bool)
                           : prefersBlocks(op, iterations, width) | scratch.isTooLargeForThread();
  version(op, prefersHost, mapToHost, [&](Operation *) {
    scratch.fixSizes();
    version(op, byBlocks, mapToBlocks,
            [](Operation *each) { each->setAttr(threadsName, mlir::Builder(each).getUnitAttr()); });
  });
}

/// Blocks reduce parts whose bounds depend only on the sizes, and one block then combines them.
void mapReduction(ReduceOp op) {
  constexpr int64_t shortestPart = 1024, mostParts = 1024;
  Emitter e(mlir::OpBuilder(op), op.getLoc());
  Scalars sizes = e.wrap(op.getSizes());
  Scalar count = e.integer(1);
  for (Scalar size : sizes)
    count = count * maximum(size, 0);
  Scalar length = maximum(partsIn(count, e.integer(mostParts)), shortestPart);
  Scalar parts = minimum(partsIn(count, length), mostParts);
  DType dtype = e.wrap(op.getResult()).dtype;
  Buffer partials = e.allocateElements(dtype, parts);

  auto reduce = [&](Scalar terms, llvm::function_ref<Value(Scalar)> term) {
    auto made = ReduceOp::create(e.builder, e.loc, op.getType(), op.getCombiner(), terms.value);
    mlir::OpBuilder::InsertionGuard guard(e.builder);
    Block *body = e.builder.createBlock(&made.getBody(), {}, terms.value.getType(), e.loc);
    YieldOp::create(e.builder, e.loc, term(e.wrap(body->getArgument(0))));
    return made;
  };
  e.parallelRuns("partial_reduction", parts, [&](Index part) {
    Scalar first = part[0] * length;
    ReduceOp partial = reduce(minimum(length, count - first), [&](Scalar i) {
      return moveBody(op.getBody(), e.builder, valuesOf(unflatten(first + i, sizes))).front();
    });
    e.store(partials, part[0], e.wrap(partial.getResult()));
    partial->getParentOp()->setAttr(blocksName, e.builder.getI64IntegerAttr(usualThreads));
  });
  ReduceOp total = reduce(parts, [&](Scalar part) { return e.load(partials, part).value; });
  total->setAttr(oneBlockName, e.builder.getUnitAttr());
  FreeOp::create(e.builder, e.loc, partials.value);
  op->replaceAllUsesWith(total);
  op.erase();
}

void mapToOneBlock(Operation *op) {
  Bounds bounds(op);
  Scratch(op, bounds).fixSizes();
  op->setAttr(oneBlockName, bounds.e.builder.getUnitAttr());
}

void mapToLaunches(Operation *op) {
  if (auto parallel = llvm::dyn_cast<ParallelOp>(op))
    mapParallel(parallel);
  else if (auto reduce = llvm::dyn_cast<ReduceOp>(op))
    mapReduction(reduce);
  else
    for (Region &region : op->getRegions())
      llvm::for_each(region, mapBlock);
}

void mapStatement(Operation *op) {
  Bounds bounds(op);
  Scalar isSmall = suitsOneBlock(op, bounds);
  // Only a loop saves enough launches to be worth the code for both forms.
  auto isOfUse = [&] {
    return llvm::isa<scf::ForOp, scf::WhileOp>(op) ? isSmall.constant() != 0 : isSmall.constant().value_or(0);
  };
  if (!isOfUse())
    return mapToLaunches(op);
  Scratch scratch(op, bounds);
  // The bound on the scratch memory can be loose, or belong to a branch that is not taken. The bounds of a
  // named algorithm are exact, and it must stay in one kernel.
  if (auto parallel = llvm::dyn_cast<ParallelOp>(op); !parallel || !parallel.getAlgorithm())
    isSmall = isSmall & ~scratch.isTooLarge();
  if (!scratch.isPossible || !isOfUse())
    return mapToLaunches(op);
  version(op, isSmall, mapToOneBlock, mapToLaunches);
}

/// The host has a tiled kernel for a product, which is better than the loops that it came with.
void dropFallback(CallOp product) {
  if (Value declined = product.getDeclined())
    for (Operation *branch : llvm::make_early_inc_range(declined.getUsers()))
      branch->erase();
}

void mapBlock(Block &block) {
  for (CallOp call : llvm::to_vector(block.getOps<CallOp>()))
    if (call.getRoutine() == Routine::Gemm)
      dropFallback(call);
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block)))
    if (op->getNumRegions())
      mapStatement(op);
}

struct MapToGrid : impl::MapToGridBase<MapToGrid> {
  void runOnModule() override {
    for (auto function : getOperation().getOps<mlir::func::FuncOp>()) {
      for (Block &body : function) {
        // Only the host can bring a constant to the device.
        body.walk([&](ConstantOp constant) { constant->moveBefore(&body.front()); });
        mapBlock(body);
        removeUnusedOps(body);
      }
    }
  }
};

} // namespace
} // namespace cofactor
