#include "passes/autodiff/Activity.h"

#include "dialects/cof/ops/Regions.h"

namespace cofactor {

using namespace cof;

Flows::Flows(ArrayRef<Operation *> ops) {
  for (Operation *op : ops)
    add(op);
}

void Flows::add(Operation *op) {
  ops.push_back(op);
  if (!isControl(op))
    return addPlain(op);
  for (Region &region : op->getRegions()) {
    for (Operation *inner : opsOf(region))
      add(inner);
    ValueRange arguments = region.getArguments(), inputs = op->getOperands(), results = op->getResults();
    ValueRange yields = yieldsOf(region);
    if (auto loop = llvm::dyn_cast<LoopOp>(op)) {
      inputs = loop.getInits();
      arguments = arguments.drop_front();
      pairwise(yields, arguments);
      pairwise(arguments, results);
      yields = yields.drop_front(inputs.size());
      results = results.drop_front(inputs.size());
    }
    pairwise(inputs, arguments);
    pairwise(yields, results);
  }
}

void Flows::link(Value from, Value to) {
  if (!isFloat(dtypeOf(from)) || !isFloat(dtypeOf(to)))
    return;
  forward[from].push_back(to);
  backward[to].push_back(from);
}

void Flows::pairwise(ValueRange from, ValueRange to) {
  for (auto [a, b] : llvm::zip(from, to))
    link(a, b);
}

void Flows::addPlain(Operation *op) {
  auto stop = llvm::dyn_cast<StopGradientOp>(op);
  if (stop && !stop.getRefusal())
    return;
  llvm::SetVector<Value> inputs;
  inputs.insert_range(op->getOperands().drop_front(llvm::isa<WithDerivativeOp>(op)));
  if (auto custom = llvm::dyn_cast<CustomOp>(op))
    inputs.insert_range(capturesOf(custom.getRegion(0)));
  for (Value input : inputs)
    for (Value result : op->getResults())
      link(input, result);
}

llvm::DenseSet<Value> Flows::reached(const Edges &edges, ValueRange starts, Filter passes) {
  llvm::DenseSet<Value> seen;
  for (SmallVector<Value> pending(starts); !pending.empty();)
    if (Value value = pending.pop_back_val(); isFloat(dtypeOf(value)) && seen.insert(value).second && (!passes || passes(value)))
      pending.append(edges.lookup(value));
  return seen;
}

llvm::DenseSet<Value> Flows::after(ValueRange starts, Filter passes) const { return reached(forward, starts, passes); }

llvm::DenseSet<Value> Flows::before(ValueRange ends, Filter passes) const { return reached(backward, ends, passes); }

llvm::DenseSet<Value> Flows::active(ValueRange sources, ValueRange sinks) const {
  llvm::DenseSet<Value> varied = after(sources), both;
  for (Value useful : before(sinks))
    if (varied.contains(useful))
      both.insert(useful);
  return both;
}

SmallVector<Operation *> opsOf(Region &region) {
  return llvm::to_vector(llvm::make_pointer_range(region.front().without_terminator()));
}

} // namespace cofactor
