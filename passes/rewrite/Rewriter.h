// Walks a fixed graph in step with the shape analysis, and lets a pass write new formulas at each op.
#pragma once

#include "dialects/cof/GraphBuilder.h"
#include "passes/rewrite/Rules.h"

namespace cofactor {

class Rewriter;

/// A value in a formula. Binary operators broadcast missing leading axes and axes of the constant size 1, and
/// nothing is checked: the rule that writes a formula answers for its shapes.
struct Expr {
  Rewriter *rewriter = nullptr;
  Value value;

  explicit operator bool() const { return value != nullptr; }
  Shape shape() const;
  Size dim(int64_t axis) const;
  int64_t rank() const { return rankOf(value); }
  DType dtype() const { return dtypeOf(value); }
  /// A scalar of this dtype.
  Expr like(double number) const;
  Expr with(Value other) const { return {rewriter, other}; }
};

using Exprs = SmallVector<Expr, 2>;

class Rewriter : private ShapeListener, private mlir::OpBuilder::Listener {
public:
  explicit Rewriter(cof::FuncOp function) : function(function), builder(analysis, function) {}

  /// Calls visit() on each op after the ops in its regions, and erases what is left unused.
  mlir::LogicalResult run();

  GraphBuilder &graph() { return builder; }
  const ShapeAnalysis &shapes() const { return analysis; }
  Expr of(Value value) { return {this, value}; }
  Expr size(const Size &size);
  SmallVector<Value> sizes(ArrayRef<Size> sizes);
  Expr condition(const Condition &condition);
  Truth decide(const Condition &condition) const { return condition.decide(analysis.facts()); }
  bool same(const Size &a, const Size &b) const { return analysis.provablyEqual(a, b); }

  /// Runs only one side, which is expected to be `onTrue`. The results have `resultShapes` if those are
  /// given, else the shapes from `onTrue`.
  Exprs choose(Expr condition, llvm::function_ref<Exprs()> onTrue, llvm::function_ref<Exprs()> onFalse,
               ArrayRef<Shape> resultShapes = {});

  void fired(Rule rule) const { reportFired(builder.location(), rule); }
  void declined(Rule rule, StringRef reason) const { reportDeclined(builder.location(), rule, reason); }

protected:
  /// New ops go before `op`. They are not visited.
  virtual void visit(Operation *op) = 0;
  void replace(Operation *op, ArrayRef<Expr> results);
  /// For an op without regions that was not made through graph().
  void infer(Operation *op) { analysis.infer(op); }

private:
  void onInferred(Operation *op) override;
  void notifyOperationInserted(Operation *op, mlir::OpBuilder::InsertPoint previous) override {
    analysis.infer(op);
  }

  cof::FuncOp function;
  ShapeAnalysis analysis{this};
  GraphBuilder builder;
  bool visiting = false;
};

} // namespace cofactor
