#include "dialects/cof/Lowering.h"

namespace cofactor::cof {

using Symbol = ShapeAnalysis::Symbol;

static ValueRange yieldsOf(Region &region) { return region.front().getTerminator()->getOperands(); }

/// Checks that a region takes and yields tensors of the dtypes of `taken` and `yielded`.
static mlir::LogicalResult verifyRegion(Region &region, mlir::TypeRange taken, mlir::TypeRange yielded) {
  auto match = [](mlir::TypeRange a, mlir::TypeRange b) {
    return llvm::equal(a, b, [](mlir::Type x, mlir::Type y) {
      return llvm::isa<mlir::RankedTensorType>(x) &&
             mlir::getElementTypeOrSelf(x) == mlir::getElementTypeOrSelf(y);
    });
  };
  if (region.front().empty() || !llvm::isa<YieldOp>(region.front().back()))
    return region.getParentOp()->emitOpError("needs each region to end with a yield");
  if (!match(region.getArgumentTypes(), taken))
    return region.getParentOp()->emitOpError("has a region whose arguments do not match its operands");
  if (!match(yieldsOf(region).getTypes(), yielded))
    return region.getParentOp()->emitOpError("has a region whose yield does not match its results");
  return mlir::success();
}

static std::string nameOfValue(mlir::ArrayAttr names, size_t index, StringRef otherwise) {
  StringRef name = index < names.size() ? llvm::cast<mlir::StringAttr>(names[index]).getValue() : "";
  return name.empty() ? otherwise.str() : "`" + name.str() + "`";
}

mlir::LogicalResult CompositeOp::verifyRegions() {
  return verifyRegion(getRegion(), getInputs().getTypes(), getResultTypes());
}

void CompositeOp::bindRegion(ShapeAnalysis &shapes, Region &region) {
  for (auto [input, argument] : llvm::zip_equal(getInputs(), region.getArguments()))
    shapes.forward(input, argument);
}

/// Gives `result` the shape and value of `inner`, which is yielded by `region`. A size that is made of values
/// from inside gets a symbol of its own, the same one each time that it appears in `renamed`.
static void exportValue(Value inner, Value result, Region &region, ShapeAnalysis &shapes,
                        SmallVector<std::pair<Size, Size>> &renamed) {
  auto visible = [&](const Size &size, int64_t axis) {
    if (!shapes.dependsOn(size, region))
      return size;
    for (auto &[hidden, symbol] : renamed)
      if (hidden == size)
        return symbol;
    Size symbol = shapes.makeSymbol({Symbol::Kind::Data, result, axis, ""},
                                    shapes.provablyLessEqual(0, size) || axis >= 0);
    if (axis >= 0 && shapes.provablyLessEqual(size, 1))
      shapes.assume(Condition::lessEqual(symbol, 1));
    renamed.emplace_back(size, symbol);
    return symbol;
  };
  if (isSizeLike(inner))
    return shapes.setSize(result, visible(shapes.sizeOf(inner), -1));
  std::optional<Condition> condition = shapes.conditionOf(inner);
  if (condition &&
      !condition->anySymbol([&](SymbolId id) { return shapes.dependsOn(Size::symbol(id, false), region); }))
    return shapes.setCondition(result, *condition);
  Shape shape = shapes.shapeOf(inner);
  for (auto [axis, size] : llvm::enumerate(shape))
    size = visible(size, static_cast<int64_t>(axis));
  shapes.setShape(result, shape);
}

static void exportResults(Region &region, ShapeAnalysis &shapes) {
  SmallVector<std::pair<Size, Size>> renamed;
  for (auto [inner, result] : llvm::zip_equal(yieldsOf(region), region.getParentOp()->getResults()))
    exportValue(inner, result, region, shapes, renamed);
}

void CompositeOp::inferShapes(ShapeAnalysis &shapes) { exportResults(getRegion(), shapes); }

mlir::LogicalResult IfOp::verifyRegions() {
  return mlir::failure(mlir::failed(verifyRegion(getOnTrue(), {}, getResultTypes())) ||
                       mlir::failed(verifyRegion(getOnFalse(), {}, getResultTypes())));
}

void IfOp::bindRegion(ShapeAnalysis &shapes, Region &region) {
  bool onTrue = &region == &getOnTrue();
  if (shapes.decide(getCondition()) == (onTrue ? Truth::False : Truth::True))
    return shapes.markUnreachable();
  std::optional<Condition> condition = shapes.conditionOf(getCondition());
  if (condition &&
      !condition->anySymbol([&](SymbolId id) { return shapes.symbol(id).kind == Symbol::Kind::Data; }))
    shapes.assume(onTrue ? *condition : condition->negated());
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
  if (visible[0])
    shapes.requireEqual(sizes[0], sizes[1], differ);
  else
    shapes.fail(Message() << "both branches give a result whose size depends on values computed inside them; "
                          << "compute the size or the mask before the `if`");
  return sizes[0];
}

void IfOp::inferShapes(ShapeAnalysis &shapes) {
  if (shapes.isFixed()) {
    ValueRange sizes = getSizes();
    for (Value result : getResults()) {
      size_t rank = rankOf(result);
      if (!shapes.expect(rank <= sizes.size(), "it lacks sizes"))
        return;
      shapes.setShape(result, llvm::map_to_vector<4>(sizes.take_front(rank),
                                                     [&](Value size) { return shapes.sizeOf(size); }));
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
  if (getScan() ? !getCount() || getCondition()
                : (!getCount() && !getCondition()) || getNumResults() != getInits().size())
    return emitOpError("has the wrong count, condition or results for its kind");
  mlir::Builder builder(getContext());
  SmallVector<mlir::Type> taken = {builder.getI64Type()}, yielded;
  llvm::append_range(taken, getInits().getTypes());
  if (getCondition())
    yielded.push_back(builder.getI1Type());
  llvm::append_range(yielded, getResultTypes());
  if (mlir::failed(verifyRegion(getRegion(), taken, yielded)))
    return mlir::failure();
  if (getNumResults() < getInits().size() || llvm::any_of(llvm::zip(getInits(), getResults()), [](auto pair) {
        return dtypeOf(std::get<0>(pair)) != dtypeOf(std::get<1>(pair));
      }))
    return emitOpError("must keep the dtype of each carried value");
  return mlir::success();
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
  Size count = shapes.sizeOf(getCount());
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
  ValueRange yielded = yieldsOf(getRegion()).drop_front(getCondition() ? 1 : 0);
  if (getCondition() && !shapes.expect(rankOf(yieldsOf(getRegion())[0]) == 0, "its condition is no scalar"))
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

  for (auto [i, result] : llvm::enumerate(getResults()))
    shapes.setShape(result, i < getInits().size() ? shapes.shapeOf(getInits()[i])
                                                  : stackedShape(yielded[i], {shapes.sizeOf(getCount())},
                                                                 getRegion(), shapes, "steps of a `scan`"));
}

mlir::LogicalResult MapOp::verifyRegions() {
  if (getBatchRanks().size() != getInputs().size())
    return emitOpError("needs a batch rank for each input");
  return verifyRegion(getRegion(), getInputs().getTypes(), getResultTypes());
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
    if (!shapes.expect(rank >= 0 && rank <= rankOf(input), "an input lacks its batch axes"))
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
    Shape target(ArrayRef(batch).take_back(rank));
    target.append(shape.begin() + rank, shape.end());
    shapes.broadcastOperand(input, target, [&] {
      return Message() << "the leading dimensions of the arguments (" << inputs << ") do not broadcast";
    });
  }
  for (auto [value, result] : llvm::zip_equal(yieldsOf(getRegion()), getResults()))
    shapes.setShape(result, stackedShape(value, batch, getRegion(), shapes, "members of a batch"));
}

void CompositeOp::lower(Lowering &) { llvm_unreachable("composites are inlined before they are lowered"); }

namespace {

/// Where values that cross the edge of a region live: scalars in SSA values, and each tensor in one buffer.
class Slots {
public:
  explicit Slots(Lowering &lowering) : lowering(lowering) {}

  void addBuffer(Array buffer) { buffers.emplace_back(std::move(buffer)); }
  void addScalar() { buffers.emplace_back(); }

  /// Fills the buffers and returns the scalars. Nothing is overwritten until all the values have been read.
  Scalars fill(ValueRange values) const {
    Scalars scalars;
    SmallVector<std::pair<const Array *, Array>, 0> copies;
    for (auto [value, buffer] : llvm::zip_equal(values, buffers)) {
      if (!buffer)
        scalars.push_back(lowering.scalar(value));
      else if (Array array = lowering.array(value);
               !array.layout || !array.layout->whole ||
               array.layout->buffer.value != buffer->layout->buffer.value)
        copies.emplace_back(&*buffer, copied(array));
    }
    for (auto &[buffer, array] : copies)
      overwrite(*buffer, array);
    return scalars;
  }

  void bind(ValueRange values, Index scalars) const {
    for (auto [value, buffer] : llvm::zip_equal(values, buffers))
      lowering.define(value, buffer ? *buffer : Array::of(scalars.consume_front()));
  }

private:
  Lowering &lowering;
  SmallVector<std::optional<Array>, 0> buffers;
};

} // namespace

void IfOp::lower(Lowering &lowering) {
  walk([&](Operation *inner) {
    if (llvm::isa<UpdateOp, ScatterOp>(inner))
      lowering.detachReaders(inner->getOperand(0), *this);
    else if (auto loop = llvm::dyn_cast<LoopOp>(inner))
      for (Value init : loop.getInits())
        lowering.detachReaders(init, *this);
  });
  Slots slots(lowering);
  for (Value result : getResults())
    rankOf(result) ? slots.addBuffer(lowering.allocate(result)) : slots.addScalar();
  slots.bind(getResults(), lowering.emitter().branch(
                               lowering.scalar(getCondition()),
                               [&] { return slots.fill(lowering.lowerRegion(getOnTrue())); },
                               [&] { return slots.fill(lowering.lowerRegion(getOnFalse())); }));
}

void LoopOp::lower(Lowering &lowering) {
  kernel::Emitter &e = lowering.emitter();
  Slots slots(lowering);
  Scalars inits;
  for (auto [init, result] : llvm::zip(getInits(), getResults())) {
    if (rankOf(init)) {
      // Checks may have renamed the sizes since the start value was made. Buffers merge only if theirs read
      // alike.
      lowering.detachReaders(init, *this);
      Array start = lowering.array(init);
      start.shape = lowering.shape(result);
      slots.addBuffer(copied(start));
    } else {
      slots.addScalar();
      inits.push_back(lowering.scalar(init));
    }
  }
  size_t carried = getInits().size();
  auto stacks = llvm::map_to_vector<0>(getResults().drop_front(carried),
                                       [&](Value stack) { return lowering.allocate(stack); });

  Scalar goesOn;
  auto step = [&](Scalar iteration, Index scalars) {
    lowering.define(getRegion().getArgument(0), Array::of(iteration));
    slots.bind(getRegion().getArguments().drop_front(), scalars);
    ValueRange yielded = lowering.lowerRegion(getRegion());
    if (getCondition()) {
      goesOn = lowering.scalar(yielded.front());
      yielded = yielded.drop_front();
    }
    for (auto [stack, value] : llvm::zip_equal(stacks, yielded.drop_front(carried)))
      write(member(stack, iteration), lowering.array(value));
    return slots.fill(yielded.take_front(carried));
  };

  Scalars last;
  if (getCondition()) {
    auto withControl = [&](Scalar condition, Scalar iteration, Index scalars) {
      Scalars all = {getCount() ? condition & (iteration < lowering.scalar(getCount())) : condition,
                     iteration};
      all.append(scalars.begin(), scalars.end());
      return all;
    };
    last = e.repeat(withControl(lowering.scalar(getCondition()), e.integer(0), inits), [&](Index all) {
      Scalars next = step(all[1], all.drop_front(2));
      return withControl(goesOn, all[1] + 1, next);
    });
    last.erase(last.begin(), last.begin() + 2);
  } else {
    last = e.carry(e.integer(0), lowering.scalar(getCount()), inits, step);
  }
  slots.bind(getResults().take_front(carried), last);
  for (auto [result, stack] : llvm::zip_equal(getResults().drop_front(carried), stacks))
    lowering.define(result, stack);
}

void MapOp::lower(Lowering &lowering) {
  kernel::Emitter &e = lowering.emitter();
  size_t rank = getBatchRanks().empty() ? 0 : *llvm::max_element(getBatchRanks());
  Shape batch;
  SmallVector<Array, 0> inputs;
  for (auto [input, batchRank] : llvm::zip_equal(getInputs(), getBatchRanks())) {
    bool spans = static_cast<size_t>(batchRank) == rank;
    inputs.push_back(spans ? lowering.array(input) : lowering.invariant(input));
    if (spans)
      batch.assign(inputs.back().shape.begin(), inputs.back().shape.begin() + batchRank);
  }
  auto results =
      llvm::map_to_vector<0>(getResults(), [&](Value result) { return lowering.allocate(result); });

  auto body = [&](Index index) {
    for (auto [argument, input, batchRank] :
         llvm::zip_equal(getRegion().getArguments(), inputs, getBatchRanks()))
      lowering.define(argument, member(input, index.take_back(batchRank)));
    for (auto [result, value] : llvm::zip_equal(results, lowering.lowerRegion(getRegion())))
      write(member(result, index), lowering.array(value));
  };
  bool prints = walk([](PrintOp) { return mlir::WalkResult::interrupt(); }).wasInterrupted();
  prints ? e.loops(e.sizes(batch), body) : e.parallel(e.sizes(batch), body);
  for (auto [value, result] : llvm::zip_equal(getResults(), results))
    lowering.define(value, result);
}

} // namespace cofactor::cof
