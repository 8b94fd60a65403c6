#include "passes/cpu/Rows.h"

#include "dialects/kernel/Emitter.h"

#include <map>

namespace cofactor {

using namespace kernel;

std::pair<Value, Value> placeOf(Operation *access) {
  if (auto load = llvm::dyn_cast<LoadOp>(access))
    return {load.getBuffer(), load.getOffset()};
  if (auto store = llvm::dyn_cast<StoreOp>(access))
    return {store.getBuffer(), store.getOffset()};
  return {};
}

static bool isStrided(const Lanes &lanes, Operation *access) {
  auto [buffer, offset] = placeOf(access);
  return buffer && !lanes.isPrivate(buffer) && lanes.of(offset).isLinear() &&
         !lanes.of(offset).isConsecutive();
}

static void nestBlockOf(ParallelOp loop, unsigned axis) {
  constexpr double blockLength = 32;
  Emitter outside(mlir::OpBuilder(loop), loop.getLoc());
  Scalar size = outside.wrap(loop.getSizes()[axis]);
  loop->setOperand(axis, partsIn(size, size.like(blockLength)).value);
  Block &body = loop.getBody().front();
  Block *rest = body.splitBlock(body.begin());
  Value index = body.getArgument(axis), place = rest->addArgument(index.getType(), loop.getLoc());
  auto uses = llvm::to_vector(llvm::make_pointer_range(index.getUses()));

  Emitter e(mlir::OpBuilder::atBlockEnd(&body), loop.getLoc());
  Scalar first = e.wrap(index) * blockLength;
  auto inner =
      ParallelOp::create(e.builder, e.loc, minimum(e.wrap(size.value) - first, blockLength).value, nullptr);
  YieldOp::create(e.builder, e.loc, ValueRange());
  rest->moveBefore(&inner.getBody(), inner.getBody().end());
  e.builder.setInsertionPointToStart(rest);
  Value whole = mlir::arith::AddIOp::create(e.builder, e.loc, first.value, place);
  for (mlir::OpOperand *use : uses)
    use->set(whole);
}

void nestIfTransposing(ParallelOp loop) {
  constexpr int64_t shortest = 32;
  Block &body = loop.getBody().front();
  auto isLong = [&](unsigned axis) {
    return constantOf(loop.getSizes()[axis]).value_or(shortest) >= shortest;
  };
  unsigned last = loop.getNumOperands() - 1;
  if (loop.getNumOperands() < 2 || !isLong(last) ||
      llvm::any_of(body, [](Operation &op) { return op.getNumRegions() > 0; }))
    return;
  Lanes across(loop, last);
  auto strided = llvm::filter_to_vector(llvm::make_pointer_range(body),
                                        [&](Operation *op) { return isStrided(across, op); });
  for (unsigned axis = last; across.isFeasible() && !strided.empty() && axis-- > 0;) {
    Lanes along(loop, axis);
    if (isLong(axis) &&
        llvm::all_of(strided, [&](Operation *op) { return along.of(placeOf(op).second).isConsecutive(); }))
      return nestBlockOf(loop, axis);
  }
}

Rows::Rows(const Lanes &lanes, int64_t width) : width(width) {
  lanes.loop->walk([&](StoreOp store) { written.insert(store.getBuffer()); });
  visit(lanes, lanes.loop->getRegion(0).front());
}

void Rows::visit(const Lanes &lanes, Block &block) {
  findRuns(lanes, block);
  for (Operation &op : block) {
    if (llvm::isa<ParallelOp, ReduceOp>(op) && op.getNumOperands() > 0)
      visitNest(lanes, &op);
    // The rows of the lanes that a condition switches off may not exist.
    if (!isReducedAlong(&op) && !lanes.diverges(&op))
      for (Region &region : op.getRegions())
        llvm::for_each(region, [&](Block &inner) { visit(lanes, inner); });
  }
}

/// Whether the body is short enough to be repeated for each row, and reads nothing but rows and what all
/// share.
static bool suitsReducingAlong(const Lanes &lanes, const Lanes &along, Block &body) {
  constexpr int mostInstructions = 10;
  int instructions = 0;
  bool readsRows = false;
  for (Operation &op : body.without_terminator()) {
    if (auto load = llvm::dyn_cast<LoadOp>(op)) {
      Lane across = lanes.of(load.getOffset()), within = along.of(load.getOffset());
      if (lanes.isPrivate(load.getBuffer()) || !(within.isUniform() || within.isConsecutive()))
        return false;
      readsRows |= within.isConsecutive() && !across.isUniform() && !across.isConsecutive();
    } else if (op.getNumRegions() || !mlir::isMemoryEffectFree(&op) || isElementaryFunction(&op) ||
               llvm::isa<LibmOp>(op)) {
      return false;
    }
    instructions += along.of(op.getResult(0)).kind == Lane::Kind::Varying;
  }
  return readsRows && instructions <= mostInstructions;
}

void Rows::visitNest(const Lanes &lanes, Operation *nest) {
  Block &body = nest->getRegion(0).front();
  int64_t length = constantOf(nest->getOperands().back()).value_or(width);
  auto isAcross = [&](Operation &op) {
    Value offset = placeOf(&op).second;
    return offset && !lanes.of(offset).isUniform() && !lanes.of(offset).isConsecutive();
  };
  if (length < 3 || llvm::none_of(body, isAcross))
    return;
  Lanes along(nest, nest->getNumOperands() - 1);
  if (!along.isFeasible())
    return;
  if (llvm::isa<ReduceOp>(nest) && suitsReducingAlong(lanes, along, body)) {
    reducedAlong.insert(nest);
    return;
  }
  if (width < 4 || 2 * length < width || hasChecks(nest))
    return;
  for (Operation &op : body) {
    auto [buffer, offset] = placeOf(&op);
    if (!isStrided(lanes, &op) || !along.of(offset).isConsecutive())
      continue;
    auto conflicts = [&](Operation *user) {
      return user != &op && nest->isAncestor(user) && (llvm::isa<StoreOp>(user) || llvm::isa<StoreOp>(op));
    };
    if (llvm::none_of(buffer.getUsers(), conflicts))
      tiled.insert(&op);
  }
}

/// Splits a sum into its constant, which is returned, and its other terms.
static int64_t splitSum(Value sum, SmallVector<void *> &terms) {
  if (std::optional<int64_t> constant = constantOf(sum))
    return *constant;
  if (auto add = sum.getDefiningOp<mlir::arith::AddIOp>())
    return static_cast<int64_t>(static_cast<uint64_t>(splitSum(add.getLhs(), terms)) +
                                splitSum(add.getRhs(), terms));
  terms.push_back(sum.getAsOpaquePointer());
  return 0;
}

void Rows::findRuns(const Lanes &lanes, Block &block) {
  std::map<SmallVector<void *>, SmallVector<std::pair<LoadOp, int64_t>>> groups;
  for (Operation &op : block) {
    // A later load may be in range only because of a check.
    if (hasChecks(&op) || &op == &block.back())
      for (auto &[terms, loads] : std::exchange(groups, {}))
        addRuns(std::move(loads));
    auto load = llvm::dyn_cast<LoadOp>(op);
    if (!load || !isStrided(lanes, load) || isTiled(load) || written.contains(load.getBuffer()))
      continue;
    SmallVector<void *> terms = {load.getBuffer().getAsOpaquePointer()};
    int64_t constant = splitSum(load.getOffset(), terms);
    llvm::sort(terms);
    groups[terms].emplace_back(load, constant);
  }
}

void Rows::addRuns(SmallVector<std::pair<LoadOp, int64_t>> loads) {
  constexpr size_t fewestLoads = 3;
  llvm::sort(loads, llvm::less_second());
  int64_t least = loads.front().second, most = loads.back().second;
  for (ArrayRef rest(loads); !rest.empty();) {
    // The memory between two elements that are loaded belongs to the same buffer, so it is safe to read.
    int64_t first = std::max(least, std::min(rest.front().second, most - width + 1));
    ArrayRef near = rest.take_while([&](const auto &each) { return each.second - first < width; });
    rest = rest.drop_front(near.size());
    if (near.size() < fewestLoads)
      continue;
    auto run = std::make_shared<Run>(Run{std::min(width, most - first + 1), {}});
    for (auto [load, constant] : near) {
      run->loads.emplace_back(load, constant - first);
      runs[load] = run;
    }
  }
}

} // namespace cofactor
