// The rules of the ops of Transforms.td, which ask for a derivative or say how one is to be taken.
// `--cof-differentiate` removes them before lowering.
#include "dialects/cof/Lowering.h"
#include "dialects/cof/formula/Derivatives.h"
#include "dialects/cof/ops/Regions.h"

namespace cofactor::cof {

mlir::LogicalResult LinearizeOp::verifyRegions() { return verifyInlineRegion(getRegion()); }

void LinearizeOp::bindRegion(ShapeAnalysis &shapes, Region &region) { forwardOperands(region, shapes); }

void LinearizeOp::inferShapes(ShapeAnalysis &shapes) { exportResults(getRegion(), shapes); }

template <typename Op>
static void inferDerivative(Op op, ShapeAnalysis &shapes) {
  for (auto [like, result] : llvm::zip_equal(op.getLike(), op.getResults()))
    shapes.setShape(result, shapes.shapeOf(like));
}

void PushForwardOp::inferShapes(ShapeAnalysis &shapes) { inferDerivative(*this, shapes); }

void PullBackOp::inferShapes(ShapeAnalysis &shapes) { inferDerivative(*this, shapes); }

mlir::LogicalResult CheckpointOp::verifyRegions() { return verifyInlineRegion(getRegion()); }

void CheckpointOp::bindRegion(ShapeAnalysis &shapes, Region &region) { forwardOperands(region, shapes); }

void CheckpointOp::inferShapes(ShapeAnalysis &shapes) { exportResults(getRegion(), shapes); }

mlir::LogicalResult CustomOp::verifyRegions() {
  if (mlir::failed(verifyInlineRegion(getRegion(0))))
    return mlir::failure();
  return verifyRegion(getRule(), ValueRange(ruleSources(*this)).getTypes(),
                      (getReverse() ? ValueRange(getInputs()) : ValueRange(getResults())).getTypes());
}

void CustomOp::bindRegion(ShapeAnalysis &shapes, Region &region) {
  if (&region != &getRule())
    return forwardOperands(region, shapes);
  for (auto [i, source] : llvm::enumerate(ruleSources(*this))) {
    Shape shape = shapes.shapeOf(source);
    if (llvm::any_of(shape, [&](const Size &size) { return shapes.dependsOn(size, getRegion(0)); }))
      shapes.fail(
          Message() << "a function with a custom derivative cannot give a size that depends on its data");
    if (i < getInputs().size())
      shapes.forward(source, region.getArgument(i));
    else
      shapes.setShape(region.getArgument(i), shape);
  }
}

/// The frontend checks this too, with a better message, but an edited graph may have lost that check.
static void requireSameShape(Value given, Value wanted, ShapeAnalysis &shapes) {
  if (shapes.isFixed() || !shapes.expect(rankOf(given) == rankOf(wanted), "a derivative of the same rank"))
    return;
  for (auto [a, b] : llvm::zip_equal(shapes.shapeOf(given), shapes.shapeOf(wanted)))
    shapes.requireEqual(a, b, [&] {
      return Message() << "a derivative is " << shapes.describe(given) << ", but stands for "
                       << shapes.describe(wanted);
    });
}

void CustomOp::inferShapes(ShapeAnalysis &shapes) {
  shapes.resume(getRule());
  ValueRange targets = getRule().getArguments().drop_front(getReverse() ? 0 : getInputs().size());
  for (auto [given, wanted] : llvm::zip_first(yieldsOf(getRule()), targets))
    requireSameShape(given, wanted, shapes);
  shapes.leave();
  exportResults(getRegion(0), shapes);
}

/// Whether the rule applies to its derivatives only ops that keep the signs of their zeros, as those of the
/// standard library do.
static bool keepsSigns(CustomOp op) {
  Block &rule = op.getRule().front();
  auto seeds = rule.getArguments().drop_front(op.getInputs().size() + op.getNumResults());
  llvm::SetVector<Value> linear(seeds.begin(), seeds.end());
  for (size_t i = 0; i < linear.size(); ++i) {
    for (Operation *user : linear[i].getUsers()) {
      if (user->getBlock() != &rule ||
          !llvm::isa<ScaleOp, AddOp, SelectOp, CastOp, BroadcastOp, ReshapeOp, DimOp, YieldOp>(user))
        return false;
      if (!llvm::isa<DimOp>(user))
        linear.insert_range(user->getResults());
    }
  }
  return true;
}

/// Runs the rule on the derivatives of `from`, and adds what it gives to those of `to`.
static void applyRule(CustomOp op, Derivatives &derivatives, ValueRange from, ValueRange to) {
  if (llvm::any_of(capturesOf(op.getRegion(0)), [&](Value value) { return derivatives.isActive(value); }))
    derivatives.refuse(
        "a function with a custom derivative uses a differentiated value from around it, which its "
        "rule knows nothing of; pass that value as an argument");
  Formulas arguments = derivatives.rewriter.all(op.getInputs());
  arguments.append(derivatives.rewriter.all(op.getResults()));
  for (Value value : from)
    arguments.push_back(derivatives.orZeros(value));
  for (auto [value, term] : llvm::zip_equal(to, derivatives.rewriter.cloneBody(op.getRule(), arguments)))
    derivatives.add(value, derivatives.isSigned(value) && !keepsSigns(op)
                               ? derivatives.restoreZeroSigns(term, from)
                               : term);
}

void CustomOp::pushForward(Derivatives &tangents) {
  if (getReverse())
    return tangents.refuse(
        "a `custom_vjp` has no forward derivative, which `jvp` needs; write a `custom_jvp`, "
        "which serves both modes");
  applyRule(*this, tangents, getInputs(), getResults());
}

bool CustomOp::pullBack(Derivatives &cotangents) {
  if (getReverse()) {
    applyRule(*this, cotangents, getResults(), getInputs());
    setPulled(true);
  }
  return getReverse();
}

static void inferMark(Operation *op, ShapeAnalysis &shapes) {
  shapes.forward(op->getOperand(0), op->getResult(0));
}

void StopGradientOp::inferShapes(ShapeAnalysis &shapes) { inferMark(*this, shapes); }

void StopGradientOp::pushForward(Derivatives &tangents) {
  if (getRefusal())
    tangents.refuse(*getRefusal());
}

static void inferModelled(Operation *op, ShapeAnalysis &shapes) {
  Value input = op->getOperand(0), model = op->getOperand(1);
  requireSameShape(model, input, shapes);
  inferMark(op, shapes);
}

void WithDerivativeOp::inferShapes(ShapeAnalysis &shapes) { inferModelled(*this, shapes); }

void WithDerivativeOp::pushForward(Derivatives &tangents) { tangents.set(*this, tangents.of(getModel())); }

bool WithDerivativeOp::pullBack(Derivatives &cotangents) {
  cotangents.add(getModel(), cotangents.of(*this));
  return true;
}

void WithSquareOp::inferShapes(ShapeAnalysis &shapes) { inferModelled(*this, shapes); }

void BarrierOp::inferShapes(ShapeAnalysis &shapes) { inferMark(*this, shapes); }

void BarrierOp::lower(Lowering &lowering) { lowering.define(*this, lowering.array(getInput())); }

bool BarrierOp::pullBack(Derivatives &cotangents) {
  cotangents.add(getInput(), cotangents.of(*this));
  return true;
}

} // namespace cofactor::cof
