// The shape, lowering and derivative rules of the ops of Reductions.td, such as `sum`, `argmax` and `cumsum`.
#include "dialects/cof/Lowering.h"
#include "dialects/cof/formula/Slopes.h"
#include "dialects/cof/ops/Axes.h"
#include "dialects/kernel/MatrixKernel.h"
#include "dialects/kernel/Scan.h"
#include "dialects/kernel/Sorting.h"

namespace cofactor::cof {

static void inferWithout(Operation *op, ArrayRef<int64_t> axes, ShapeAnalysis &shapes) {
  Shape input = shapes.shapeOf(op->getOperand(0));
  shapes.setShape(op->getResult(0), without(input, axes));
}

void ReduceOp::inferShapes(ShapeAnalysis &shapes) { inferWithout(*this, getAxes(), shapes); }

void ArgReduceOp::inferShapes(ShapeAnalysis &shapes) {
  inferWithout(*this, static_cast<int64_t>(getAxis()), shapes);
}

void CumulateOp::inferShapes(ShapeAnalysis &shapes) { shapes.setShape(*this, shapes.shapeOf(getInput())); }

void ArgsortOp::inferShapes(ShapeAnalysis &shapes) { shapes.setShape(*this, shapes.shapeOf(getInput())); }

static kernel::Combiner lowered(Combiner combiner) {
  return combiner == Combiner::Sum    ? kernel::Combiner::Sum
         : combiner == Combiner::Prod ? kernel::Combiner::Prod
         : combiner == Combiner::Max  ? kernel::Combiner::Max
                                      : kernel::Combiner::Min;
}

/// The partial products of lanes or threads may overflow or underflow where the running product does not.
static Array productOfFloats(const Array &factors, ArrayRef<int64_t> axes) {
  auto product = [&](bool isInOrder) { return reduced(factors, kernel::Combiner::Prod, axes, isInOrder); };
  constexpr int64_t longestInOrder = 16;
  Size length = 1;
  for (int64_t axis : axes)
    length = length * factors.shape[axis];
  if (length.constant().value_or(longestInOrder + 1) <= longestInOrder)
    return product(true);
  kernel::Emitter &e = *factors.emitter;
  Array inParts = product(false),
        result = Array::in(e, e.allocate(factors.dtype, inParts.shape), inParts.shape);
  write(result, inParts);
  Array isInRange = mapped(DType::Bool, result.shape, result, 3, [](Index x) {
    return (abs(x[0]) > 0) & (abs(x[0]) < std::numeric_limits<double>::infinity());
  });
  e.branch(
      reduced(isInRange, kernel::Combiner::Min, allAxes(result.rank())).scalar(),
      [] { return kernel::Scalars(); }, [&] { return write(result, product(true)), kernel::Scalars(); },
      /*isGuard=*/true);
  // Return a new Array for the buffer, since the old one has cached the entries that the test read.
  return Array::in(e, result.layout->buffer, result.shape);
}

/// Whether an `argmax` is quicker with one line in each vector lane, than with vectors along each line.
static bool goesAcrossLines(ArgReduceOp op, Lowering &lowering) {
  constexpr int64_t fewestLines = 8, longestShort = 32;
  const Shape &shape = lowering.shape(op.getInput());
  bool isLast = op.getAxis() + 1 == shape.size();
  return lowering.target().vectorBytes > 0 && isFloat(dtypeOf(op.getInput())) &&
         elementCount(lowering.shape(op)).constant().value_or(fewestLines) >= fewestLines &&
         (!isLast || kernel::isKnownAtMost(shape.back(), longestShort));
}

/// One pass keeps the extreme so far and its position. It also serves `extreme`, if that is not null.
static void lowerAcrossLines(ArgReduceOp op, ReduceOp extreme, Lowering &lowering) {
  kernel::Emitter &e = lowering.emitter();
  Array input = lowering.array(op.getInput()), positions = lowering.allocate(op);
  Array extremes = extreme ? lowering.allocate(extreme) : Array();
  size_t axis = op.getAxis();
  e.parallel(e.sizes(positions.shape), [&](Index line) {
    Scalars start = {e.identity(lowered(op.getCombiner()), input.dtype), e.integer(0)};
    Scalars last = e.carry(e.integer(0), e.size(input.shape[axis]), start, [&](Scalar i, Index best) {
      Scalars index(line);
      index.insert(index.begin() + axis, i);
      Scalar x = input.at(index);
      // The first NaN wins.
      Scalar stays = (op.getCombiner() == Combiner::Max ? x <= best[0] : x >= best[0]) | isNan(best[0]);
      return Scalars{select(stays, best[0], x), select(stays, best[1], i)};
    });
    e.store(positions.layout->buffer, positions.layout->offsetOf(line), last[1]);
    if (extreme)
      e.store(extremes.layout->buffer, extremes.layout->offsetOf(line), last[0]);
  });
  lowering.define(op, positions);
  if (extreme)
    lowering.define(extreme, extremes);
}

/// The op of type `Other` later in the block that finds the same extremes as `op`, or null.
template <typename Other>
static Other laterTwinOf(Operation *op, Combiner combiner, int64_t axis) {
  for (Operation *user : op->getOperand(0).getUsers()) {
    auto twin = llvm::dyn_cast<Other>(user);
    if (!twin || twin->getBlock() != op->getBlock() || !op->isBeforeInBlock(twin) ||
        twin.getCombiner() != combiner)
      continue;
    if constexpr (std::is_same_v<Other, ReduceOp>) {
      if (twin.getAxes() == ArrayRef(axis))
        return twin;
    } else if (static_cast<int64_t>(twin.getAxis()) == axis) {
      return twin;
    }
  }
  return nullptr;
}

void ReduceOp::lower(Lowering &lowering) {
  // With sizes that are known, no check stands between the two ops that the later one could rely on.
  if (getAxes().size() == 1 && getInput().getType().hasStaticShape())
    if (auto twin = laterTwinOf<ArgReduceOp>(*this, getCombiner(), getAxes()[0]);
        twin && goesAcrossLines(twin, lowering))
      return lowerAcrossLines(twin, *this, lowering);
  if (getCombiner() == Combiner::Prod && isFloat(dtypeOf(getInput())))
    return lowering.define(*this, productOfFloats(lowering.array(getInput()), getAxes()));
  bool isSigned = getSigns() && getCombiner() == Combiner::Sum && isFloat(dtypeOf(getInput()));
  kernel::Combiner combiner = isSigned ? kernel::Combiner::SignedSum : lowered(getCombiner());
  lowering.define(*this, lowering.reduce(lowering.array(getInput()), combiner, getAxes()));
}

/// Along a line it takes two plain reductions, which both vectorize: the extreme, and then the least position
/// that holds it.
void ArgReduceOp::lower(Lowering &lowering) {
  auto axis = static_cast<int64_t>(getAxis());
  if (goesAcrossLines(*this, lowering))
    return lowerAcrossLines(
        *this,
        getInput().getType().hasStaticShape() ? laterTwinOf<ReduceOp>(*this, getCombiner(), axis) : nullptr,
        lowering);
  kernel::Emitter &e = lowering.emitter();
  Array input = lowering.exactlyRepeatable(getInput());
  Array extreme = copied(reduced(input, lowered(getCombiner()), axis));
  auto others = llvm::map_to_vector(without(allAxes(input.rank()), axis), AxisRead::along);
  Scalar size = e.size(input.shape[axis]);
  SmallVector<Array, 3> operands = {input, viewed(extreme, input.shape, others),
                                    viewed(iota(e, input.shape[axis]), input.shape, AxisRead::along(axis))};
  Array positions = mapped(DType::I64, input.shape, operands, 3,
                           [size](Index x) { return select(equal(x[0], x[1]) | isNan(x[0]), x[2], size); });
  Array first = lowering.reduce(positions, kernel::Combiner::Min, axis);
  lowering.define(*this,
                  mapped(DType::I64, first.shape, first, 1, [size](Index x) { return minimum(x[0], size); }));
}

void CumulateOp::lower(Lowering &lowering) {
  Array input = lowering.array(getInput()), result = lowering.allocate(*this);
  // The scan takes one term at a time, so expensive ones are computed first, in vectors.
  constexpr int64_t mostCostInOrder = 8;
  if (lowering.target().vectorBytes > 0 && input.cost > mostCostInOrder) {
    write(result, input);
    input = Array::in(lowering.emitter(), result.layout->buffer, result.shape);
  }
  kernel::emitScan(input, getAxis(), lowered(getCombiner()), result);
  lowering.define(*this, result);
}

void ArgsortOp::lower(Lowering &lowering) {
  kernel::Emitter &e = lowering.emitter();
  Array input = lowering.array(getInput()), result = lowering.allocate(*this);
  e.parallel(e.sizes(ArrayRef(result.shape).drop_back()),
             [&](Index row) { kernel::emitArgsort(subarray(input, row), subarray(result, row)); });
  lowering.define(*this, result);
}

/// The product of the elements before each one, on the last axis.
static Formula productsBefore(Formula x) {
  int64_t axis = x.rank() - 1;
  Shape first = x.shape();
  first.back() = 1;
  Formula shifted = slice(concatenate({broadcast(x.like(1), first), x}, axis), axis, 0, x.dim(axis));
  return cumulate(shifted, Combiner::Prod, axis);
}

void ReduceOp::pushForward(Derivatives &tangents) {
  Link d(tangents, *this, 0);
  Formula x = tangents.primal(getInput()), t = tangents.of(getInput());
  if (getCombiner() == Combiner::Sum)
    return tangents.set(*this, d.sum(t, getAxes()));
  // The extreme is taken again: in a loop x may have been computed again, and must be found equal to it.
  if (getCombiner() != Combiner::Prod)
    return tangents.set(*this, meanOverTies(d, t, x, reduce(x, getCombiner(), getAxes()), getAxes()));
  // Each element is weighed by the product of the others. Without a division, that is right at zeros.
  SmallVector<int64_t> order = without(allAxes(x.rank()), getAxes());
  llvm::append_range(order, getAxes());
  Shape rows = without(x.shape(), getAxes());
  auto axis = static_cast<int64_t>(rows.size());
  rows.push_back(elementCount(ArrayRef(transpose(x, order).shape()).drop_front(axis)));
  x = reshape(transpose(x, order), rows);
  Formula others = productsBefore(x) * flip(productsBefore(flip(x, axis)), axis);
  tangents.set(*this, d.sum(d.slope(reshape(transpose(t, order), rows), others), axis));
}

bool ReduceOp::pullBack(Derivatives &cotangents) {
  if (getCombiner() == Combiner::Sum)
    cotangents.add(getInput(), broadcast(insertAxes(cotangents.of(*this), getAxes()),
                                         cotangents.primal(getInput()).shape()));
  return getCombiner() == Combiner::Sum;
}

/// The running sum of a derivative.
static Formula runningSum(const Link &d, Formula t, int64_t axis) {
  Formula sums = cumulate(t, Combiner::Sum, axis);
  if (!d.keepsSigns())
    return sums;
  return signZeros(equal(cumulate(cast(~isLastingZero(t), DType::I64), Combiner::Sum, axis), 0), sums);
}

void CumulateOp::pushForward(Derivatives &tangents) {
  Link d(tangents, *this, 0);
  auto axis = static_cast<int64_t>(getAxis());
  if (getCombiner() == Combiner::Sum)
    return tangents.set(*this, runningSum(d, tangents.of(getInput()), axis));
  if (getCombiner() != Combiner::Prod)
    return tangents.refuse("a running max or min has no derivative");
  Formula x = moveAxis(tangents.primal(getInput()), axis, 0), t = moveAxis(tangents.of(getInput()), axis, 0);
  Shape rest = without(x.shape(), 0);
  auto step = [&](Formula i, ArrayRef<Formula> before) {
    Formula tangent = d.slope(before[1], subtensorAt(x, i)) + d.slope(subtensorAt(t, i), before[0]);
    return Formulas{before[0] * subtensorAt(x, i), tangent, tangent};
  };
  Rewriter &rewriter = tangents.rewriter;
  Formulas results = rewriter.loop(
      rewriter.size(x.dim(0)), {broadcast(x.like(1), rest), broadcast(d.zero(x), rest)}, step, /*scan=*/true);
  tangents.set(*this, moveAxis(results.back(), 0, axis));
}

/// x[i] feeds every y[j] with j >= i, so the transpose of a running sum sums from the far end.
bool CumulateOp::pullBack(Derivatives &cotangents) {
  auto axis = static_cast<int64_t>(getAxis());
  if (getCombiner() == Combiner::Sum)
    cotangents.add(
        getInput(),
        flip(runningSum(Link(cotangents, *this, 0), flip(cotangents.of(*this), axis), axis), axis));
  return getCombiner() == Combiner::Sum;
}

} // namespace cofactor::cof
