#include "dialects/cof/Lowering.h"

namespace cofactor {

using kernel::Array;

Lowering::Lowering(mlir::func::FuncOp function, const TargetDescription &target)
    : analysis(this), e(function, target, [this](SymbolId id) { return symbolValue(id); }) {}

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

Array Lowering::exactlyRepeatable(Value value) {
  return array(value).mayRoundDifferently ? stored(value) : repeatable(value);
}

/// Whether an array has many short rows, and reads nothing that is laid out by such rows.
static bool suitsColumns(const Array &array) {
  if (array.rank() < 2 || array.flattened || !kernel::hasManyShortRows(array.shape))
    return false;
  kernel::AxisMask last = kernel::axisBit(array.rank() - 1);
  return !array.reads.empty() && llvm::all_of(array.reads, [&](const kernel::Read &read) {
    return !(read.axes & last) || read.axes == last ||
           (read.layout && read.layout->strides.back() != Size(1));
  });
}

/// A copy in the layout that suits the target.
static Array storedCopyOf(const Array &array) {
  kernel::Emitter &e = *array.emitter;
  return e.target().vectorBytes > 0 && !e.isInParallel() && suitsColumns(array) ? copiedByColumns(array)
                                                                                : copied(array);
}

Array Lowering::stored(Value value) {
  if (Array known = array(value); known.layout)
    return known;
  mlir::Location user = std::exchange(e.loc, value.getLoc());
  Array copy = storedCopyOf(array(value));
  e.loc = user;
  // Later users can share the copy only if it is made in the value's own block. One in an inner region does
  // not exist after that region.
  if (value.getParentBlock() == block && copy.rank() > 0)
    arrays[value] = copy;
  return copy;
}

/// A branch ends the search, since its side may never run.
Operation *Lowering::outermostLoopWithout(Value value) {
  auto isKnown = [](const Size &size) { return size.constant().has_value(); };
  while (llvm::isa_and_present<cof::ReshapeOp, cof::TransposeOp>(value.getDefiningOp()) &&
         llvm::all_of(shape(value), isKnown) && array(value).layout &&
         array(value.getDefiningOp()->getOperand(0)).layout &&
         array(value).readsFrom(array(value.getDefiningOp()->getOperand(0)).layout->buffer.value))
    value = value.getDefiningOp()->getOperand(0);
  if (!llvm::all_of(shape(value), isKnown) || !array(value).layout)
    return nullptr;
  Operation *loop = nullptr;
  for (Block *inner = e.builder.getInsertionBlock(); inner != targets.at(value.getParentBlock());
       inner = loop->getBlock()) {
    if (!llvm::isa<mlir::LoopLikeOpInterface>(inner->getParentOp()))
      break;
    loop = inner->getParentOp();
  }
  return loop;
}

Array Lowering::copiedBeforeLoops(Value value, llvm::function_ref<Array()> copy) {
  mlir::OpBuilder::InsertionGuard guard(e.builder);
  if (Operation *loop = outermostLoopWithout(value))
    e.builder.setInsertionPoint(loop);
  return copy();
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

/// Whether an op that reads `value`, perhaps through views, passes the test.
static bool hasReader(Value value, bool (*test)(Operation *)) {
  return llvm::any_of(value.getUsers(), [&](Operation *user) {
    return cof::has<cof::View>(user) ? hasReader(user->getResult(0), test) : test(user);
  });
}

/// Whether the value is compared with its own maximum or minimum, as in `x == max(x)` and in the derivative
/// of `max`. Some element must be found equal, so both readers need the same bits, whatever that costs.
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

/// Whether a long loop multiplies the value, perhaps scaled, with a vector in each step.
static bool isMultipliedInEachStep(Value value, int depth = 3) {
  return depth > 0 && llvm::any_of(value.getUsers(), [&](Operation *user) {
           if (llvm::isa<cof::TransposeOp, cof::MulOp>(user))
             return isMultipliedInEachStep(user->getResult(0), depth - 1);
           auto loop = llvm::dyn_cast<cof::LoopOp>(user->getParentOp());
           if (!loop || !llvm::isa<cof::EinsumOp>(user) || rankOf(user->getResult(0)) != 1)
             return false;
           constexpr int64_t fewestSteps = 16;
           auto count = loop.getCount() ? loop.getCount().getDefiningOp<cof::ConstantOp>() : nullptr;
           return loop.getCondition() ||
                  (count && llvm::cast<mlir::DenseElementsAttr>(count.getValue()).getSplatValue<int64_t>() >=
                                fewestSteps);
         });
}

/// An input need not start at a cache line, and NumPy's arrays seldom do. A loop that streams such a matrix
/// from the cache loses a quarter of its time to vectors that lie in two lines. If its rows are short, it
/// would also transpose them in each step.
static bool gainsFromCopy(Value value, const Array &array) {
  constexpr int64_t fewestEntries = 1 << 7, mostEntries = 1 << 20;
  if (array.rank() != 2 || !array.layout || !llvm::isa<cof::FuncOp>(value.getParentBlock()->getParentOp()) ||
      value.getDefiningOp() || array.emitter->target().vectorBytes == 0)
    return false;
  std::optional<int64_t> count = elementCount(array.shape).constant();
  return count >= fewestEntries && count <= mostEntries && isMultipliedInEachStep(value);
}

void Lowering::define(Value value, Array array) {
  constexpr int64_t highestCost = 1 << 20;
  array.cost = std::min(array.cost, highestCost);
  if (array.rank() == 0)
    array = Array::of(array.scalar());
  else if (!array.layout && array.cost > 0 && !value.use_empty() &&
           ((array.mayRoundDifferently && isComparedWithItsExtreme(value)) || shouldStore(value, array)))
    array = storedCopyOf(array);
  else if (gainsFromCopy(value, array))
    array = kernel::hasManyShortRows(array.shape) ? copiedByColumns(array) : copied(array);
  for (const kernel::Read &read : array.reads)
    readers[read.buffer].push_back(value);
  arrays[value] = std::move(array);
}

ValueRange Lowering::lowerRegion(Region &region) {
  Block *outer = std::exchange(block, &region.front());
  targets[block] = e.builder.getInsertionBlock();
  plan(*block);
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
