// The base class of the passes that write new formulas into a fixed graph. It runs the shape analysis over a
// function and calls visit() on each op on the way. Each new op is analysed as it is inserted, so its
// symbolic shape can be asked for at once.
#pragma once

#include "dialects/cof/GraphBuilder.h"

#include "mlir/IR/IRMapping.h"

namespace cofactor {

class Rewriter;

/// A value in a formula. Binary operators broadcast missing leading axes and axes of the constant size 1, and
/// nothing is checked: the rule that writes a formula answers for its shapes.
struct Formula {
  Rewriter *rewriter = nullptr;
  Value value;

  explicit operator bool() const { return value != nullptr; }
  Shape shape() const;
  Size dim(int64_t axis) const;
  int64_t rank() const { return rankOf(value); }
  DType dtype() const { return dtypeOf(value); }
  /// A scalar of this dtype.
  Formula like(double number) const;
  Formula with(Value other) const { return {rewriter, other}; }
};

using Formulas = SmallVector<Formula, 2>;

SmallVector<Value> valuesOf(ArrayRef<Formula> formulas);

class Rewriter : private ShapeListener, private mlir::OpBuilder::Listener {
public:
  explicit Rewriter(cof::FuncOp function) : function(function), builder(analysis, function) {}

  GraphBuilder &graph() { return builder; }
  const ShapeAnalysis &shapes() const { return analysis; }
  Formula of(Value value) { return {this, value}; }
  Formulas all(ValueRange values);
  Formula size(const Size &size);
  SmallVector<Value> sizes(ArrayRef<Size> sizes);
  Formula condition(const Condition &condition);
  Truth decide(const Condition &condition) const { return condition.decide(analysis.facts()); }
  bool same(const Size &a, const Size &b) const { return analysis.provablyEqual(a, b); }

  /// Emits a *guard*: a `cof.if` whose side `onTrue` is the usual one, and whose side `onFalse` is a rarely
  /// taken fallback. If the condition is known, only that side is emitted. The results have `resultShapes` if
  /// those are given, and otherwise the shapes that `onTrue` returns.
  Formulas choose(Formula condition, llvm::function_ref<Formulas()> onTrue,
                  llvm::function_ref<Formulas()> onFalse, ArrayRef<Shape> resultShapes = {});

  /// A `cof.loop` of `count` steps. `body` takes the step and the carried values, and gives the next ones. In
  /// a scan it may add values to be stacked.
  Formulas loop(Formula count, ArrayRef<Formula> inits,
                llvm::function_ref<Formulas(Formula, ArrayRef<Formula>)> body, bool scan = false);
  /// Copies an op to here. A `silent` copy neither prints nor asserts, and is null if that is all it did.
  Operation *clone(Operation &op, mlir::IRMapping &mapping, bool silent = false);
  /// Copies a region's ops to here, and gives what they yield.
  Formulas cloneBody(Region &region, ArrayRef<Formula> arguments);
  /// How many derivatives may be taken of what is written here.
  int order() { return derivativeOrder(builder.raw().getInsertionBlock()); }

protected:
  /// Calls visit() on each op after the ops in its regions.
  mlir::LogicalResult visitAll() { return analysis.run(function); }
  /// New ops go before `op`. They are not visited.
  virtual void visit(Operation *op) = 0;
  void replace(Operation *op, ArrayRef<Formula> results);
  /// For an op without regions that was not made through graph().
  void infer(Operation *op) { analysis.infer(op); }
  /// The result of a copy of `op` that has these in the place of its first operands.
  Formula copyOf(Operation *op, ArrayRef<Formula> operands = {});

  cof::FuncOp function;
  ShapeAnalysis analysis{this};

private:
  void onInferred(Operation *op) override;
  void notifyOperationInserted(Operation *op, mlir::OpBuilder::InsertPoint previous) override {
    analysis.infer(op);
  }

  GraphBuilder builder;
  bool visiting = false;
};

} // namespace cofactor
