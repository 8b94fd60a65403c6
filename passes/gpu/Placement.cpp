#include "passes/gpu/Placement.h"

#include "mlir/Transforms/RegionUtils.h"

namespace cofactor::gpu {

namespace scf = mlir::scf;

/// The test of a `while` passes its arguments on unchanged, so both its regions have the results' numbering.
Value carrierOf(Value value) {
  auto argument = llvm::dyn_cast<mlir::BlockArgument>(value);
  if (!argument)
    return value;
  Operation *loop = argument.getOwner()->getParentOp();
  unsigned first = llvm::isa<scf::ForOp>(loop);
  return argument.getArgNumber() < first ? value : loop->getResult(argument.getArgNumber() - first);
}

ValueRange carriedOperands(Operation *op) {
  if (auto loop = llvm::dyn_cast<scf::ForOp>(op))
    return loop.getInitArgs();
  return llvm::isa<scf::WhileOp, scf::YieldOp>(op) ? ValueRange(op->getOperands()) : ValueRange();
}

static bool isHostControl(Operation *op) {
  return op->getNumRegions() && !isWide(op) && !op->hasAttr(oneBlockName);
}

static SmallVector<Value> sourcesOf(mlir::OpResult result) {
  SmallVector<Value> sources;
  auto add = [&](Operation *op) {
    if (ValueRange operands = carriedOperands(op); !operands.empty())
      sources.push_back(operands[result.getResultNumber()]);
  };
  add(result.getOwner());
  for (Region &region : result.getOwner()->getRegions())
    add(region.front().getTerminator());
  return sources;
}

static bool touchesDevice(Operation *op) {
  return llvm::isa<LoadOp, StoreOp, AtomicOp>(op) && llvm::none_of(op->getOperands(), [](Value operand) {
           auto alloc = operand.getDefiningOp<AllocOp>();
           return alloc && alloc.getSpace() == Space::Host;
         });
}

static bool isHostsOwn(Operation *op) {
  return llvm::isa<AllocOp, FreeOp, ResultOp>(op) || op->hasTrait<CallsRuntime>() ||
         (llvm::isa<LoadOp, StoreOp>(op) && !touchesDevice(op));
}

Placement::Placement(Block &entry) {
  findNeeds(entry);
  // A value that a loop carries can move to the device because of a later statement.
  for (size_t before = 1; before != onDevice.size();) {
    before = onDevice.size();
    place(entry);
  }
}

void Placement::need(Value value) {
  for (SmallVector<Value> pending = {value}; !pending.empty();) {
    value = carrierOf(pending.pop_back_val());
    Operation *op = value.getDefiningOp();
    if (!op || !needed.insert(value).second)
      continue;
    // One integer often gives several sizes, whereas several floats give one condition.
    auto isInteger = [](mlir::Type type) { return type.isInteger(); };
    if (isHostControl(op))
      pending.append(sourcesOf(llvm::cast<mlir::OpResult>(value)));
    else if (!op->getNumRegions() && llvm::all_of(op->getOperandTypes(), isInteger))
      llvm::append_range(pending, op->getOperands());
  }
}

void Placement::findNeeds(Block &block) {
  auto needAll = [&](ValueRange values) { llvm::for_each(values, [&](Value value) { need(value); }); };
  for (Operation &op : block) {
    if (isHostControl(&op)) {
      needAll(op.getOperands().drop_back(carriedOperands(&op).size()));
      for (Region &region : op.getRegions())
        llvm::for_each(region, [&](Block &inner) { findNeeds(inner); });
    } else if (auto test = llvm::dyn_cast<scf::ConditionOp>(op)) {
      need(test.getCondition());
    } else {
      if (isHostsOwn(&op) || op.hasAttr(blocksName) || op.hasAttr(threadsName))
        needAll(op.getOperands());
      op.walk([&](AllocOp alloc) { needAll(alloc.getSizes()); });
    }
  }
}

Place Placement::choose(Operation *op) {
  if (isHostControl(op))
    return Place::HostControl;
  if (op->hasAttr(blocksName) || op->hasAttr(threadsName))
    return Place::Grid;
  llvm::SetVector<Value> used(llvm::from_range, op->getOperands());
  mlir::getUsedValuesDefinedAbove(op->getRegions(), used);
  bool usesDevice = llvm::any_of(used, [&](Value value) { return isOnDevice(value); });
  if (isHostsOwn(op) || (!usesDevice && !anyOp(op, [](Operation *inner) {
        return touchesDevice(inner) || isWide(inner) || llvm::isa<AllocOp>(inner);
      })))
    return Place::Host;

  // A position that the device computes may need the device's check first.
  auto load = llvm::dyn_cast<LoadOp>(op);
  bool isFixed = load ? !usesDevice && !load.getBuffer().getDefiningOp<AllocOp>()
                      : !op->getNumRegions() && mlir::isPure(op);
  constexpr size_t highestCost = 24;
  size_t cost = 1;
  for (Value value : used)
    cost += !isOnDevice(value) ? 0 : costs.lookup_or(value, highestCost);
  if (isFixed && cost <= highestCost && !isNeededOnHost(op->getResult(0))) {
    costs[op->getResult(0)] = cost;
    return Place::Repeated;
  }
  if (isFixed)
    costs.erase(op->getResult(0));
  return Place::OneBlock;
}

void Placement::place(Block &block) {
  for (Operation &op : block.without_terminator()) {
    Place where = places[&op] = choose(&op);
    if (where == Place::Host)
      continue;
    if (where != Place::HostControl) {
      deviceChecks = deviceChecks || anyOp(&op, llvm::IsaPred<CheckOp>);
      for (Value result : op.getResults())
        if (!isNeededOnHost(result))
          onDevice.insert(result);
      continue;
    }
    for (Region &region : op.getRegions())
      llvm::for_each(region, [&](Block &inner) { place(inner); });
    for (mlir::OpResult result : op.getResults())
      if (llvm::any_of(sourcesOf(result), [&](Value source) { return isOnDevice(source); }))
        onDevice.insert(result);
    for (Region &region : op.getRegions())
      for (Block &inner : region)
        for (Value argument : inner.getArguments())
          if (isOnDevice(carrierOf(argument)))
            onDevice.insert(argument);
  }
}

} // namespace cofactor::gpu
