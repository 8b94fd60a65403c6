#include "dialects/cof/formula/Rewriter.h"

#include "dialects/cof/formula/SizeWriter.h"

#include "llvm/Support/SaveAndRestore.h"

namespace cofactor {

Shape Formula::shape() const { return rewriter->shapes().shapeOf(value); }

Size Formula::dim(int64_t axis) const { return rewriter->shapes().dimOf(value, axis); }

Formula Formula::like(double number) const {
  GraphBuilder &graph = rewriter->graph();
  return with(isFloat(dtype()) ? graph.real(number, dtype())
                               : graph.integer(static_cast<int64_t>(number), dtype()));
}

SmallVector<Value> valuesOf(ArrayRef<Formula> formulas) {
  return llvm::map_to_vector(formulas, [](const Formula &formula) { return formula.value; });
}

Formulas Rewriter::all(ValueRange values) {
  return llvm::map_to_vector<2>(values, [&](Value value) { return of(value); });
}

void Rewriter::onInferred(Operation *op) {
  if (visiting)
    return;
  llvm::SaveAndRestore guard(visiting, true);
  builder.raw().setInsertionPoint(op);
  builder.setLocation(op->getLoc());
  visit(op);
}

void Rewriter::replace(Operation *op, ArrayRef<Formula> results) {
  for (auto [result, replacement] : llvm::zip_equal(op->getResults(), results))
    result.replaceAllUsesWith(replacement.value);
}

Formula Rewriter::size(const Size &size) {
  return of(SizeWriter(analysis, builder.raw(), this, builder.location()).size(size));
}

SmallVector<Value> Rewriter::sizes(ArrayRef<Size> sizes) {
  return SizeWriter(analysis, builder.raw(), this, builder.location()).sizes(sizes);
}

Formula Rewriter::condition(const Condition &condition) {
  return of(SizeWriter(analysis, builder.raw(), this, builder.location())
                .condition(condition.simplified(analysis.facts())));
}

Formulas Rewriter::choose(Formula condition, llvm::function_ref<Formulas()> onTrue,
                          llvm::function_ref<Formulas()> onFalse, ArrayRef<Shape> resultShapes) {
  if (Truth truth = analysis.decide(condition.value); truth != Truth::Unknown)
    return truth == Truth::True ? onTrue() : onFalse();
  Operation *branch = builder.beginIf(condition.value);
  branch->setAttr(guardAttr, builder.raw().getUnitAttr());
  auto emitSide = [&](unsigned side) {
    builder.open(branch, side);
    Formulas results = side == 0 ? onTrue() : onFalse();
    builder.yield(valuesOf(results));
    builder.close();
    return results;
  };
  Formulas model = emitSide(0);
  emitSide(1);
  SmallVector<Value> allSizes;
  for (auto [i, result] : llvm::enumerate(model))
    allSizes.append(sizes(resultShapes.empty() ? result.shape() : resultShapes[i]));
  llvm::cast<cof::IfOp>(branch).getSizesMutable().assign(allSizes);
  return all(builder.finish(branch));
}

Formulas Rewriter::loop(Formula count, ArrayRef<Formula> inits,
                        llvm::function_ref<Formulas(Formula, ArrayRef<Formula>)> body, bool scan) {
  Operation *op = builder.beginLoop(count.value, {}, valuesOf(inits), scan);
  Formulas arguments = all(builder.open(op));
  builder.yield(valuesOf(body(arguments.front(), ArrayRef(arguments).drop_front())));
  builder.close();
  return all(builder.finish(op));
}

Operation *Rewriter::clone(Operation &op, mlir::IRMapping &mapping, bool silent) {
  if (silent && cof::has<cof::Observable>(&op))
    return nullptr;
  Operation *copy = builder.raw().clone(op, mapping);
  if (silent)
    copy->walk([&](Operation *inner) {
      if (cof::has<cof::Observable>(inner))
        inner->erase();
    });
  analysis.visit(copy);
  return copy;
}

Formulas Rewriter::cloneBody(Region &region, ArrayRef<Formula> arguments) {
  mlir::IRMapping mapping;
  mapping.map(region.getArguments(), valuesOf(arguments));
  for (Operation &op : region.front().without_terminator())
    clone(op, mapping);
  return llvm::map_to_vector<2>(yieldsOf(region),
                                [&](Value value) { return of(mapping.lookupOrDefault(value)); });
}

Formula Rewriter::copyOf(Operation *op, ArrayRef<Formula> operands) {
  Operation *copy = graph().raw().clone(*op);
  for (auto [i, operand] : llvm::enumerate(operands))
    copy->setOperand(i, operand.value);
  infer(copy);
  return of(copy->getResult(0));
}

} // namespace cofactor
