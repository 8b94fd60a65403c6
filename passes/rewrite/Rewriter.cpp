#include "passes/rewrite/Rewriter.h"

#include "passes/rewrite/Tidy.h"
#include "passes/shape/GraphPass.h"

#include "llvm/Support/SaveAndRestore.h"

namespace cofactor {

Shape Expr::shape() const { return rewriter->shapes().shapeOf(value); }

Size Expr::dim(int64_t axis) const { return rewriter->shapes().dimOf(value, axis); }

Expr Expr::like(double number) const {
  GraphBuilder &graph = rewriter->graph();
  return with(isFloat(dtype()) ? graph.real(number, dtype())
                               : graph.integer(static_cast<int64_t>(number), dtype()));
}

mlir::LogicalResult Rewriter::run() {
  if (mlir::failed(analysis.run(function)))
    return mlir::failure();
  removeUnusedValues(function.getBody().front());
  return mlir::success();
}

void Rewriter::onInferred(Operation *op) {
  if (visiting)
    return;
  llvm::SaveAndRestore guard(visiting, true);
  builder.raw().setInsertionPoint(op);
  builder.setLocation(op->getLoc());
  visit(op);
}

void Rewriter::replace(Operation *op, ArrayRef<Expr> results) {
  for (auto [result, replacement] : llvm::zip_equal(op->getResults(), results))
    result.replaceAllUsesWith(replacement.value);
}

Expr Rewriter::size(const Size &size) {
  return of(SizeWriter(analysis, builder.raw(), this, builder.location()).size(size));
}

SmallVector<Value> Rewriter::sizes(ArrayRef<Size> sizes) {
  return SizeWriter(analysis, builder.raw(), this, builder.location()).sizes(sizes);
}

Expr Rewriter::condition(const Condition &condition) {
  return of(SizeWriter(analysis, builder.raw(), this, builder.location())
                .condition(condition.simplified(analysis.facts())));
}

Exprs Rewriter::choose(Expr condition, llvm::function_ref<Exprs()> onTrue,
                       llvm::function_ref<Exprs()> onFalse, ArrayRef<Shape> resultShapes) {
  if (Truth truth = analysis.decide(condition.value); truth != Truth::Unknown)
    return truth == Truth::True ? onTrue() : onFalse();
  Operation *branch = builder.beginIf(condition.value);
  branch->setAttr(guardAttr, builder.raw().getUnitAttr());
  auto emitSide = [&](unsigned side) {
    builder.open(branch, side);
    Exprs results = side == 0 ? onTrue() : onFalse();
    builder.yield(llvm::map_to_vector(results, [](const Expr &result) { return result.value; }));
    builder.close();
    return results;
  };
  Exprs model = emitSide(0);
  emitSide(1);
  SmallVector<Value> allSizes;
  for (auto [i, result] : llvm::enumerate(model))
    allSizes.append(sizes(resultShapes.empty() ? result.shape() : resultShapes[i]));
  llvm::cast<cof::IfOp>(branch).getSizesMutable().assign(allSizes);
  return llvm::map_to_vector<2>(builder.finish(branch), [&](Value result) { return of(result); });
}

} // namespace cofactor
