// Activity analysis: finds the values that a derivative passes through. A value is *active* if it depends on
// a differentiated input (a source), and a differentiated result (a sink) depends on it.
#pragma once

#include "dialects/cof/Cof.h"

namespace cofactor {

/// The graph of differentiable dependences between the float values of some ops, including those in nested
/// regions.
class Flows {
public:
  explicit Flows(ArrayRef<Operation *> ops);

  using Filter = llvm::function_ref<bool(Value)>;
  /// The values that `starts` reach, or that reach `ends`, with those themselves. A walk goes on only from
  /// the values that `passes` accepts.
  llvm::DenseSet<Value> after(ValueRange starts, Filter passes = nullptr) const;
  llvm::DenseSet<Value> before(ValueRange ends, Filter passes = nullptr) const;
  /// The values that depend differentiably on one of `sources`, and that one of `sinks` depends on. A loop's
  /// result is active only if its argument is.
  llvm::DenseSet<Value> active(ValueRange sources, ValueRange sinks) const;

  SmallVector<Value, 2> sourcesOf(Value value) const { return backward.lookup(value); }

  /// All the ops, but not those inside one that has a rule of its own.
  SmallVector<Operation *> ops;

private:
  using Edges = llvm::DenseMap<Value, SmallVector<Value, 2>>;

  void add(Operation *op);
  void addPlain(Operation *op);
  void link(Value from, Value to);
  void pairwise(ValueRange from, ValueRange to);
  static llvm::DenseSet<Value> reached(const Edges &edges, ValueRange starts, Filter passes);

  Edges forward, backward;
};

/// The ops of a region, without its yield.
SmallVector<Operation *> opsOf(Region &region);

/// Whether a derivative goes through the op's regions, and not by a rule of the op.
inline bool isControl(Operation *op) {
  return llvm::isa<cof::IfOp, cof::LoopOp, cof::MapOp, cof::CheckpointOp>(op);
}

} // namespace cofactor
