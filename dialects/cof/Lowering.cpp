#include "dialects/cof/Lowering.h"

#include "dialects/cof/Sampling.h"

namespace cofactor {

using kernel::Array;

// Limits on Array::cost. Computing an element again is cheaper than storing and loading it up to the first.
static constexpr int64_t cheapCost = 4;
// An array that is larger than all it reads saves memory as well, and more so the larger it is.
static constexpr int64_t expandingCost = 12, largeExpandingCost = 64, largeCount = 1 << 20;

static bool isKnownSmall(const Array &array) {
  return elementCount(array.shape).constant().value_or(largeCount) < largeCount;
}

static bool isCheap(const Array &array) {
  return array.cost <= (array.expands() ? expandingCost : cheapCost);
}

Lowering::Lowering(mlir::func::FuncOp target, bool fuse)
    : fuse(fuse), analysis(this), e(target, [this](SymbolId id) { return symbolValue(id); }) {}

mlir::LogicalResult Lowering::run(cof::FuncOp function) {
  if (mlir::failed(analysis.run(function)))
    return mlir::failure();
  function.lower(*this);
  mlir::func::ReturnOp::create(e.builder, function.getLoc());
  return mlir::success();
}

void Lowering::onInferred(Operation *op) {
  if (auto reshape = llvm::dyn_cast<cof::ReshapeOp>(op))
    inputShapes[op] = analysis.shapeOf(reshape.getInput());
}

kernel::Scalar Lowering::symbolValue(SymbolId id) {
  const ShapeAnalysis::Symbol &symbol = analysis.symbol(id);
  if (symbol.definition)
    return e.size(*symbol.definition);
  if (symbol.kind != ShapeAnalysis::Symbol::Kind::Entry)
    return symbol.axis < 0 ? scalar(symbol.value) : lengths.at(symbol.value);
  return e.pure<kernel::InputDimOp>(DType::I64, e.builder.getI64Type(),
                                    llvm::cast<mlir::BlockArgument>(symbol.value).getArgNumber(),
                                    symbol.axis);
}

Array Lowering::repeatable(Value value) {
  Array known = array(value);
  bool savesMemory = known.expands() && !isKnownSmall(known) && known.cost <= largeExpandingCost;
  return isCheap(known) || savesMemory || isSampled(value, known.shape) ? known : stored(value);
}

Array Lowering::exactlyRepeatable(Value value) {
  return array(value).roundsByKernel ? stored(value) : repeatable(value);
}

static bool suitsLoops(const Array &array) {
  return array.layout || array.reads.empty() ? isCheap(array) : array.expands() && isCheap(array);
}

Array Lowering::invariant(Value value) { return suitsLoops(array(value)) ? array(value) : stored(value); }

Array Lowering::stored(Value value) {
  if (Array known = array(value); known.layout)
    return known;
  mlir::Location user = std::exchange(e.loc, value.getLoc());
  Array copy = copied(array(value));
  e.loc = user;
  // Inside a region the copy is gone at its end.
  if (value.getParentBlock() == block && copy.rank() > 0)
    arrays[value] = copy;
  return copy;
}

/// Whether `value` is used after `op`, or in it if it is a loop or a branch. Both are in one block.
static bool outlasts(Value value, Operation *op) {
  return llvm::any_of(value.getUsers(), [&](Operation *user) {
    Operation *ancestor = op->getBlock()->findAncestorOpInBlock(*user);
    return ancestor && (op->isBeforeInBlock(ancestor) || (ancestor == op && user != op));
  });
}

void Lowering::detachReaders(Value value, Operation *writer) {
  auto found = arrays.find(value);
  if (found == arrays.end() || !found->second.layout || !found->second.layout->whole)
    return;
  Value buffer = found->second.layout->buffer.value;
  if (!buffer.getDefiningOp<kernel::AllocOp>())
    return;
  SmallVector<Value> remaining;
  for (Value reader : std::exchange(readers[buffer], {})) {
    Array known = array(reader);
    if (!known.readsFrom(buffer) || (reader.getParentBlock() == block && !outlasts(reader, writer)))
      continue;
    if (reader.getParentBlock() != block || (known.layout && known.layout->whole) || known.expands()) {
      remaining.push_back(reader);
      continue;
    }
    arrays[reader] = copied(known);
  }
  readers[buffer] = std::move(remaining);
}

Array Lowering::writable(Value value, Operation *writer) {
  detachReaders(value, writer);
  return copied(array(value));
}

Array Lowering::allocate(Value value) {
  return Array::in(e, e.allocate(dtypeOf(value), shape(value)), shape(value));
}

Array Lowering::reduce(const Array &source, kernel::Combiner combiner, ArrayRef<int64_t> axes) {
  // A long reduction costs far more than storing its result, and alone in its kernel it gets the loop order
  // and the vector axis that suit it.
  constexpr int64_t longestFused = 16;
  Size length = 1;
  for (int64_t axis : axes)
    length = length * source.shape[axis];
  Array result = reduced(source, combiner, axes);
  bool isShort = length.constant().value_or(longestFused + 1) <= longestFused;
  return result.rank() == 0 || isShort || (result.expands() && !isKnownSmall(result)) ? result
                                                                                      : copied(result);
}

/// Whether an op that reads `value`, perhaps through views, passes the test.
static bool hasReader(Value value, bool (*test)(Operation *)) {
  return llvm::any_of(value.getUsers(), [&](Operation *user) {
    return cof::has<cof::View>(user) ? hasReader(user->getResult(0), test) : test(user);
  });
}

/// As in `x == max(x)`, which the derivative of `max` asks too. Some element must be found equal.
static bool isComparedWithItsExtreme(Value value) {
  auto takesExtreme = [](Operation *op) {
    auto reduction = llvm::dyn_cast<cof::ReduceOp>(op);
    return reduction && llvm::is_contained({cof::Combiner::Max, cof::Combiner::Min}, reduction.getCombiner());
  };
  auto compares = [](Operation *op) {
    return op->hasTrait<cof::Elementwise>() && dtypeOf(op->getResult(0)) == DType::Bool;
  };
  return hasReader(value, takesExtreme) && hasReader(value, compares);
}

bool Lowering::shouldStore(Value value, const Array &array) const {
  constexpr size_t mostReads = 32;
  if (array.layout || array.cost == 0 || value.use_empty())
    return false;
  if (!fuse || array.reads.size() > mostReads || cuts.contains(value) ||
      (array.roundsByKernel && isComparedWithItsExtreme(value)))
    return true;
  if (isSampled(value, array.shape))
    return false;
  auto isLocal = [&](Operation *user) { return user->getBlock() == value.getParentBlock(); };
  if (!llvm::all_of(value.getUsers(), isLocal))
    return !suitsLoops(array);
  if (value.hasOneUse() || groupOf.lookup_or(value, value) != value)
    return false;
  return !isCheap(array) && !(array.expands() && !isKnownSmall(array) && array.cost <= largeExpandingCost);
}

void Lowering::define(Value value, Array array) {
  constexpr int64_t highestCost = 1 << 20;
  array.cost = std::min(array.cost, highestCost);
  if (array.rank() == 0)
    array = Array::of(array.scalar());
  else if (shouldStore(value, array))
    array = copied(array);
  for (const kernel::Read &read : array.reads)
    readers[read.buffer].push_back(value);
  arrays[value] = std::move(array);
}

void Lowering::findElementwiseGroups(Block &body) {
  // Bounds the size of a kernel, and with it the time that LLVM takes.
  constexpr size_t largestGroup = 256;
  llvm::DenseMap<Value, size_t> sizes;
  auto place = [&](Value value) {
    Value group;
    for (Operation *user : value.getUsers()) {
      bool isElementwise = user->getBlock() == &body && user->hasTrait<cof::Elementwise>();
      Value next = isElementwise ? groupOf.lookup_or(user->getResult(0), user->getResult(0)) : value;
      group = !group || group == next ? next : value;
    }
    if (!group || group == value || rankOf(value) == 0)
      return;
    if (++sizes[group] < largestGroup)
      groupOf[value] = group;
    else if (value.getDefiningOp() && value.getDefiningOp()->hasTrait<cof::Elementwise>())
      cuts.insert(value);
  };
  for (Operation &op : llvm::reverse(body))
    llvm::for_each(op.getResults(), place);
}

ValueRange Lowering::lowerRegion(Region &region) {
  Block *outer = std::exchange(block, &region.front());
  findElementwiseGroups(*block);
  for (Operation &op : block->without_terminator()) {
    e.loc = op.getLoc();
    // An earlier op may have done its work.
    if (op.getNumResults() != 1 || !arrays.contains(op.getResult(0)))
      llvm::cast<cof::LoweringRule>(op).lower(*this);
  }
  e.loc = region.getParentOp()->getLoc();
  return std::exchange(block, outer)->getTerminator()->getOperands();
}

} // namespace cofactor
