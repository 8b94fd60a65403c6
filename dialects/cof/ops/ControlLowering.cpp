// Lowers the branches, loops and maps of Control.td. Scalars cross the boundary of a region as SSA values. A
// tensor gets one buffer outside the region, into which the region copies it.
#include "dialects/cof/Lowering.h"
#include "dialects/cof/ops/Regions.h"
#include "dialects/kernel/Tape.h"

namespace cofactor::cof {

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

/// Collects the results whose length is known only once the op has run, each in a growing kernel::Tape.
class Tapes {
public:
  Tapes(Operation *op, Lowering &lowering) : op(op), lowering(lowering) {
    for (mlir::OpResult result : op->getResults())
      if (hasOwnLength(result))
        tapes.emplace_back(result.getResultNumber(), kernel::Tape(lowering.emitter(), dtypeOf(result)));
  }

  /// Of a value for each result, those that go on no tape.
  SmallVector<Value> others(ValueRange values) const {
    SmallVector<Value> rest;
    for (auto [result, value] : llvm::zip_equal(op->getResults(), values))
      if (!hasOwnLength(result))
        rest.push_back(value);
    return rest;
  }

  /// Takes what a region yields, and returns the others.
  SmallVector<Value> append(ValueRange yielded) const {
    for (const auto &[number, tape] : tapes)
      tape.append(lowering.array(yielded[number]));
    return others(yielded);
  }

  void defineResults() const {
    for (const auto &[number, tape] : tapes) {
      Value result = op->getResult(number);
      lowering.defineLength(result, tape.length());
      Array elements = lowering.allocate(result);
      tape.drainInto(elements);
      lowering.define(result, elements);
    }
  }

private:
  Operation *op;
  Lowering &lowering;
  SmallVector<std::pair<unsigned, kernel::Tape>, 0> tapes;
};

} // namespace

/// Whether a flag comes from sizes alone.
static bool comparesSizes(Value flag, int depth = 6) {
  Operation *op = flag.getDefiningOp();
  return op && op->hasTrait<Elementwise>() && depth > 0 &&
         llvm::all_of(op->getOperands(), [&](Value operand) {
           return isSizeLike(operand) || operand.getDefiningOp<ConstantOp>() ||
                  comparesSizes(operand, depth - 1);
         });
}

void IfOp::lower(Lowering &lowering) {
  walk([&](Operation *inner) {
    if (llvm::isa<UpdateOp, ScatterOp>(inner))
      lowering.detachReaders(inner->getOperand(0), *this);
    else if (auto loop = llvm::dyn_cast<LoopOp>(inner))
      for (Value init : loop.getInits())
        lowering.detachReaders(init, *this);
  });
  Slots slots(lowering);
  Tapes tapes(*this, lowering);
  SmallVector<Value> results = tapes.others(getResults());
  for (Value result : results)
    rankOf(result) ? slots.addBuffer(lowering.allocate(result)) : slots.addScalar();
  slots.bind(results, lowering.emitter().branch(
                          lowering.scalar(getCondition()),
                          [&] { return slots.fill(tapes.append(lowering.lowerRegion(getOnTrue()))); },
                          [&] { return slots.fill(tapes.append(lowering.lowerRegion(getOnFalse()))); },
                          (*this)->hasAttr(guardAttr) && !comparesSizes(getCondition())));
  tapes.defineResults();
}

void LoopOp::lower(Lowering &lowering) {
  kernel::Emitter &e = lowering.emitter();
  Slots slots(lowering);
  Scalars inits;
  for (auto [init, result] : llvm::zip(getInits(), getResults())) {
    if (rankOf(init)) {
      // Checks may have changed how the sizes are written since the initial value was made. We use the
      // result's spelling, since two buffers are merged later only if their sizes are written alike.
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
  Tapes tapes(*this, lowering);
  SmallVector<Value> results = tapes.others(getResults());
  auto stacks = llvm::map_to_vector<0>(llvm::drop_begin(results, carried),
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
    SmallVector<Value> others = tapes.append(yielded);
    for (auto [stack, value] : llvm::zip_equal(stacks, llvm::drop_begin(others, carried)))
      write(subarray(stack, iteration), lowering.array(value));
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
  for (auto [result, stack] : llvm::zip_equal(llvm::drop_begin(results, carried), stacks))
    lowering.define(result, stack);
  tapes.defineResults();
}

void MapOp::lower(Lowering &lowering) {
  kernel::Emitter &e = lowering.emitter();
  size_t rank = batchRankOf(*this);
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
      lowering.define(argument, subarray(input, index.take_back(batchRank)));
    for (auto [result, value] : llvm::zip_equal(results, lowering.lowerRegion(getRegion())))
      write(subarray(result, index), lowering.array(value));
  };
  // Lines are printed in order, and the host's functions run only on the thread that made the call.
  bool isSerial = walk([](Operation *op) {
                    return llvm::isa<PrintOp, CallbackOp>(op) ? mlir::WalkResult::interrupt()
                                                              : mlir::WalkResult::advance();
                  }).wasInterrupted();
  isSerial ? e.loops(e.sizes(batch), body) : e.parallel(e.sizes(batch), body);
  for (auto [value, result] : llvm::zip_equal(getResults(), results))
    lowering.define(value, result);
}

} // namespace cofactor::cof
