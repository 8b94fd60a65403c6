// The rules of the ops of Views.td, which only move entries: broadcasts, reshapes, transposes, slices,
// updates and concatenations. They are linear, so forward mode applies the same op to the tangents.
#include "dialects/cof/Lowering.h"
#include "dialects/cof/formula/Link.h"
#include "dialects/cof/ops/Axes.h"

namespace cofactor::cof {

static Shape sizesOf(ValueRange values, ShapeAnalysis &shapes) {
  return llvm::map_to_vector<4>(values, [&](Value value) { return shapes.lengthOf(value); });
}

void BroadcastOp::inferShapes(ShapeAnalysis &shapes) {
  Shape target = sizesOf(getSizes(), shapes);
  auto context = [&] {
    return Message() << "cannot broadcast " << shapes.describe(getInput()) << " to "
                     << ShapeAnalysis::describe(dtypeOf(getInput()), target);
  };
  if (rankOf(getInput()) > static_cast<int64_t>(target.size()))
    return shapes.fail(context() << ", which has fewer dimensions");
  for (const Size &size : target)
    shapes.requireSize(size);
  shapes.broadcastOperand(getInputMutable(), target, context);
  if (target.empty())
    return shapes.forward(getInput(), *this);
  shapes.setShape(*this, target);
}

/// Whether each size of `target` is the product of a run of `source`. That shows that they have as many
/// elements where these are too many to count, as in a Kronecker product that will never be built.
static bool mergesAxes(ArrayRef<Size> source, ArrayRef<Size> target) {
  for (const Size &size : target)
    for (Size run = 1; run != size; source = source.drop_front()) {
      if (source.empty())
        return false;
      run = run * source.front();
    }
  return elementCount(source) == Size(1);
}

/// The product of sizes that are not negative, with a check wherever it could wrap around.
static Size checkedCount(ArrayRef<Size> sizes, ShapeAnalysis &shapes, LazyMessage message) {
  if (llvm::is_contained(sizes, Size(0)))
    return 0;
  Size count = 1;
  for (const Size &size : sizes) {
    Size product = count * size;
    if (!product.isValid())
      product = shapes.named(count, true) * shapes.named(size, true);
    if (count != Size(1) && size != Size(1) && shapes.mayWrap(product))
      shapes.require(Condition::any({Condition::equal(size, 0),
                                     Condition::equal(floorDiv(shapes.named(product), size), count)}),
                     message);
    count = product;
  }
  return count;
}

void ReshapeOp::inferShapes(ShapeAnalysis &shapes) {
  const Shape written = sizesOf(getSizes(), shapes);
  const Shape source = shapes.shapeOf(getInput());
  Size total = elementCount(source);
  if (!total.isValid())
    total =
        elementCount(llvm::map_to_vector(source, [&](const Size &size) { return shapes.named(size, true); }));
  auto cannot = [&] {
    Message text;
    text << "cannot reshape " << shapes.describe(getInput()) << ", which has " << total << " elements, to (";
    for (auto [axis, size] : llvm::enumerate(written))
      text << (axis ? ", " : "") << size;
    return text << (written.size() == 1 ? ",)" : ")");
  };

  Shape target = written;
  if (!shapes.isFixed()) {
    if (llvm::count(written, Size(-1)) > 1)
      return shapes.fail(cannot() << ": only one size can be -1");
    Size *open = llvm::find(target, Size(-1));
    if (open != target.end())
      *open = 1;
    for (const Size &size : target)
      if (!llvm::is_contained(source, size))
        shapes.requireSize(size);
    if (open != target.end()) {
      Size rest = checkedCount(target, shapes, cannot);
      std::optional<Size> quotient = exactQuotient(total, rest);
      if (!quotient) {
        auto divides = Condition::equal(mod(total, rest), 0);
        auto isDefined = Condition::any({Condition::lessEqual(1, rest), Condition::equal(total, 0)});
        shapes.require(Condition::all({divides, isDefined}), cannot);
      }
      *open = shapes.facts().simplify(quotient.value_or(floorDiv(total, rest)));
      shapes.settle(getSizesMutable()[open - target.begin()], *open);
    } else if (total != elementCount(target) && !mergesAxes(source, target)) {
      shapes.requireEqual(total, checkedCount(target, shapes, cannot), cannot);
    }
  }
  if (target.empty() && rankOf(getInput()) == 0)
    return shapes.forward(getInput(), *this);
  shapes.setShape(*this, target);
}

void TransposeOp::inferShapes(ShapeAnalysis &shapes) {
  Shape input = shapes.shapeOf(getInput());
  shapes.setShape(*this, llvm::map_to_vector<4>(getPermutation(), [&](int64_t axis) { return input[axis]; }));
}

template <typename Op>
static Shape windowShape(Op op, ShapeAnalysis &shapes) {
  Shape shape = shapes.shapeOf(op.getInput());
  for (auto [axis, length] : llvm::zip_equal(op.getRanged(), op.getLengths()))
    shape[axis] = shapes.sizeOf(length);
  return without(shape, op.getDropped());
}

void SliceOp::inferShapes(ShapeAnalysis &shapes) { shapes.setShape(*this, windowShape(*this, shapes)); }

void UpdateOp::inferShapes(ShapeAnalysis &shapes) {
  Shape window = windowShape(*this, shapes);
  shapes.broadcastOperand(getValueMutable(), window, [&] {
    return Message() << "cannot write " << shapes.describe(getValue()) << " into a part of "
                     << shapes.describe(getInput()) << " that is "
                     << ShapeAnalysis::describe(dtypeOf(getInput()), window);
  });
  shapes.setShape(*this, shapes.shapeOf(getInput()));
}

/// The lengths of strided slices add up to that of the whole, as in `(n + 1) // 2 + n // 2`.
static Size rejoined(const Size &sum, ShapeAnalysis &shapes) {
  for (const SizeTerm &term : sum.terms())
    if (const SizeAtom &atom = term.factors.front(); atom.kind == SizeAtom::Kind::FloorDiv) {
      Size whole = atom.operands[0] - atom.operands[0].offset();
      return shapes.provablyEqual(sum, whole) ? whole : sum;
    }
  return sum;
}

void ConcatOp::inferShapes(ShapeAnalysis &shapes) {
  Value first = getInputs().front();
  Shape shape = shapes.shapeOf(first);
  for (Value input : getInputs().drop_front()) {
    Shape part = shapes.shapeOf(input);
    auto cannot = [&] {
      return Message() << "cannot join " << shapes.describe(first) << " and " << shapes.describe(input);
    };
    if (part.size() != shape.size())
      return shapes.fail(cannot() << ": their numbers of dimensions differ");
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (axis == getAxis()) {
        Size sum = shape[axis] + part[axis];
        shape[axis] = sum.isValid() ? sum : shapes.named(shape[axis], true) + shapes.named(part[axis], true);
      } else {
        shapes.requireEqual(shape[axis], part[axis], [&] {
          return cannot() << " along axis " << std::to_string(getAxis()) << ": sizes " << shape[axis]
                          << " and " << part[axis] << " differ";
        });
      }
    }
  }
  shape[getAxis()] = rejoined(shape[getAxis()], shapes);
  shapes.setShape(*this, shape);
}

/// Counts are compared as floats, which cannot wrap around.
static constexpr double mostElements = 0x1p62;

/// A broadcast is never stored, so no allocation fails for it, and its number of elements could wrap around.
static void checkElementCount(DType dtype, const Shape &shape, kernel::Emitter &e) {
  if (shape.size() - llvm::count(shape, Size(1)) < 2 || e.isInParallel())
    return;
  Scalar count = e.number(1, DType::F64);
  for (const Size &size : shape)
    count = count * e.size(size).as(DType::F64);
  Message message = Message() << "out of memory: " << ShapeAnalysis::describe(dtype, shape)
                              << " is too large";
  e.check(~(count >= mostElements), message.format(), e.sizes(message.sizes()));
}

/// Whether a broadcast to `shape` repeats many short rows so often that copying them by columns costs little.
static bool repeatsShortRows(const Array &input, const Shape &shape) {
  constexpr int64_t fewestRepeats = 16;
  return kernel::hasManyShortRows(input.shape) &&
         (!input.layout || input.layout->strides.back() == Size(1)) &&
         elementCount(shape).constant().value_or(0) / fewestRepeats >= elementCount(input.shape).constant();
}

void BroadcastOp::lower(Lowering &lowering) {
  const Shape &shape = lowering.shape(*this);
  checkElementCount(dtypeOf(getResult()), shape, lowering.emitter());
  size_t added = shape.size() - rankOf(getInput());
  bool repeats =
      llvm::any_of(ArrayRef(shape).take_front(added), [](const Size &size) { return size != Size(1); });
  SmallVector<AxisRead> reads;
  for (size_t axis = added; axis < shape.size(); ++axis) {
    bool stretches =
        llvm::is_contained(getStretched().value_or(ArrayRef<int64_t>()), static_cast<int64_t>(axis - added));
    reads.push_back(stretches ? AxisRead::fixed({}) : AxisRead::along(axis));
    repeats |= stretches;
  }
  Array input = lowering.array(getInput());
  if (lowering.target().vectorBytes > 0 && repeatsShortRows(input, shape))
    input = lowering.copiedBeforeLoops(getInput(), [&] { return copiedByColumns(input); });
  else if (repeats)
    input = lowering.repeatable(getInput());
  lowering.define(*this, viewed(input, shape, reads));
}

void ReshapeOp::lower(Lowering &lowering) {
  Array input = lowering.array(getInput());
  input.shape = lowering.inputShape(*this);
  lowering.define(*this, reshaped(input, lowering.shape(*this)));
}

void TransposeOp::lower(Lowering &lowering) {
  lowering.define(*this, transposed(lowering.array(getInput()), getPermutation()));
}

template <typename Op>
static Array windowOf(const Array &source, Op op, Lowering &lowering) {
  Shape shape;
  SmallVector<AxisRead> reads;
  size_t ranged = 0, dropped = 0;
  for (int64_t axis = 0; axis < static_cast<int64_t>(source.rank()); ++axis) {
    if (llvm::is_contained(op.getDropped(), axis)) {
      reads.push_back(AxisRead::fixed(lowering.scalar(op.getPositions()[dropped++])));
      continue;
    }
    reads.push_back(AxisRead::along(shape.size()));
    shape.push_back(source.shape[axis]);
    if (!llvm::is_contained(op.getRanged(), axis))
      continue;
    AxisRead &read = reads.back();
    read.first = lowering.scalar(op.getFirsts()[ranged]);
    read.step = lowering.size(op.getSteps()[ranged]);
    shape.back() = lowering.size(op.getLengths()[ranged++]);
    read.full = read.first.constant() == 0 && read.step == Size(1) && shape.back() == source.shape[axis];
  }
  return viewed(source, shape, reads);
}

void SliceOp::lower(Lowering &lowering) {
  lowering.define(*this, windowOf(lowering.array(getInput()), *this, lowering));
}

/// Whether an update of known sizes leaves only a thin border of a large tensor, as the step of a stencil and
/// the derivative of its slices do.
static bool leavesThinBorder(UpdateOp op, Lowering &lowering) {
  constexpr int64_t fewestElements = 512;
  std::optional<int64_t> all = elementCount(lowering.shape(op)).constant(),
                         written = elementCount(lowering.shape(op.getValue())).constant();
  return all >= fewestElements && written >= *all - *all / 8 && op.getDropped().empty() &&
         llvm::all_of(op.getSteps(), [&](Value step) { return lowering.size(step) == Size(1); }) &&
         llvm::all_of(op.getFirsts(), [&](Value first) { return lowering.size(first).constant(); });
}

/// The updated tensor, element by element. Loops over all of a tensor can be merged, which those over
/// different windows cannot, and `--cof-split-ranges` then takes the tests out of them.
static Array patched(UpdateOp op, Lowering &lowering) {
  kernel::Emitter &e = lowering.emitter();
  Array input = lowering.array(op.getInput()), value = lowering.array(op.getValue());
  return copied(Array(e, input.dtype, lowering.shape(op), [&](Index index) {
    Scalars inner(index);
    Scalar isInside = e.integer(1, DType::Bool), before = input.at(index);
    for (auto [axis, first] : llvm::zip_equal(op.getRanged(), op.getFirsts())) {
      inner[axis] = index[axis] - e.size(lowering.size(first));
      isInside = isInside & (inner[axis] >= 0) & (inner[axis] < e.size(value.shape[axis]));
    }
    return e.branch(isInside, [&] { return Scalars{value.at(inner)}; }, [&] { return Scalars{before}; })[0];
  }));
}

void UpdateOp::lower(Lowering &lowering) {
  if (lowering.target().vectorBytes > 0 && !lowering.emitter().isInParallel() &&
      leavesThinBorder(*this, lowering))
    return lowering.define(*this, patched(*this, lowering));
  // The write can happen in place only if each element reads nothing of the input but the element it
  // replaces.
  Array value = lowering.array(getValue());
  if (const Array &input = lowering.array(getInput()); input.layout) {
    Layout replaced = *windowOf(input, *this, lowering).layout;
    if (llvm::any_of(value.reads, [&](const kernel::Read &read) {
          return read.buffer == replaced.buffer.value && !(read.layout && read.layout->isSameAs(replaced));
        }))
      value = copied(value);
  }
  Array result = lowering.writable(getInput(), *this);
  write(windowOf(result, *this, lowering), value);
  lowering.define(*this, result);
}

void ConcatOp::lower(Lowering &lowering) {
  kernel::Emitter &e = lowering.emitter();
  // The lengths of parts that are stored cannot add up to too much.
  Scalar length = e.number(0, DType::F64);
  for (Value input : getInputs())
    if (Array part = lowering.array(input); !part.layout || part.expands())
      length = length + e.size(part.shape[getAxis()]).as(DType::F64);
  if (!e.isInParallel())
    e.check(~(length >= mostElements), "out of memory: the joined tensor is too large", {});
  Array result = lowering.allocate(*this);
  SmallVector<AxisRead> reads;
  for (size_t axis = 0; axis < result.rank(); ++axis)
    reads.push_back(AxisRead::along(axis));
  reads[getAxis()] = {getAxis(), e.integer(0), 1, false};
  for (Value input : getInputs()) {
    Array part = lowering.array(input);
    Shape shape = result.shape;
    shape[getAxis()] = part.shape[getAxis()];
    write(viewed(result, shape, reads), part);
    reads[getAxis()].first = reads[getAxis()].first + e.size(shape[getAxis()]);
  }
  lowering.define(*this, result);
}

bool BroadcastOp::pullBack(Derivatives &cotangents) {
  Formula input = cotangents.primal(getInput());
  int64_t added = rankOf(*this) - input.rank();
  ArrayRef<int64_t> stretched = getStretched().value_or(ArrayRef<int64_t>());
  SmallVector<int64_t> axes = allAxes(added);
  for (int64_t axis : stretched)
    axes.push_back(added + axis);
  // A stretched axis may have the size 0.
  cotangents.add(getInput(),
                 broadcast(insertAxes(Link(cotangents, *this, 0).sum(cotangents.of(*this), axes), stretched),
                           input.shape()));
  return true;
}

bool ReshapeOp::pullBack(Derivatives &cotangents) {
  cotangents.add(getInput(), reshape(cotangents.of(*this), cotangents.primal(getInput()).shape()));
  return true;
}

bool TransposeOp::pullBack(Derivatives &cotangents) {
  cotangents.add(getInput(),
                 transpose(cotangents.of(*this), mlir::invertPermutationVector(getPermutation())));
  return true;
}

bool SliceOp::pullBack(Derivatives &cotangents) {
  cotangents.addTo(getInput(), Window::of(*this), cotangents.of(*this));
  return true;
}

bool UpdateOp::pullBack(Derivatives &cotangents) {
  GraphBuilder &graph = cotangents.rewriter.graph();
  Formula whole = cotangents.of(*this), part = whole.with(graph.slice(whole.value, Window::of(*this)));
  cotangents.add(getValue(), part);
  cotangents.add(getInput(), whole.with(graph.update(whole.value, Window::of(*this),
                                                     cotangents.zeros(getInput(), part).value)));
  return true;
}

bool ConcatOp::pullBack(Derivatives &cotangents) {
  auto axis = static_cast<int64_t>(getAxis());
  Size first = 0;
  for (Value input : getInputs()) {
    Size length = cotangents.primal(input).dim(axis);
    cotangents.add(input, slice(cotangents.of(*this), axis, first, length));
    first = first + length;
  }
  return true;
}

} // namespace cofactor::cof
