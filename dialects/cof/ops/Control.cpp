// The verifiers and the shape rules of the ops of Control.td: composites, branches, loops and maps.
// ControlLowering.cpp lowers them, and passes/autodiff differentiates them.
#include "dialects/cof/ops/Regions.h"

#include "mlir/Transforms/RegionUtils.h"

namespace cofactor::cof {

using Symbol = ShapeAnalysis::Symbol;

static std::string nameOfValue(mlir::ArrayAttr names, size_t index, StringRef otherwise) {
  StringRef name = index < names.size() ? llvm::cast<mlir::StringAttr>(names[index]).getValue() : "";
  return name.empty() ? otherwise.str() : "`" + name.str() + "`";
}

mlir::LogicalResult CompositeOp::verifyRegions() { return verifyInlineRegion(getRegion()); }

void CompositeOp::bindRegion(ShapeAnalysis &shapes, Region &region) { forwardOperands(region, shapes); }

void CompositeOp::inferShapes(ShapeAnalysis &shapes) { exportResults(getRegion(), shapes); }

mlir::LogicalResult IfOp::verifyRegions() {
  return mlir::failure(mlir::failed(verifyRegion(getOnTrue(), {}, getResultTypes())) ||
                       mlir::failed(verifyRegion(getOnFalse(), {}, getResultTypes())) ||
                       mlir::failed(verifyResultRanks(*this)));
}

void IfOp::bindRegion(ShapeAnalysis &shapes, Region &region) {
  bool onTrue = &region == &getOnTrue();
  if (shapes.decide(getCondition()) == (onTrue ? Truth::False : Truth::True))
    return shapes.markUnreachable();
  std::optional<Condition> condition = shapes.conditionOf(getCondition());
  if (condition && !shapes.dependsOnData(*condition))
    shapes.assume(onTrue ? *condition : condition->negated());
}

/// A size from around the branches may have become a different expression in each, as `min(m, n)` does under
/// `if m < n`. Finds the one that gave `sizes`, perhaps with something added to it.
static std::optional<Size> commonOrigin(IfOp op, std::array<Size, 2> sizes, ShapeAnalysis &shapes) {
  llvm::SetVector<Value> captured;
  mlir::getUsedValuesDefinedAbove(op->getRegions(), captured);
  for (Value value : captured) {
    for (const Size &outer : isSizeLike(value) ? Shape{shapes.sizeOf(value)} : shapes.shapeOf(value)) {
      shapes.resume(op.getOnTrue());
      Size origin = outer + sizes[0] - shapes.facts().simplify(outer);
      shapes.leave();
      shapes.resume(op.getOnFalse());
      bool suits = origin.isValid() && shapes.provablyEqual(origin, sizes[1]);
      shapes.leave();
      if (suits && !shapes.dependsOn(origin, op.getOnTrue()))
        return origin;
    }
  }
  return std::nullopt;
}

/// The size that both branches give to one axis of a result, where `sizes` are theirs.
static Size joinSizes(IfOp op, std::array<Size, 2> sizes, ShapeAnalysis &shapes, LazyMessage differ) {
  std::array<bool, 2> visible = {!shapes.dependsOn(sizes[0], op.getOnTrue()),
                                 !shapes.dependsOn(sizes[1], op.getOnFalse())};
  // Each branch knows more than the code around it, so a size from one may suit the other as well.
  for (unsigned side : {0, 1}) {
    if (!visible[side])
      continue;
    shapes.resume(op->getRegion(1 - side));
    bool suits = shapes.provablyEqual(sizes[0], sizes[1]);
    if (!suits && !visible[1 - side])
      shapes.requireEqual(sizes[0], sizes[1], differ);
    shapes.leave();
    if (suits || !visible[1 - side])
      return sizes[side];
  }
  if (!visible[0])
    shapes.fail(Message() << "both branches give a result whose size depends on values computed inside them; "
                          << "compute the size or the mask before the `if`");
  else if (std::optional<Size> origin = commonOrigin(op, sizes, shapes))
    return *origin;
  else
    shapes.requireEqual(sizes[0], sizes[1], differ);
  return sizes[0];
}

/// A vector whose length is known only once its op has run.
static void setOwnLength(Value result, ShapeAnalysis &shapes) {
  shapes.setShape(result, {shapes.makeSymbol({Symbol::Kind::Data, result, 0, ""}, true)});
}

void IfOp::inferShapes(ShapeAnalysis &shapes) {
  if (shapes.isFixed()) {
    ValueRange sizes = getSizes();
    for (Value result : getResults()) {
      size_t rank = rankOf(result);
      if (!shapes.expect(rank <= sizes.size(), "a size for each axis of each result"))
        return;
      Shape shape =
          llvm::map_to_vector<4>(sizes.take_front(rank), [&](Value size) { return shapes.sizeOf(size); });
      hasOwnLength(result) ? setOwnLength(result, shapes) : shapes.setShape(result, shape);
      sizes = sizes.drop_front(rank);
    }
    return;
  }
  if (Truth truth = shapes.decide(getCondition()); truth != Truth::Unknown) {
    Region &taken = truth == Truth::True ? getOnTrue() : getOnFalse();
    bool selfContained = llvm::all_of(yieldsOf(taken), [&](Value value) {
      return llvm::none_of(shapes.shapeOf(value),
                           [&](const Size &size) { return shapes.dependsOn(size, taken); });
    });
    if (selfContained)
      return exportResults(taken, shapes);
  }
  for (auto [i, result] : llvm::enumerate(getResults())) {
    std::array<Value, 2> values = {yieldsOf(getOnTrue())[i], yieldsOf(getOnFalse())[i]};
    Shape shape = shapes.shapeOf(values[0]), other = shapes.shapeOf(values[1]);
    auto differ = [&] {
      return Message() << "the branches give " << nameOfValue(getNames(), i, "their result")
                       << " different shapes: " << shapes.describe(values[0]) << " and "
                       << shapes.describe(values[1]);
    };
    if (shape.size() != other.size())
      return shapes.fail(differ());
    // A message may show only sizes that exist where its check stands.
    auto isVisible = [&](const Size &size) {
      return !shapes.dependsOn(size, getOnTrue()) && !shapes.dependsOn(size, getOnFalse());
    };
    bool allVisible = llvm::all_of(shape, isVisible) && llvm::all_of(other, isVisible);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      std::array<Size, 2> sizes = {shape[axis], other[axis]};
      shape[axis] = joinSizes(*this, sizes, shapes, [&] {
        return allVisible ? differ()
                          : Message() << "the branches give " << nameOfValue(getNames(), i, "their result")
                                      << " different sizes: " << sizes[0] << " and " << sizes[1];
      });
    }
    shapes.setShape(result, shape);
  }
}

mlir::LogicalResult LoopOp::verifyRegions() {
  bool lacksRoom = getNumResults() < getInits().size() ||
                   (getJoined() && getJoined()->size() != getNumResults() - getInits().size());
  if (lacksRoom || (getScan() ? !getCount() || getCondition() : !getCount() && !getCondition()) ||
      (getCondition() && !llvm::all_of(getResults().drop_front(getInits().size()), hasOwnLength)))
    return emitOpError("has the wrong count, condition or results for its kind");
  mlir::Builder builder(getContext());
  SmallVector<mlir::Type> taken = {builder.getI64Type()}, yielded;
  llvm::append_range(taken, getInits().getTypes());
  if (getCondition())
    yielded.push_back(builder.getI1Type());
  llvm::append_range(yielded, getResultTypes());
  if (mlir::failed(verifyRegion(getRegion(), taken, yielded)))
    return mlir::failure();
  if (llvm::any_of(llvm::zip(getInits(), getResults()),
                   [](auto pair) { return dtypeOf(std::get<0>(pair)) != dtypeOf(std::get<1>(pair)); }))
    return emitOpError("must keep the dtype of each carried value");
  if (rankOf(getRegion().getArgument(0)) != 0 ||
      !haveSameRanks(getRegion().getArguments().drop_front(), getInits()) ||
      !haveSameRanks(getResults().take_front(getInits().size()), getInits()))
    return emitOpError("must keep the rank of each carried value");
  if (getCondition() && rankOf(getRegion().front().getTerminator()->getOperand(0)) != 0)
    return emitOpError("needs a body that yields a scalar condition");
  return verifyResultRanks(*this);
}

void LoopOp::bindRegion(ShapeAnalysis &shapes, Region &region) {
  Size iteration = shapes.makeSymbol({Symbol::Kind::LoopIndex, region.getArgument(0), -1, ""}, true);
  shapes.setSize(region.getArgument(0), iteration);
  for (auto [init, argument] : llvm::zip_equal(getInits(), region.getArguments().drop_front()))
    shapes.setShape(argument, shapes.shapeOf(init));

  // A scan's shapes must hold even if it never runs, so its body learns nothing from the count.
  if (getScan())
    return shapes.markTransparent();
  if (getCondition() && shapes.decide(getCondition()) == Truth::False)
    return shapes.markUnreachable();
  if (!getCount())
    return;
  Size count = shapes.exactSizeOf(getCount());
  if (shapes.provablyLessEqual(count, 0))
    return shapes.markUnreachable();
  shapes.assume(Condition::lessEqual(iteration + 1, count));
}

/// The shape of the values that `region` yields as `value`, stacked along `leading`.
static Shape stackedShape(Value value, Shape leading, Region &region, ShapeAnalysis &shapes, StringRef what) {
  for (const Size &size : shapes.shapeOf(value)) {
    if (shapes.dependsOn(size, region))
      shapes.fail(Message() << "the results of all " << what << " must have one shape, but a size of this "
                            << shapes.describe(value) << " may vary; pad it to a fixed size");
    leading.push_back(size);
  }
  return leading;
}

void LoopOp::inferShapes(ShapeAnalysis &shapes) {
  ValueRange yielded = yieldsOf(getRegion());
  Value first = getCondition() ? getRegion().front().getTerminator()->getOperand(0) : Value();
  if (!shapes.expect(!first || rankOf(first) == 0, "a scalar condition") ||
      !shapes.expect(shapes.isFixed() || !getJoined(), "a fixed graph for its tapes"))
    return;
  shapes.resume(getRegion());
  for (auto [i, init] : llvm::enumerate(getInits())) {
    Shape before = shapes.shapeOf(init), after = shapes.shapeOf(yielded[i]);
    auto changes = [&] {
      return Message() << nameOfValue(getNames(), i, "a carried value")
                       << " must keep its shape round the loop, but enters as " << shapes.describe(init)
                       << " and leaves as " << shapes.describe(yielded[i]);
    };
    if (before.size() != after.size())
      shapes.fail(changes());
    for (auto [a, b] : llvm::zip(before, after))
      shapes.requireEqual(a, b, changes);
  }
  shapes.leave();

  for (auto [i, result] : llvm::enumerate(getResults())) {
    if (i < getInits().size()) {
      shapes.setShape(result, shapes.shapeOf(getInits()[i]));
    } else if (isJoined(i)) {
      setOwnLength(result, shapes);
    } else {
      Size steps = shapes.lengthOf(getCount());
      if (getScan())
        shapes.requireSize(steps);
      else
        steps = shapes.facts().simplify(max(steps, 0));
      shapes.setShape(result, stackedShape(yielded[i], {steps}, getRegion(), shapes, "steps of a `scan`"));
    }
  }
}

mlir::LogicalResult MapOp::verifyRegions() {
  if (getBatchRanks().size() != getInputs().size())
    return emitOpError("needs a batch rank for each input");
  if (mlir::failed(verifyRegion(getRegion(), getInputs().getTypes(), getResultTypes())))
    return mlir::failure();
  for (auto [input, rank, argument] :
       llvm::zip_equal(getInputs(), getBatchRanks(), getRegion().getArguments()))
    if (rank < 0 || rankOf(input) - rank != rankOf(argument))
      return emitOpError("needs a body that takes each input without its batch axes");
  return verifyResultRanks(*this);
}

static Shape batchShape(MapOp op, ShapeAnalysis &shapes) {
  SmallVector<Shape> batches;
  for (auto [input, rank] : llvm::zip_equal(op.getInputs(), op.getBatchRanks())) {
    batches.push_back(shapes.shapeOf(input));
    batches.back().truncate(rank);
  }
  return shapes.commonShape(batches);
}

void MapOp::bindRegion(ShapeAnalysis &shapes, Region &region) {
  shapes.markTransparent();
  for (auto [input, rank, argument] : llvm::zip_equal(getInputs(), getBatchRanks(), region.getArguments())) {
    if (!shapes.expect(rank >= 0 && rank <= rankOf(input), "inputs that have their batch axes"))
      return;
    Shape shape = shapes.shapeOf(input);
    if (rank == 0)
      shapes.forward(input, argument);
    else
      shapes.setShape(argument, Shape(shape.begin() + rank, shape.end()));
  }
}

void MapOp::inferShapes(ShapeAnalysis &shapes) {
  Shape batch = batchShape(*this, shapes);
  Message inputs;
  for (auto [input, rank] : llvm::zip_equal(getInputs(), getBatchRanks()))
    if (rank > 0 && !shapes.isFixed())
      inputs << (inputs.format().empty() ? "" : ", ") << shapes.describe(input);

  for (auto [input, rank] : llvm::zip_equal(getInputsMutable(), getBatchRanks())) {
    if (rank == 0)
      continue;
    Shape shape = shapes.shapeOf(input.get());
    if (getExact())
      for (auto [a, b] : llvm::zip(batch, ArrayRef(shape).take_front(rank)))
        shapes.requireEqual(a, b, [&] {
          return Message() << "the mapped axes of the arguments (" << inputs
                           << ") have different sizes: " << a << " and " << b;
        });
    // Missing leading batch axes stay missing.
    Shape target(ArrayRef<Size>(batch).take_back(rank));
    target.append(shape.begin() + rank, shape.end());
    shapes.broadcastOperand(input, target, [&] {
      return Message() << "the leading dimensions of the arguments (" << inputs << ") do not broadcast";
    });
  }
  for (auto [value, result] : llvm::zip_equal(yieldsOf(getRegion()), getResults()))
    shapes.setShape(result, stackedShape(value, batch, getRegion(), shapes, "elements of a batch"));
}

} // namespace cofactor::cof
