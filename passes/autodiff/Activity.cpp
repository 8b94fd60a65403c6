#include "passes/autodiff/Activity.h"

#include "dialects/cof/ops/Regions.h"

namespace cofactor {

using namespace cof;

namespace {

using Edges = llvm::DenseMap<Value, SmallVector<Value, 2>>;

class Flows {
public:
  void add(Operation *op) {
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

  Edges forward, backward;

private:
  void link(Value from, Value to) {
    if (!isFloat(dtypeOf(from)) || !isFloat(dtypeOf(to)))
      return;
    forward[from].push_back(to);
    backward[to].push_back(from);
  }

  void pairwise(ValueRange from, ValueRange to) {
    for (auto [a, b] : llvm::zip(from, to))
      link(a, b);
  }

  void addPlain(Operation *op) {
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
};

llvm::DenseSet<Value> reached(const Edges &edges, ValueRange starts) {
  llvm::DenseSet<Value> seen;
  for (SmallVector<Value> pending(starts); !pending.empty();)
    if (Value value = pending.pop_back_val(); isFloat(dtypeOf(value)) && seen.insert(value).second)
      pending.append(edges.lookup(value));
  return seen;
}

} // namespace

llvm::DenseSet<Value> activeValues(ArrayRef<Operation *> ops, ValueRange sources, ValueRange sinks) {
  Flows flows;
  for (Operation *op : ops)
    flows.add(op);
  llvm::DenseSet<Value> varied = reached(flows.forward, sources), active;
  for (Value useful : reached(flows.backward, sinks))
    if (varied.contains(useful))
      active.insert(useful);
  return active;
}

SmallVector<Operation *> opsOf(Region &region) {
  return llvm::to_vector(llvm::make_pointer_range(region.front().without_terminator()));
}

} // namespace cofactor
