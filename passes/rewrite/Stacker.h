// Writes an op of a map's body for all the batch elements at once, outside the map.
#pragma once

#include "passes/rewrite/Traversal.h"

namespace cofactor {

/// A value's *stack* holds it for all the batch elements, along a new first axis.
class Stacker : public Traversal {
public:
  using Traversal::Traversal;

protected:
  /// For a map whose inputs all have one batch axis.
  void begin(cof::MapOp op);
  /// Gives the result of an op of the body a stack, or a copy outside if it is the same for all elements.
  /// Does nothing if there is no rule for the op, or an operand has neither.
  void lift(Operation *op);
  bool isStacked(Value value) const { return stacks.contains(value); }
  /// A value that is the same for all elements, in a form that is visible outside the map, or null.
  Formula sharedOf(Value value);
  /// The stack of either kind of value, or null.
  Formula stackOf(Value value);

  /// Whether the op's stacks would be small enough to store.
  virtual bool fitsInMemory(Operation *op) = 0;

  cof::MapOp map;
  Size batch;

private:
  Shape stacked(Value value);
  Formula liftElementwise(Operation *op);
  Formula liftLink(Operation *op);
  Formula liftProduct(cof::EinsumOp op);
  Formula liftSolve(Operation *op);
  Formula liftWindow(Operation *op, const Window &window);
  void liftLoop(cof::LoopOp loop);
  Formula liftVarying(Operation *op);

  llvm::DenseMap<Value, Formula> stacks, copies;
  /// A derivative that is the stack `base` times `slope`, which all elements share, after `links` products.
  struct Chain {
    Value base;
    /// The second is what becomes of NaN, which is 0 only where a zero of the chain wins over it.
    Formula slope, ofNan;
    int links;
  };
  llvm::DenseMap<Value, Chain> chains;
};

} // namespace cofactor
