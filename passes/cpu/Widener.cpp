#include "passes/cpu/Widener.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/Support/SaveAndRestore.h"

namespace cofactor {

using namespace kernel;
namespace arith = mlir::arith;
namespace scf = mlir::scf;
namespace vec = mlir::vector;

Widener::Widener(const Lanes &lanes, const VectorPlan &plan, mlir::OpBuilder &builder, unsigned width,
                 Value active)
    : lanes(lanes), plan(plan), builder(builder), loc(lanes.loop->getLoc()), width(width), active(active) {
  if (active)
    mask = maskOf(active, width);
}

Carried Widener::emitTogether(llvm::MutableArrayRef<Widener> parts, ValueRange index, ValueRange partials) {
  Widener &first = parts.front();
  unsigned chains = first.plan.chains;
  Block &body = first.lanes.loop->getRegion(0).front();
  int64_t before = 0;
  for (Widener &part : parts) {
    part.scalars.map(body.getArguments(), index);
    part.scalars.map(body.getArgument(part.lanes.axis),
                     part.builder.createOrFold<arith::AddIOp>(part.loc, index[part.lanes.axis],
                                                              emitIndex(part.builder, part.loc, before)));
    before += part.width;
  }
  for (Operation &op : body.without_terminator()) {
    auto inner = llvm::dyn_cast<ReduceOp>(op);
    bool isChained = inner && chains > 1 && needsChains(inner);
    if (inner && !first.lanes.of(inner).isUniform() && (isChained || parts.size() > 1)) {
      shareReduction(parts, inner, isChained ? chains : 1);
      continue;
    }
    for (Widener &part : parts)
      part.emit(&op);
  }
  Carried results;
  for (auto [part, partial] : llvm::zip(parts, partials))
    results.push_back(part.accumulate(llvm::cast<ReduceOp>(part.lanes.loop), partial));
  return results;
}

/// Whether `value` is known to be 0 in the lanes that are masked off: masked loads give zeros there, and so
/// do their sums and products.
static bool isZeroWhereIdle(Value value, const Lanes &lanes) {
  Operation *op = value.getDefiningOp();
  if (auto load = llvm::dyn_cast_if_present<LoadOp>(op))
    return !lanes.isPrivate(load.getBuffer()) && lanes.of(load.getOffset()).isConsecutive();
  return llvm::isa_and_present<arith::MulFOp, arith::AddFOp, arith::NegFOp, arith::ExtFOp>(op) &&
         op->hasOneUse() &&
         llvm::all_of(op->getOperands(), [&](Value operand) { return isZeroWhereIdle(operand, lanes); });
}

Value Widener::accumulate(ReduceOp reduce, Value partial) {
  Value term = reduce.getBody().front().getTerminator()->getOperand(0);
  Value next = combine(builder, loc, reduce.getCombiner(), partial, vector(term));
  if (!mask || reduce != lanes.loop ||
      (reduce.getCombiner() == Combiner::Sum && isZeroWhereIdle(term, lanes)))
    return next;
  return arith::SelectOp::create(builder, loc, mask, next, partial);
}

void Widener::shareReduction(llvm::MutableArrayRef<Widener> parts, ReduceOp reduce, unsigned chains) {
  Widener &first = parts.front();
  mlir::OpBuilder &builder = first.builder;
  Location loc = reduce.getLoc();
  Block &body = reduce.getBody().front();
  Carried inits;
  for (size_t i = 0; i < chains * parts.size(); ++i)
    inits.push_back(
        identityOf(builder, loc, reduce.getCombiner(), parts[i % parts.size()].widened(reduce.getType())));
  auto sizes = llvm::map_to_vector(reduce.getSizes(), [&](Value size) { return first.scalar(size); });
  auto number = [&](int64_t value) { return emitIndex(builder, loc, value); };
  Value length = builder.createOrFold<arith::MaxSIOp>(loc, sizes.pop_back_val(), number(0));
  Value whole = builder.createOrFold<arith::SubIOp>(
      loc, length, builder.createOrFold<arith::RemUIOp>(loc, length, number(chains)));

  auto emitSteps = [&](ValueRange outer, Value begin, Value end, unsigned count, ValueRange partials) {
    auto step = [&](mlir::OpBuilder &, Location, Value i, ValueRange carried) {
      Carried next(carried);
      for (size_t slot = 0; slot < count * parts.size(); ++slot) {
        Widener &part = parts[slot % parts.size()];
        part.scalars.map(body.getArguments().drop_back(), outer);
        part.scalars.map(
            body.getArguments().back(),
            builder.createOrFold<arith::AddIOp>(loc, i, number(static_cast<int64_t>(slot / parts.size()))));
        part.emitBlock(body, {});
        next[slot] = part.accumulate(reduce, next[slot]);
      }
      scf::YieldOp::create(builder, loc, next);
    };
    return Carried(scf::ForOp::create(builder, loc, begin, end, number(count), partials, step).getResults());
  };
  Carried totals = emitLoopNest(builder, loc, sizes, inits, [&](ValueRange outer, ValueRange carried) {
    Carried next = emitSteps(outer, number(0), whole, chains, carried);
    return whole == length ? next : emitSteps(outer, whole, length, 1, next);
  });
  for (size_t slot = totals.size(); slot-- > parts.size();)
    totals[slot - parts.size()] =
        combine(builder, loc, reduce.getCombiner(), totals[slot - parts.size()], totals[slot]);
  for (auto [part, total] : llvm::zip_first(parts, totals))
    part.vectors[reduce] = total;
}

Value Widener::maskOf(Value count, int64_t among) {
  // 32 bits are enough, and take half the registers.
  mlir::Type narrow = builder.getI32Type();
  Value numbers = arith::ConstantOp::create(
      builder, loc,
      builder.getI32VectorAttr(llvm::to_vector(llvm::seq<int32_t>(0, static_cast<int32_t>(among)))));
  Value limit = builder.createOrFold<vec::BroadcastOp>(
      loc, numbers.getType(), builder.createOrFold<arith::TruncIOp>(loc, narrow, count));
  return builder.createOrFold<arith::CmpIOp>(loc, arith::CmpIPredicate::slt, numbers, limit);
}

Value Widener::splat(Value scalar) {
  return builder.createOrFold<vec::BroadcastOp>(loc, widened(scalar.getType()), scalar);
}

Value Widener::laneNumbers() {
  return arith::ConstantOp::create(builder, loc,
                                   builder.getI64VectorAttr(llvm::to_vector(llvm::seq<int64_t>(0, width))));
}

Value Widener::zeros(mlir::Type type) {
  return arith::ConstantOp::create(builder, loc, builder.getZeroAttr(type));
}

Value Widener::any(Value flags) {
  return vec::ReductionOp::create(builder, loc, vec::CombiningKind::OR, flags);
}

Value Widener::stride(Value value) {
  Lane lane = lanes.of(value);
  return lane.isUniform() || lane.stride ? emitIndex(builder, loc, lane.stride.value_or(0))
                                         : strides.at(value);
}

Value Widener::vector(Value value) {
  Lane lane = lanes.of(value);
  if (lane.kind == Lane::Kind::Varying)
    return vectors.at(value);
  if (lane.isUniform())
    return splat(scalar(value));
  Value distances = builder.createOrFold<arith::MulIOp>(loc, laneNumbers(), splat(stride(value)));
  return builder.createOrFold<arith::AddIOp>(loc, splat(scalar(value)), distances);
}

Carried Widener::convert(ValueRange values, ValueRange receivers) {
  Carried converted;
  for (auto [value, receiver] : llvm::zip(values, receivers))
    converted.push_back(lanes.of(receiver).isUniform() ? scalar(value) : vector(value));
  return converted;
}

void Widener::bind(ValueRange receivers, ValueRange values) {
  for (auto [receiver, value] : llvm::zip_equal(receivers, values)) {
    if (lanes.of(receiver).isUniform())
      scalars.map(receiver, value);
    else
      vectors[receiver] = value;
  }
}

Carried Widener::emitBlock(Block &block, ValueRange receivers) {
  for (Operation &op : block.without_terminator())
    emit(&op);
  return convert(block.getTerminator()->getOperands(), receivers);
}

void Widener::emit(Operation *op) {
  loc = op->getLoc();
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](AllocOp alloc) {
        Value count = emitIndex(builder, loc, width);
        llvm::cast<AllocOp>(builder.clone(*op, scalars)).getSizesMutable().append(count);
      })
      .Case([&](FreeOp) { builder.clone(*op, scalars); })
      .Case([&](LoadOp load) { emitLoad(load); })
      .Case([&](StoreOp store) { emitStore(store); })
      .Case([&](CheckOp check) { emitCheck(check); })
      .Case<ParallelOp, ReduceOp>([&](Operation *) { emitNest(op); })
      .Case([&](scf::ForOp loop) { emitFor(loop); })
      .Case([&](scf::WhileOp loop) { emitWhile(loop); })
      .Case([&](scf::IfOp branch) { emitIf(branch); })
      .Default([&](Operation *) { emitArithmetic(op); });
}

void Widener::emitArithmetic(Operation *op) {
  Value result = op->getResult(0);
  Lane lane = lanes.of(result);
  auto apply = [&](ValueRange operands, mlir::Type type) {
    mlir::OperationState state(loc, op->getName(), operands, type, op->getAttrs());
    return builder.create(state)->getResult(0);
  };
  if (lane.kind != Lane::Kind::Varying) {
    builder.clone(*op, scalars);
    if (lane.isLinear() && !lane.stride) {
      auto factor = [&](Value v) {
        return llvm::isa<arith::MulIOp>(op) && lanes.of(v).isUniform() ? scalar(v) : stride(v);
      };
      Value step = apply(llvm::map_to_vector(op->getOperands(), factor), result.getType());
      strides[result] = step;
    }
    return;
  }

  auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) { return vector(operand); });
  if (!llvm::isa<LibmOp>(op)) {
    vectors[result] = apply(operands, widened(result.getType()));
    return;
  }
  SmallVector<Value> elements;
  for (int64_t i = 0; i < width; ++i)
    elements.push_back(
        apply(llvm::map_to_vector(
                  operands, [&](Value v) -> Value { return vec::ExtractOp::create(builder, loc, v, i); }),
              result.getType()));
  vectors[result] = vec::FromElementsOp::create(builder, loc, widened(result.getType()), elements);
}

void Widener::emitNest(Operation *op) {
  Block &body = op->getRegion(0).front();
  auto reduce = llvm::dyn_cast<ReduceOp>(op);
  if (plan.rows.isReducedAlong(op))
    return emitAlongRows(reduce);
  Carried inits;
  if (reduce) {
    mlir::Type type = lanes.of(reduce).isUniform() ? reduce.getType() : widened(reduce.getType());
    inits.push_back(identityOf(builder, loc, reduce.getCombiner(), type));
  }
  auto sizes = llvm::map_to_vector(op->getOperands(), [&](Value size) { return scalar(size); });
  bool hasTiles = llvm::any_of(body, [&](Operation &inner) { return isTiled(&inner); });
  auto step = [&](ValueRange carried) {
    Carried terms = emitBlock(body, op->getResults());
    return reduce ? Carried{combine(builder, loc, reduce.getCombiner(), carried[0], terms[0])} : terms;
  };
  bind(op->getResults(), emitLoopNest(builder, loc, ArrayRef(sizes).drop_back(hasTiles), inits,
                                      [&](ValueRange index, ValueRange carried) {
                                        scalars.map(body.getArguments().drop_back(hasTiles), index);
                                        return hasTiles ? emitInTiles(op, carried, step) : step(carried);
                                      }));
}

void Widener::emitFor(scf::ForOp loop) {
  bool diverges = lanes.diverges(loop);
  Value begin = scalar(loop.getLowerBound()), ends = diverges ? vector(loop.getUpperBound()) : Value();
  if (diverges && mask)
    ends = arith::SelectOp::create(builder, loc, mask, ends, splat(begin));
  Value end = diverges ? vec::ReductionOp::create(builder, loc, vec::CombiningKind::MAXSI, ends)
                       : scalar(loop.getUpperBound());
  auto step = [&](mlir::OpBuilder &, Location at, Value i, ValueRange carried) {
    scalars.map(loop.getInductionVar(), i);
    bind(loop.getRegionIterArgs(), carried);
    llvm::SaveAndRestore<Value> ownMask(
        mask,
        diverges ? arith::CmpIOp::create(builder, at, arith::CmpIPredicate::slt, splat(i), ends) : mask);
    llvm::SaveAndRestore hasDiverged(diverged, diverged || diverges);
    Carried next = emitBlock(*loop.getBody(), loop.getResults());
    for (auto [value, before] : llvm::zip_equal(next, carried))
      value = diverges ? arith::SelectOp::create(builder, at, mask, value, before) : value;
    scf::YieldOp::create(builder, at, next);
  };
  bind(loop.getResults(), scf::ForOp::create(builder, loc, begin, end, scalar(loop.getStep()),
                                             convert(loop.getInitArgs(), loop.getResults()), step)
                              .getResults());
}

void Widener::emitWhile(scf::WhileOp loop) {
  Carried inits = convert(loop.getInits(), loop.getResults());
  // The lanes whose condition holds, of those that came to the loop.
  auto running = [&] {
    Value holds = vector(loop.getConditionOp().getCondition());
    return mask ? arith::SelectOp::create(builder, loc, mask, holds, zeros(holds.getType())) : holds;
  };
  auto test = [&](mlir::OpBuilder &, Location at, ValueRange carried) {
    bind(loop.getBeforeArguments(), carried);
    scf::ConditionOp::create(
        builder, at, lanes.diverges(loop) ? any(running()) : scalar(loop.getConditionOp().getCondition()),
        carried);
  };
  auto step = [&](mlir::OpBuilder &, Location at, ValueRange carried) {
    bind(loop.getBeforeArguments(), carried);
    bind(loop.getAfterArguments(), carried);
    llvm::SaveAndRestore ownMask(mask, lanes.diverges(loop) ? running() : mask);
    llvm::SaveAndRestore hasDiverged(diverged, diverged || lanes.diverges(loop));
    Carried next = emitBlock(*loop.getAfterBody(), loop.getResults());
    // A lane that has stopped keeps its results and its condition. What else it holds is never used, and need
    // not wait for the mask.
    for (auto [value, before, result, argument] :
         llvm::zip_equal(next, carried, loop.getResults(), loop.getBeforeArguments()))
      if (lanes.diverges(loop) && (!result.use_empty() || argument == loop.getConditionOp().getCondition()))
        value = arith::SelectOp::create(builder, at, mask, value, before);
    scf::YieldOp::create(builder, at, next);
  };
  bind(loop.getResults(),
       scf::WhileOp::create(builder, loc, ValueRange(inits).getTypes(), inits, test, step).getResults());
}

void Widener::emitIf(scf::IfOp branch) {
  auto side = [&](Region &region) {
    return [this, &region, branch](mlir::OpBuilder &, Location at) {
      scf::YieldOp::create(builder, at,
                           region.empty() ? Carried() : emitBlock(region.front(), branch->getResults()));
    };
  };
  if (lanes.of(branch.getCondition()).isUniform()) {
    auto wide = scf::IfOp::create(builder, loc, scalar(branch.getCondition()), side(branch.getThenRegion()),
                                  side(branch.getElseRegion()));
    return bind(branch.getResults(), wide.getResults());
  }

  Value condition = vector(branch.getCondition()), outerMask = mask;
  bool wasDiverged = std::exchange(diverged, true);
  auto skipped = [&](mlir::OpBuilder &, Location at) {
    scf::YieldOp::create(builder, at, llvm::map_to_vector(branch.getResultTypes(), [&](mlir::Type type) {
                           return zeros(widened(type));
                         }));
  };
  // A side that no lane takes must not run, since its uniform loads and checks have no mask.
  auto run = [&](Region &region, Value taken) -> Carried {
    if (region.empty() || llvm::hasSingleElement(region.front()))
      return region.empty() ? Carried() : emitBlock(region.front(), branch->getResults());
    mask =
        outerMask ? arith::SelectOp::create(builder, loc, outerMask, taken, zeros(taken.getType())) : taken;
    return Carried(scf::IfOp::create(builder, loc, any(mask), side(region), skipped).getResults());
  };
  Carried onTrue = run(branch.getThenRegion(), condition);
  Carried onFalse = run(branch.getElseRegion(), arith::CmpIOp::create(builder, loc, arith::CmpIPredicate::eq,
                                                                      condition, zeros(condition.getType())));
  mask = outerMask;
  diverged = wasDiverged;
  for (auto [result, a, b] : llvm::zip_equal(branch.getResults(), onTrue, onFalse))
    vectors[result] = arith::SelectOp::create(builder, loc, condition, a, b);
}

void Widener::emitCheck(CheckOp check) {
  if (!diverged &&
      llvm::all_of(check->getOperands(), [&](Value value) { return lanes.of(value).isUniform(); })) {
    builder.clone(*check, scalars);
    return;
  }
  Value holds = vector(check.getCondition()), none = zeros(holds.getType());
  Value fails = arith::CmpIOp::create(builder, loc, arith::CmpIPredicate::eq, holds, none);
  if (mask)
    fails = arith::SelectOp::create(builder, loc, mask, fails, none);
  scf::IfOp::create(builder, loc, any(fails), [&](mlir::OpBuilder &, Location at) {
    SmallVector<Value> values;
    for (Value value : check.getValues()) {
      Value all = vector(value), first = vec::ExtractOp::create(builder, at, all, width - 1);
      for (int64_t i = width - 1; i-- > 0;)
        first = arith::SelectOp::create(builder, at, vec::ExtractOp::create(builder, at, fails, i),
                                        vec::ExtractOp::create(builder, at, all, i), first);
      values.push_back(first);
    }
    CheckOp::create(builder, at, zeros(builder.getI1Type()), check.getMessage(), values);
    scf::YieldOp::create(builder, at);
  });
}

Value Widener::privateOffset(Value offset) {
  Value count = emitIndex(builder, loc, width);
  if (lanes.of(offset).isUniform())
    return builder.createOrFold<arith::MulIOp>(loc, scalar(offset), count);
  return arith::AddIOp::create(
      builder, loc, arith::MulIOp::create(builder, loc, vector(offset), splat(count)), laneNumbers());
}

void Widener::emitLoad(LoadOp load) {
  if (lanes.of(load).isUniform()) {
    builder.clone(*load, scalars);
    return;
  }
  Value buffer = scalar(load.getBuffer()), offset = load.getOffset();
  Lane lane = lanes.of(offset);
  mlir::Type type = widened(load.getType());
  if (const Rows::Run *run = width == plan.rows.width ? plan.rows.runOf(load) : nullptr)
    return emitRun(*run, load);
  Value result;
  if (isTiled(load)) {
    result = LoadOp::create(builder, loc, type, tiles.at(load).first, tiles.at(load).second, nullptr);
  } else if (lanes.isPrivate(load.getBuffer())) {
    result =
        LoadOp::create(builder, loc, type, buffer, privateOffset(offset), lane.isUniform() ? Value() : mask);
  } else if (lane.isConsecutive()) {
    result = LoadOp::create(builder, loc, type, buffer, scalar(offset), mask);
  } else if (lane.isLinear() && !diverged) {
    SmallVector<Value> elements;
    for (int64_t i = 0; i < width; ++i)
      elements.push_back(LoadOp::create(builder, loc, load.getType(), buffer, inLane(offset, i), nullptr));
    result = vec::FromElementsOp::create(builder, loc, type, elements);
  } else {
    result = LoadOp::create(builder, loc, type, buffer, vector(offset), mask);
  }
  vectors[load] = result;
}

void Widener::storeFirst(Value value, Value buffer, Value offset, Value count) {
  auto store = [&](bool isWhole) {
    StoreOp::create(builder, loc, value, buffer, offset, isWhole ? Value() : maskOf(count, width));
  };
  if (!count || constantOf(count) || plan.maskedStoresAreFast)
    return store(!count);
  auto side = [&](bool isWhole) {
    return [&, isWhole](mlir::OpBuilder &, Location at) {
      store(isWhole);
      scf::YieldOp::create(builder, at);
    };
  };
  Value isFull =
      arith::CmpIOp::create(builder, loc, arith::CmpIPredicate::eq, count, emitIndex(builder, loc, width));
  scf::IfOp::create(builder, loc, isFull, side(true), side(false));
}

void Widener::emitStore(StoreOp store) {
  Value buffer = scalar(store.getBuffer()), offset = store.getOffset(), value = vector(store.getValue());
  Lane lane = lanes.of(offset);
  if (isTiled(store)) {
    StoreOp::create(builder, loc, value, tiles.at(store).first, tiles.at(store).second, nullptr);
  } else if (lanes.isPrivate(store.getBuffer())) {
    Value position = privateOffset(offset);
    if (lane.isUniform() && diverged)
      value =
          arith::SelectOp::create(builder, loc, mask, value,
                                  LoadOp::create(builder, loc, value.getType(), buffer, position, nullptr));
    StoreOp::create(builder, loc, value, buffer, position, lane.isUniform() ? Value() : mask);
  } else if (lane.isConsecutive() && !diverged) {
    storeFirst(value, buffer, scalar(offset), active);
  } else if (lane.isConsecutive()) {
    StoreOp::create(builder, loc, value, buffer, scalar(offset), mask);
  } else if (lane.isLinear() && !diverged) {
    // Backwards, so that the last lane in use overwrites what the idle ones put in its place.
    for (int64_t i = width; i-- > 0;)
      StoreOp::create(builder, loc, vec::ExtractOp::create(builder, loc, value, i), buffer, inLane(offset, i),
                      nullptr);
  } else {
    StoreOp::create(builder, loc, value, buffer, vector(offset), mask);
  }
}

} // namespace cofactor
