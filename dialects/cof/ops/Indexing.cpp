// The rules of the ops of Indexing.td. `cof.slice_range` and `cof.index` turn Python's slices and indices,
// which may be negative or out of range, into plain positions. `cof.gather` reads at tensors of such
// positions, and `cof.scatter` writes or adds there.
#include "dialects/cof/Lowering.h"
#include "dialects/cof/formula/Derivatives.h"
#include "dialects/cof/ops/Axes.h"
#include "dialects/cof/ops/IntegerBounds.h"
#include "dialects/kernel/Accumulator.h"
#include "dialects/kernel/MatrixKernel.h"

namespace cofactor::cof {

/// 1 if `x` is positive, else 0.
static Size isPositive(const Size &x) { return min(max(x, 0), 1); }

/// An index counted from the start of an axis of `size`.
static Size fromStart(const Size &index, const Size &size, ShapeAnalysis &shapes) {
  return shapes.facts().simplify(index + size * shapes.facts().simplify(isPositive(-index)));
}

/// A slice's bound, counted from the start and clamped to [low, size + low].
static Size clampBound(const Size &bound, const Size &size, int64_t low, ShapeAnalysis &shapes) {
  Size high = size + low;
  if (shapes.provablyLessEqual(0, bound))
    return min(bound, high);
  if (shapes.provablyLessEqual(bound, -1))
    return max(bound + size, low);
  // In `x[:n - 1]` the bound is negative only where counting from the end changes nothing.
  if (shapes.implies(Condition::lessEqual(bound, -1),
                     Condition::equal(max(bound + size, low), max(bound, low))))
    return min(max(bound, low), high);
  return min(max(fromStart(bound, size, shapes), low), high);
}

/// A bound or a step that selects the same as `operand`, and is small enough to be added to and negated.
static Size clampedSliceOperand(Value operand, ShapeAnalysis &shapes) {
  constexpr int64_t far = int64_t{1} << 60;
  Size size = shapes.exactSizeOf(operand);
  if (!size.constant() && !shapes.mayWrap(size))
    return size;
  bool nonNegative = shapes.provablyLessEqual(0, size);
  return shapes.named(min(max(shapes.named(size), nonNegative ? 0 : -far), far), nonNegative);
}

/// The first position and the length that `op` selects of an axis of `size`.
static std::array<Size, 2> selectedRange(SliceRangeOp op, const Size &size, const Size &step,
                                         llvm::function_ref<Size(Value)> boundOf, ShapeAnalysis &shapes) {
  auto select = [&](bool forward) {
    int64_t low = forward ? 0 : -1;
    auto bound = [&](Value written, bool atLowEnd) {
      return shapes.facts().simplify(written    ? clampBound(boundOf(written), size, low, shapes)
                                     : atLowEnd ? Size(low)
                                                : size + low);
    };
    Size first = bound(op.getStart(), forward), stop = bound(op.getStop(), !forward);
    Size stride = forward ? step : -step;
    auto steps = [&](const Size &distance) {
      return shapes.facts().simplify(max(floorDiv((forward ? distance : -distance) - 1, stride) + 1, 0));
    };
    Size length = steps(stop - first);
    // `x[i:i + 1]` has at most one element wherever i lies. Bounds in the wrong order may still select many,
    // as `x[0:-1]` does.
    if (op.getStart() && op.getStop() && !length.constant()) {
      Size distance = shapes.sizeOf(op.getStop()) - shapes.sizeOf(op.getStart());
      if (distance.constant() && (forward ? *distance.constant() >= 0 : *distance.constant() <= 0) &&
          !shapes.provablyLessEqual(length, steps(distance)))
        length = min(length, steps(distance));
    }
    return std::pair(first, length);
  };

  Size forward = shapes.facts().simplify(isPositive(step));
  if (std::optional<int64_t> known = forward.constant()) {
    auto [first, length] = select(*known != 0);
    return {first, length};
  }
  auto [up, down] = std::pair(select(true), select(false));
  return {forward * up.first + (1 - forward) * down.first,
          max(forward * up.second + (1 - forward) * down.second, 0)};
}

void SliceRangeOp::inferShapes(ShapeAnalysis &shapes) {
  shapes.require(Condition::notEqual(shapes.exactSizeOf(getStep()), 0),
                 [] { return Message() << "the step of a slice cannot be 0"; });
  Size size = shapes.exactSizeOf(getSize()), step = clampedSliceOperand(getStep(), shapes);
  auto boundOf = [&](Value bound) { return clampedSliceOperand(bound, shapes); };
  std::array<Size, 2> range = selectedRange(*this, size, step, boundOf, shapes);
  // The expressions for slices of slices soon exceed the prover's limit on size. Then we try again with a
  // plain symbol in the place of each operand.
  if (!range[0].isValid() || !range[1].isValid())
    range = selectedRange(
        *this, shapes.named(size, true), shapes.named(step),
        [&](Value bound) { return shapes.named(boundOf(bound)); }, shapes);
  shapes.settle(*this, range);
  shapes.setLength(getLength(), range[1]);
}

void IndexOp::inferShapes(ShapeAnalysis &shapes) {
  if (rankOf(getIndex()) > 0)
    return shapes.setShape(*this, shapes.shapeOf(getIndex()));
  Size index = shapes.exactSizeOf(getIndex()), size = shapes.exactSizeOf(getSize());
  // The prover cannot add to a constant near the ends of the i64 range. No axis is that long, so clamping
  // such an index changes no answer.
  constexpr int64_t far = int64_t{1} << 62;
  Size compared = index.constant() ? std::clamp(index.offset(), -far - 1, far) : index;
  shapes.require(
      Condition::all({Condition::lessEqual(-size, compared), Condition::lessEqual(compared + 1, size)}), [&] {
        return Message() << "index " << index << " is out of range for axis " << std::to_string(getAxis())
                         << ", of size " << size;
      });
  Size position = fromStart(compared, size, shapes);
  shapes.settle(
      *this,
      {position.isValid() ? position : fromStart(shapes.named(index), shapes.named(size, true), shapes)});
}

/// The shape of the elements that a gather reads and a scatter writes.
template <typename Op>
static Shape selectedShape(Op op, ShapeAnalysis &shapes) {
  Shape input = shapes.shapeOf(op.getInput());
  auto indices = llvm::map_to_vector(op.getIndices(), [&](Value index) { return shapes.shapeOf(index); });
  Shape shape = shapes.commonShape(indices);
  for (mlir::OpOperand &index : op.getIndicesMutable())
    shapes.broadcastOperand(index, shape, [&] {
      Message text;
      for (auto [i, each] : llvm::enumerate(indices))
        text << (i ? " and " : "cannot broadcast the indices ") << ShapeAnalysis::describe(DType::I64, each);
      return text;
    });
  shape.append(without(input, op.getAxes()));
  return shape;
}

void GatherOp::inferShapes(ShapeAnalysis &shapes) { shapes.setShape(*this, selectedShape(*this, shapes)); }

void ScatterOp::inferShapes(ShapeAnalysis &shapes) {
  Shape selected = selectedShape(*this, shapes);
  shapes.broadcastOperand(getValueMutable(), selected, [&] {
    return Message() << "cannot write " << shapes.describe(getValue()) << " into indexed elements that form "
                     << ShapeAnalysis::describe(dtypeOf(getInput()), selected);
  });
  shapes.setShape(*this, shapes.shapeOf(getInput()));
}

void IndexOp::lower(Lowering &lowering) {
  kernel::Emitter &e = lowering.emitter();
  IntegerBounds bounds = boundsOf(getIndex());
  std::optional<int64_t> known = lowering.size(getSize()).constant();
  if (known && bounds.least >= 0 && bounds.most < *known) {
    // A gather and the scatter of its cotangent must use the same positions.
    bool mayDisagree = !getResult().hasOneUse() && lowering.array(getIndex()).mayRoundDifferently;
    return lowering.define(*this, mayDisagree ? lowering.stored(getIndex()) : lowering.array(getIndex()));
  }
  Array index = lowering.exactlyRepeatable(getIndex());
  Scalar size = lowering.scalar(getSize());
  Array positions = bounds.least >= 0 ? index : mapped(DType::I64, index.shape, index, 1, [size](Index i) {
    return select(i[0] < 0, i[0] + size, i[0]);
  });
  auto isOutside = [size](Index i) { return (i[0] + size).as(DType::U64) >= (size + size).as(DType::U64); };
  Array outside = mapped(DType::Bool, index.shape, index, 1, isOutside);
  // One quick pass finds whether there is a fault, and only then a slow one finds the first.
  e.when(reduced(outside, kernel::Combiner::Max, allAxes(index.rank())).scalar(), [&] {
    std::string message = "index {0} is out of range for axis " + std::to_string(getAxis()) + ", of size {1}";
    e.loops(e.sizes(index.shape), [&](Index i) { e.check(~outside.at(i), message, {index.at(i), size}); });
  });
  lowering.define(*this, positions);
}

/// The position in the indexed tensor of element `index` of the selection.
static Scalars positionOf(Index index, ArrayRef<Array> indices, ArrayRef<int64_t> axes) {
  size_t leading = indices.front().rank();
  Scalars position(index.drop_front(leading));
  for (auto [axis, positions] : llvm::zip_equal(axes, indices))
    position.insert(position.begin() + axis, positions.at(index.take_front(leading)));
  return position;
}

void GatherOp::lower(Lowering &lowering) {
  const Shape &shape = lowering.shape(*this);
  Array input = lowering.repeatable(getInput());
  auto indices = llvm::map_to_vector<0>(getIndices(), [&](Value index) { return lowering.array(index); });
  Array result(lowering.emitter(), input.dtype, shape, [input, indices, axes = getAxes()](Index index) {
    return input.at(positionOf(index, indices, axes));
  });

  size_t leading = indices.front().rank();
  SmallVector<kernel::AxisMask> ofIndices(shape.size(), 0), ofInput(leading, 0);
  kernel::AxisMask leadingAxes = 0;
  for (size_t axis = 0; axis < leading; ++axis)
    leadingAxes |= ofIndices[axis] = kernel::axisBit(axis);
  for (int64_t axis : without(allAxes(input.rank()), getAxes()))
    ofInput.push_back(kernel::axisBit(axis));
  result.dependOnNothing();
  result.absorb(input, ofInput, ~leadingAxes, ~leadingAxes);
  for (const Array &index : indices)
    result.absorb(index, ofIndices, leadingAxes, leadingAxes);
  result.cost += 2;
  lowering.define(*this, result);
}

namespace {

/// The writes of one scatter. A target has a layout, and the shape of the scatter's result.
struct Writes {
  kernel::Emitter &e;
  ArrayRef<Array> indices;
  ArrayRef<int64_t> axes;
  const Array &value;

  const Shape &shape() const { return indices.front().shape; }
  /// The sizes of the axes that are indexed.
  Shape placesIn(const Array &target) const {
    return llvm::map_to_vector<4>(axes, [&](int64_t axis) { return target.shape[axis]; });
  }
  Scalars placeOf(Index write) const {
    return llvm::map_to_vector<4>(indices, [&](const Array &index) { return index.at(write); });
  }
  /// The position of an index in row-major order.
  Scalar flattened(Index index, const Shape &sizes) const {
    Scalar position = e.integer(0);
    for (auto [i, size] : llvm::zip_equal(index, sizes))
      position = position * e.size(size) + i;
    return position;
  }
  Scalar offsetIn(const Array &target, Index i) const {
    return target.layout->offsetOf(positionOf(i, indices, axes));
  }
  Scalar load(const Array &target, Index i) const {
    return e.load(target.layout->buffer, offsetIn(target, i));
  }
  void store(const Array &target, Index i, Scalar element) const {
    e.store(target.layout->buffer, offsetIn(target, i), element.as(target.dtype));
  }
  bool areAtOnce() const {
    constexpr int64_t fewWrites = 8;
    return e.target().needsParallelLoops &&
           elementCount(shape()).constant().value_or(fewWrites + 1) > fewWrites;
  }

  /// Gives `body` the index of each element that is written. Indices may repeat, so they go in order.
  void inOrder(const Array &target, llvm::function_ref<void(Index)> body) const {
    e.loops(e.sizes(shape()), [&](Index leading) {
      // The positions are emitted here, and so are not computed again for each element of a row.
      placeOf(leading);
      e.parallel(e.sizes(without(target.shape, axes)), [&](Index rest) {
        Scalars index(leading);
        index.append(rest.begin(), rest.end());
        body(index);
      });
    });
  }

  void atOnce(const Array &target, llvm::function_ref<void(Index)> body) const {
    Shape all = shape();
    all.append(without(target.shape, axes));
    e.parallel(e.sizes(all), body);
  }

  /// If the writes run in parallel, a first pass finds the last write to each element, since that one must
  /// win.
  void replaceIn(const Array &target) const {
    if (!areAtOnce())
      return inOrder(target, [&](Index i) { store(target, i, value.at(i)); });
    Shape places = placesIn(target);
    Array last = Array::in(e, e.allocate(DType::I64, places), places);
    auto numberOf = [&](Index write) { return flattened(write, shape()); };
    write(last, Array::of(e.integer(0)));
    e.parallel(e.sizes(shape()), [&](Index i) {
      e.combineAtomically(kernel::Combiner::Max, last.layout->buffer, last.layout->offsetOf(placeOf(i)),
                          numberOf(i));
    });
    atOnce(target, [&](Index i) {
      Index write = i.take_front(shape().size());
      e.when(equal(last.at(placeOf(write)), numberOf(write)), [&] { store(target, i, value.at(i)); });
    });
  }

  void addInDTypeOf(const Array &target) const {
    auto term = [&](Index i) { return value.at(i).as(target.dtype); };
    if (areAtOnce())
      return atOnce(target, [&](Index i) {
        e.combineAtomically(kernel::Combiner::Sum, target.layout->buffer, offsetIn(target, i), term(i));
      });
    inOrder(target,
            [&](Index i) { store(target, i, e.combined(kernel::Combiner::Sum, load(target, i), term(i))); });
  }

  /// All the terms may go to one place, so many f32 terms are added in an f64 copy of the target. So are
  /// those that a GPU adds at once, since its atomic f32 sum flushes subnormal numbers.
  void addTo(const Array &target) const {
    if (target.dtype != DType::F32 ||
        (!areAtOnce() && kernel::accumulatorFor(target.dtype, elementCount(shape())) == target.dtype))
      return addInDTypeOf(target);
    if (areAtOnce())
      return addInWideCopyOf(target);
    // Where the writes are sparse, counting them costs far less than widening them.
    Scalars isCrowded = e.branch(
        areDenseIn(target), [&] { return Scalars{e.integer(1, DType::Bool)}; },
        [&] { return Scalars{mostToOnePlaceIn(target) > kernel::longestSingleSum}; });
    kernel::either(isCrowded[0], [&] { addInWideCopyOf(target); }, [&] { addInDTypeOf(target); });
  }

  /// Whether a pass over all of the target costs little beside the writes.
  Scalar areDenseIn(const Array &target) const {
    return e.size(elementCount(shape())) >= 4 * e.size(elementCount(placesIn(target)));
  }

  /// An upper bound on the number of writes that go to any one place. Places share counters by a
  /// multiplicative hash, with about eight writes to each counter.
  Scalar mostToOnePlaceIn(const Array &target) const {
    Scalar zero = e.integer(0), bits = e.integer(32), count = e.size(elementCount(shape()));
    Scalar counters = minimum(kernel::partsIn(count, e.integer(8)), 0x1p31);
    kernel::Buffer counts = e.allocateElements(DType::I64, counters);
    e.parallel(counters, [&](Index i) { e.store(counts, i[0], zero); });
    e.loops(e.sizes(shape()), [&](Index write) {
      Scalar place = flattened(placeOf(write), placesIn(target));
      // The factor is 2^32 over the golden ratio.
      Scalar counter = shiftRight(((place * 0x9E3779B9) & 0xFFFFFFFF) * counters, bits);
      e.store(counts, counter, e.load(counts, counter) + 1);
    });
    return e.reduce(kernel::Combiner::Max, DType::I64, counters,
                    [&](Index i) { return e.load(counts, i[0]); });
  }

  void addInWideCopyOf(const Array &target) const {
    Array totals = Array::in(e, e.allocate(DType::F64, target.shape), target.shape);
    auto copy = [&](const Array &to, const Array &from) {
      auto whole = [&] {
        write(to, mapped(to.dtype, to.shape, from, 1, [&](Index x) { return x[0].as(to.dtype); }));
      };
      if (areAtOnce())
        return whole();
      // A few writes to a large target must not cost a pass over all of it.
      kernel::either(areDenseIn(target), whole,
                     [&] { inOrder(to, [&](Index i) { store(to, i, load(from, i)); }); });
    };
    copy(totals, target);
    addInDTypeOf(totals);
    copy(target, totals);
  }
};

} // namespace

void ScatterOp::lower(Lowering &lowering) {
  std::optional<Layout> before = lowering.array(getInput()).layout;
  auto apart = [&](Value operand) {
    Array array = lowering.array(operand);
    return before && array.readsFrom(before->buffer.value) ? copied(array) : array;
  };
  Array value = apart(getValue());
  auto indices = llvm::map_to_vector<0>(getIndices(), apart);
  Array result = lowering.writable(getInput(), *this);
  Writes writes{lowering.emitter(), indices, getAxes(), value};
  if (getAccumulate())
    writes.addTo(result);
  else
    writes.replaceIn(result);
  lowering.define(*this, result);
}

/// The `shift` of the positions `p + size if p < 0 else p`, with `p = arange(size) - shift`, which `roll`
/// gathers.
static Formula shiftOfRotation(Formula positions, const Size &size) {
  Rewriter &rewriter = *positions.rewriter;
  auto is = [&](Value scalar, const Size &wanted) {
    return rankOf(scalar) == 0 && rewriter.same(rewriter.shapes().sizeOf(scalar), wanted);
  };
  auto choice = positions.value.getDefiningOp<SelectOp>();
  auto moved = choice ? choice.getOnFalse().getDefiningOp<SubOp>() : nullptr;
  if (!moved || !moved.getLhs().getDefiningOp<IotaOp>() || rankOf(moved.getRhs()) > 0 ||
      !rewriter.same(positions.dim(0), size))
    return {};
  auto test = choice.getCondition().getDefiningOp<LtOp>();
  auto wrapped = choice.getOnTrue().getDefiningOp<AddOp>();
  bool wraps = test && wrapped && test.getLhs() == moved && is(test.getRhs(), 0) &&
               wrapped.getLhs() == moved && is(wrapped.getRhs(), size);
  return wraps ? positions.with(moved.getRhs()) : Formula();
}

bool GatherOp::pullBack(Derivatives &cotangents) {
  // The transpose of a rotation rotates back, which fuses where a scatter would not.
  Size size = cotangents.primal(getInput()).dim(getAxes()[0]);
  if (Formula shift =
          getAxes().size() == 1 ? shiftOfRotation(cotangents.primal(getIndices()[0]), size) : Formula()) {
    Formula length = cotangents.rewriter.size(size),
            moved = iota(cotangents.rewriter, size) - (length - shift);
    Value back = cotangents.rewriter.graph().gather(cotangents.of(*this).value,
                                                    select(moved < 0, moved + length, moved).value, 0);
    cotangents.add(getInput(), moveAxis(shift.with(back), 0, getAxes()[0]));
    return true;
  }
  Formula whole = cotangents.orZeros(getInput());
  cotangents.set(getInput(), whole.with(cotangents.rewriter.graph().scatter(
                                 whole.value, getIndices(), getAxes(), cotangents.of(*this).value, true)));
  return true;
}

/// For each of the writes, whether no later one goes to the same place.
static Formula isLastWrite(ScatterOp op, Rewriter &rewriter) {
  GraphBuilder &graph = rewriter.graph();
  Shape writes = rewriter.of(op.getIndices().front()).shape(), places;
  for (int64_t axis : op.getAxes())
    places.push_back(rewriter.of(op.getInput()).dim(axis));
  Formula order = reshape(iota(rewriter, elementCount(writes)), writes);
  SmallVector<int64_t> axes = allAxes(places.size());
  Value last =
      graph.scatter(broadcast(order.like(0), places).value, op.getIndices(), axes, order.value, false);
  return equal(order.with(graph.gather(last, op.getIndices(), axes)), order);
}

bool ScatterOp::pullBack(Derivatives &cotangents) {
  GraphBuilder &graph = cotangents.rewriter.graph();
  Formula whole = cotangents.of(*this), part = whole.with(graph.gather(whole.value, getIndices(), getAxes()));
  if (!getAccumulate()) {
    whole.value =
        graph.scatter(whole.value, getIndices(), getAxes(), cotangents.zeros(getInput(), part).value, false);
    Formula isLast = isLastWrite(*this, cotangents.rewriter);
    part = select(insertAxes(isLast, llvm::to_vector(llvm::seq(isLast.rank(), part.rank()))), part,
                  cotangents.zero(getValue(), part));
  }
  cotangents.add(getValue(), part);
  cotangents.add(getInput(), whole);
  return true;
}

} // namespace cofactor::cof
