// The backward passes of branches, loops, maps and checkpoints. A *captured* value is one that a region uses
// from outside. Its cotangent goes through the backward op as a running sum, so that a read of a part of a
// tensor costs only that part in the backward pass too.
#include "dialects/cof/ops/Axes.h"
#include "dialects/cof/ops/Regions.h"
#include "passes/autodiff/Activity.h"
#include "passes/autodiff/Rewinding.h"
#include "passes/autodiff/Sweep.h"
#include "passes/rewrite/Alternatives.h"

namespace cofactor {

using namespace cof;

SmallVector<Value> Sweep::activeCaptures(Operation *op) const {
  return llvm::filter_to_vector(capturesOf(op->getRegions()),
                                [&](Value value) { return cotangents.isActive(value); });
}

SmallVector<Value> Sweep::finish(Operation *forward, Operation *backward, ValueRange position) {
  SmallVector<Value> results = graph.finish(backward);
  recording.pairs.push_back({forward, &*std::prev(graph.raw().getInsertionPoint()), position});
  return results;
}

void Sweep::reverse(IfOp op) {
  SmallVector<Value> captured = activeCaptures(op), sources, sizes;
  auto sums = llvm::map_to_vector<2>(captured, [&](Value value) { return cotangents.of(value); });
  for (mlir::OpResult result : op.getResults())
    if (restored.contains(result))
      sources.push_back(sourceOfWrites(result));
  for (Value value : llvm::concat<Value>(captured, sources))
    sizes.append(rewriter.sizes(rewriter.of(value).shape()));

  auto backward = llvm::cast<IfOp>(graph.beginIf(op.getCondition()));
  backward->setDiscardableAttrs(op->getDiscardableAttrDictionary());
  backward.getSizesMutable().assign(sizes);
  for (Region &region : op->getRegions()) {
    graph.open(backward, region.getRegionNumber());
    for (auto [value, sum] : llvm::zip_equal(captured, sums))
      cotangents.set(value, sum);
    for (auto [result, yielded] : llvm::zip_equal(op.getResults(), yieldsOf(region))) {
      if (Formula seed = cotangents.of(result))
        cotangents.add(yielded, hasOwnLength(result) ? reshape(seed, rewriter.of(yielded).shape()) : seed);
      // The result equals this yielded value only inside this side of the branch, so a barrier gives it a
      // separate value here.
      if (Value after = restored.lookup(result))
        restore(yielded, graph.barrier(after));
    }
    run(opsOf(region));
    auto yields = llvm::map_to_vector(captured, [&](Value value) { return cotangents.orZeros(value).value; });
    for (Value source : sources)
      yields.push_back(restored.at(source));
    graph.yield(yields);
    graph.close();
  }
  SmallVector<Value> results = finish(op, backward);
  for (auto [value, sum] : llvm::zip_first(captured, results))
    cotangents.set(value, rewriter.of(sum));
  for (auto [source, before] : llvm::zip_equal(sources, llvm::drop_begin(results, captured.size())))
    restore(source, before);
}

void Sweep::reverse(LoopOp op) {
  Region &body = op.getRegion();
  size_t carried = op.getInits().size();
  ValueRange slots = body.getArguments().drop_front(), yielded = yieldsOf(body);

  // The backward loop carries, in turn: the cotangents of captured values, those of carried ones, the carried
  // tensors whose writes it undoes, and how much is left of the cotangent of each tape.
  SmallVector<Value> captured = activeCaptures(op);
  SmallVector<size_t> varying, rewound, tapes;
  // The sum over a long loop would drift in f32. A large tensor keeps its dtype, to be added to in place.
  auto isWidened = [&](Value value) {
    return dtypeOf(value) == DType::F32 && isSmall(rewriter.of(value).shape());
  };
  auto totalOf = [&](Value value) {
    return isWidened(value) ? cast(cotangents.orZeros(value), DType::F64) : cotangents.orZeros(value);
  };
  auto inits = llvm::map_to_vector(captured, [&](Value value) { return totalOf(value).value; });
  for (size_t i = 0; i < carried; ++i) {
    if (!cotangents.isActive(slots[i]))
      continue;
    // A result that nothing reads has no hazards, so its zeros take their signs from inside the loop.
    Value result = op.getResult(varying.emplace_back(i));
    Formula last = cotangents.of(result);
    inits.push_back((last ? last : cotangents.zeros(slots[i], rewriter.of(result))).value);
  }
  for (size_t i = 0; i < carried; ++i)
    if (sourceOfWrites(op->getResult(i)))
      inits.push_back(restored.lookup_or(op.getResult(rewound.emplace_back(i)), op.getResult(i)));
  for (size_t i = carried; i < op.getNumResults(); ++i)
    if (op.isJoined(i) && cotangents.of(op.getResult(i)))
      inits.push_back(rewriter.size(cotangents.of(op.getResult(tapes.emplace_back(i))).dim(0)).value);

  Formula count = rewriter.of(op.getCondition() ? op.getResult(carried - 1) : op.getCount());
  Operation *backward = graph.beginLoop(count.value, {}, inits);
  Formulas arguments = rewriter.all(graph.open(backward)), left;
  ArrayRef<Formula> next = arguments;
  Formula step = count - 1 - next.consume_front();
  ArrayRef<Formula> totals = next.take_front(captured.size());
  next = next.drop_front(captured.size());
  for (auto [value, total] : llvm::zip_equal(captured, totals))
    cotangents.set(value, isWidened(value) ? Formula() : total);
  for (size_t i : varying)
    cotangents.add(yielded[i], next.consume_front());
  for (size_t i : rewound)
    restore(yielded[i], next.consume_front().value);
  for (size_t i = carried; i < op.getNumResults(); ++i) {
    Formula all = cotangents.of(op.getResult(i));
    if (all && op.isJoined(i)) {
      Size length = rewriter.of(yielded[i]).dim(0);
      left.push_back(next.consume_front() - rewriter.size(length));
      cotangents.add(yielded[i], slice(all, 0, rewriter.shapes().sizeOf(left.back().value), length));
    } else if (all) {
      cotangents.add(yielded[i], subtensorAt(all, step));
    }
  }
  run(opsOf(body));
  SmallVector<Value> yields;
  for (auto [value, total] : llvm::zip_equal(captured, totals))
    yields.push_back((isWidened(value) ? total + totalOf(value) : totalOf(value)).value);
  for (size_t i : varying)
    yields.push_back(cotangents.orZeros(slots[i]).value);
  for (size_t i : rewound)
    yields.push_back(restored.at(slots[i]));
  yields.append(valuesOf(left));
  graph.yield(yields);
  graph.close();

  Formulas results = rewriter.all(finish(op, backward, step.value));
  next = results;
  for (Value value : captured)
    cotangents.set(value, cast(next.consume_front(), dtypeOf(value)));
  for (size_t i : varying)
    cotangents.add(op.getInits()[i], next.consume_front());
  for (auto [i, before] : llvm::zip_first(rewound, next))
    if (restored.contains(op.getResult(i)))
      restore(op.getInits()[i], before.value);
}

void Sweep::inherit(Value original, Value copy) {
  if (!cotangents.isActive(original))
    return;
  cotangents.active.insert(copy);
  Hazards hazards = cotangents.hazards.lookup(original);
  cotangents.hazards[copy] = hazards;
}

void Sweep::runAgain(Region &region, mlir::IRMapping &copies, ArrayRef<Formula> seeds) {
  SmallVector<Operation *> ops;
  for (Operation *op : opsOf(region))
    if (Operation *copy = rewriter.clone(*op, copies, /*silent=*/true))
      ops.push_back(copy);
  for (auto [original, copy] : copies.getValueMap())
    inherit(original, copy);
  for (auto [yielded, seed] : llvm::zip_equal(yieldsOf(region), seeds))
    cotangents.add(copies.lookupOrDefault(yielded), seed);
  run(ops);
}

void Sweep::reverse(CheckpointOp op) {
  mlir::IRMapping copies;
  SmallVector<Operation *> barriers;
  auto enter = [&](Value outside, Value inside) {
    Value copy = graph.barrier(outside);
    copies.map(inside, copy);
    barriers.push_back(copy.getDefiningOp());
    if (!cotangents.isActive(inside))
      return;
    inherit(inside, copy);
    cotangents.set(copy, cotangents.of(outside));
    cotangents.set(outside, {});
  };
  for (auto [input, argument] : llvm::zip_equal(op.getInputs(), op.getRegion().getArguments()))
    enter(input, argument);
  for (Value captured : activeCaptures(op))
    enter(captured, captured);
  runAgain(op.getRegion(), copies,
           llvm::map_to_vector(op.getResults(), [&](Value result) { return cotangents.of(result); }));
  run(barriers);
}

/// Whether all batch elements would save values of the same shapes, which is what lets them be stacked.
static bool savesUniformly(MapOp op, const ShapeAnalysis &shapes) {
  auto visit = [&](Operation *inner) {
    auto varies = [&](Value value) {
      const Shape &shape = shapes.shapeAtDefinition(value);
      return inner->getParentOp() == op
                 ? llvm::any_of(shape,
                                [&](const Size &size) { return shapes.dependsOn(size, op.getRegion()); })
                 : !isSmall(shape);
    };
    return llvm::isa<LoopOp>(inner) || llvm::any_of(inner->getResults(), varies)
               ? mlir::WalkResult::interrupt()
               : mlir::WalkResult::advance();
  };
  return !op.getRegion().walk(visit).wasInterrupted();
}

void Sweep::reverseMapBody(MapOp op, ArrayRef<Formula> seeds) {
  if (mlir::IRMapping copies; !savesUniformly(op, rewriter.shapes()))
    return runAgain(op.getRegion(), copies, seeds);
  for (auto [yielded, seed] : llvm::zip_equal(yieldsOf(op.getRegion()), seeds))
    cotangents.add(yielded, seed);
  run(opsOf(op.getRegion()));
}

/// Each batch element gives its own cotangents of what the batch elements share, and those are summed
/// afterwards.
void Sweep::reverseAsMap(MapOp op, ArrayRef<Value> captured) {
  int64_t rank = batchRankOf(op);
  SmallVector<Value> inputs, yields;
  for (Value result : op.getResults())
    if (Formula seed = cotangents.of(result))
      inputs.push_back(seed.value);
  auto sums = llvm::map_to_vector<2>(captured, [&](Value value) { return cotangents.of(value); });
  for (Value value : captured)
    cotangents.set(value, {});

  Operation *backward = graph.beginMap(inputs, SmallVector<int64_t>(inputs.size(), rank), true);
  Formulas arguments = rewriter.all(graph.open(backward));
  ArrayRef<Formula> next = arguments;
  reverseMapBody(op, llvm::map_to_vector(op.getResults(), [&](Value result) {
                   return cotangents.of(result) ? next.consume_front() : Formula();
                 }));
  SmallVector<Value> targets;
  auto give = [&](Value inside, Value outside) {
    if (Formula term = cotangents.of(inside)) {
      yields.push_back(term.value);
      targets.push_back(outside);
    }
  };
  for (auto [argument, input] : llvm::zip_equal(op.getRegion().getArguments(), op.getInputs()))
    give(argument, input);
  for (Value value : captured)
    give(value, value);
  graph.yield(yields);
  graph.close();

  for (auto [value, total] : llvm::zip_equal(captured, sums))
    cotangents.set(value, total);
  for (auto [target, terms] : llvm::zip_equal(targets, rewriter.all(finish(op, backward))))
    cotangents.add(target, sum(terms, allAxes(terms.rank() - rankOf(target)), cotangents.isSigned(target)));
}

/// The batch elements go one after another, and add to one cotangent of what they share.
void Sweep::reverseAsLoop(MapOp op, ArrayRef<Size> batch, ArrayRef<Value> captured) {
  llvm::SetVector<Value> targets(captured.begin(), captured.end());
  for (auto [argument, input] : llvm::zip_equal(op.getRegion().getArguments(), op.getInputs()))
    if (cotangents.isActive(argument))
      targets.insert(input);
  auto sums = [&] {
    return llvm::map_to_vector(targets, [&](Value value) { return cotangents.orZeros(value).value; });
  };
  auto setSums = [&](ValueRange values) {
    for (auto [target, value] : llvm::zip_equal(targets, values))
      cotangents.set(target, rewriter.of(value));
  };

  Operation *backward = graph.beginLoop(rewriter.size(elementCount(batch)).value, {}, sums());
  ValueRange arguments = graph.open(backward);
  setSums(arguments.drop_front());
  Formulas position(batch.size(), rewriter.of(arguments.front()));
  for (size_t axis = batch.size(); axis-- > 1;) {
    Formulas operands = {position[axis], rewriter.size(batch[axis])};
    position[axis - 1] = apply("floor_div", operands);
    position[axis] = apply("mod", operands);
  }
  reverseMapBody(op, llvm::map_to_vector(op.getResults(), [&](Value result) {
                   return cotangents.of(result) ? subtensorAt(cotangents.of(result), position) : Formula();
                 }));
  for (auto [argument, input, rank] :
       llvm::zip_equal(op.getRegion().getArguments(), op.getInputs(), op.getBatchRanks())) {
    Window window;
    for (auto [axis, index] : llvm::enumerate(ArrayRef(position).take_back(rank)))
      window.addPosition(static_cast<int64_t>(axis), index.value);
    if (Formula term = cotangents.of(argument))
      cotangents.addTo(input, window, term);
  }
  graph.yield(sums());
  graph.close();
  setSums(finish(op, backward, valuesOf(position)));
}

void Sweep::reverse(MapOp op) {
  int64_t rank = batchRankOf(op);
  Shape batch(ArrayRef(rewriter.of(op.getResult(0)).shape()).take_front(rank));
  SmallVector<Value> captured = activeCaptures(op);
  auto count = [&](Value value) { return guessSize(elementCount(rewriter.of(value).shape())); };
  double own = 0, shared = 0;
  for (auto [argument, itsRank] : llvm::zip_equal(op.getRegion().getArguments(), op.getBatchRanks()))
    (itsRank == rank ? own : shared) +=
        itsRank == rank || cotangents.isActive(argument) ? count(argument) : 0;
  for (Value value : yieldsOf(op.getRegion()))
    own += count(value);
  for (Value value : captured)
    shared += count(value);
  // A backward map can use threads and vector lanes, but each batch element needs its own cotangent of all
  // the shared values. If those copies would be too large, a sequential loop adds to a single one instead.
  constexpr double mostGrowth = 4, harmless = 64, harmlessInAll = 1 << 16;
  bool isBulky =
      shared > mostGrowth * own + harmless && shared * guessSize(elementCount(batch)) > harmlessInAll;
  isBulky ? reverseAsLoop(op, batch, captured) : reverseAsMap(op, captured);
}

} // namespace cofactor
