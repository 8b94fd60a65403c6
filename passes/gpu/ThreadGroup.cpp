#include "passes/gpu/ThreadGroup.h"

#include "llvm/ADT/TypeSwitch.h"

namespace cofactor::gpu {

namespace scf = mlir::scf;

/// The low bits of a block's key tell its threads apart.
static constexpr int64_t keysPerBlock = 1 << 24;

void cloneControl(mlir::OpBuilder &builder, Operation *op, mlir::IRMapping &values,
                  llvm::function_ref<void(Block &)> fill) {
  Operation *copy = builder.cloneWithoutRegions(*op, values);
  copy->setDiscardableAttrs(ArrayRef<mlir::NamedAttribute>());
  for (auto [from, to] : llvm::zip_equal(op->getRegions(), copy->getRegions())) {
    for (Block &block : from) {
      mlir::OpBuilder::InsertionGuard guard(builder);
      Block *made = builder.createBlock(&to);
      for (mlir::BlockArgument argument : block.getArguments())
        values.map(argument, made->addArgument(argument.getType(), argument.getLoc()));
      fill(block);
      builder.clone(*block.getTerminator(), values);
    }
  }
}

ThreadGroup::Accesses ThreadGroup::Accesses::in(Operation *op) {
  Accesses accesses;
  op->walk([&](Operation *inner) {
    auto store = llvm::dyn_cast<StoreOp>(inner);
    auto atomic = llvm::dyn_cast<AtomicOp>(inner);
    if (auto load = llvm::dyn_cast<LoadOp>(inner))
      accesses.reads.insert(load.getBuffer());
    if (!store && !atomic)
      return;
    Operation *scope = inner;
    while (scope != op && !isWide(scope))
      scope = scope->getParentOp();
    (isWide(scope) ? accesses.writes : accesses.writesOfThreadZero)
        .insert(store ? store.getBuffer() : atomic.getBuffer());
  });
  return accesses;
}

ThreadGroup::Accesses ThreadGroup::Accesses::in(Block *block) {
  Accesses accesses;
  for (Operation &op : *block)
    accesses.add(in(&op));
  return accesses;
}

void ThreadGroup::Accesses::add(const Accesses &other) {
  reads.insert_range(other.reads);
  writes.insert_range(other.writes);
  writesOfThreadZero.insert_range(other.writesOfThreadZero);
}

bool ThreadGroup::Accesses::conflictsWith(const Accesses &later) const {
  auto meet = [](const auto &a, const auto &b) {
    return llvm::any_of(b, [&](Value buffer) { return a.contains(buffer); });
  };
  return meet(writes, later.reads) || meet(writesOfThreadZero, later.reads) || meet(reads, later.writes) ||
         meet(writes, later.writes) || meet(writesOfThreadZero, later.writes) ||
         meet(reads, later.writesOfThreadZero) || meet(writes, later.writesOfThreadZero);
}

void ThreadGroup::barrier() {
  k.barrier();
  pending = {};
}

void ThreadGroup::prepareFor(const Accesses &accesses) {
  if (!isWholeBlock)
    return;
  if (pending.conflictsWith(accesses))
    barrier();
  pending.add(accesses);
}

std::pair<Buffer, Scalar> ThreadGroup::element(Value buffer, Value offset) {
  mlir::Type type = llvm::cast<BufferType>(buffer.getType()).getElementType();
  Buffer mapped{values.lookup(buffer),
                e.wrap(e.constant(e.builder.getZeroAttr(type), DType::I64).value).dtype};
  Portion portion = portions.lookup(buffer);
  return {mapped, portion.step.value ? portion.first + scalar(offset) * portion.step : scalar(offset)};
}

void ThreadGroup::emitAlloc(AllocOp alloc) {
  auto dtype = static_cast<DType>(alloc.getDtype());
  std::optional<Buffer> buffer;
  if (std::optional<int64_t> bytes = alloc.getStaticBytes()) {
    int64_t count = *bytes / static_cast<int64_t>(byteSize(dtype));
    buffer = isWholeBlock ? k.shared(dtype, count) : k.local(dtype, count);
  }
  Portion &portion = portions[alloc] = {.isPrivate = !isWholeBlock};
  if (!buffer) {
    Emitter &host = k.host();
    Scalar count = host.integer(1);
    for (Value size : alloc.getSizes())
      count = count * host.wrap(onHost.lookup(size));
    buffer = k.scratch(dtype, count, isWholeBlock ? 1 : k.threads);
    // The buffers of single threads are interleaved, so that a warp's accesses coalesce.
    auto threads = static_cast<double>(k.threads);
    portion.first = isWholeBlock ? k.block * k.import(count) : k.block * threads + k.thread;
    portion.step = isWholeBlock ? e.integer(1) : k.blocks * threads;
  }
  values.map(alloc.getBuffer(), buffer->value);
}

void ThreadGroup::emitWrite(Operation *op, Value value, Value buffer, Value offset) {
  prepareFor(Accesses::in(op));
  e.when(isWholeBlock ? equal(k.thread, 0) : e.integer(1, DType::Bool), [&] {
    auto [target, position] = element(buffer, offset);
    auto atomic = llvm::dyn_cast<AtomicOp>(op);
    Value stored = values.lookup(value);
    if (atomic && !portions.lookup(buffer).isPrivate)
      return (void)AtomicOp::create(e.builder, e.loc, atomic.getCombiner(), stored, target.value,
                                    position.value);
    if (atomic)
      stored = combine(e.builder, e.loc, atomic.getCombiner(), e.load(target, position).value, stored);
    e.store(target, position, e.wrap(stored));
  });
}

void ThreadGroup::emitCheck(CheckOp check) {
  e.when(~scalar(check.getCondition()), [&] {
    k.report(check, key, scalars(check.getValues()));
    if (escape)
      e.combineAtomically(Combiner::Max, escape->flag, e.integer(0), e.integer(1, escape->flag.dtype));
    ExitOp::create(e.builder, e.loc, escape ? escape->label : nullptr);
  });
}

void ThreadGroup::emitBody(Block &body) {
  for (Operation &op : body.without_terminator())
    emit(&op);
}

Scalar ThreadGroup::emitIteration(Operation *loop, Index index) {
  Block &body = loop->getRegion(0).front();
  values.map(body.getArguments(), valuesOf(index));
  emitBody(body);
  return loop->getNumResults() ? scalar(body.getTerminator()->getOperand(0)) : Scalar();
}

/// Adds a term to the total of a reduction. A parallel loop has none, and carries a dummy.
static Scalar accumulate(Operation *loop, Scalar total, Scalar term) {
  Emitter &e = *total.emitter;
  auto reduce = llvm::dyn_cast<ReduceOp>(loop);
  return reduce ? e.wrap(combine(e.builder, e.loc, reduce.getCombiner(), total.value, term.value)) : total;
}

Scalar ThreadGroup::emitInTurn(Operation *loop, Scalars index, Scalar total) {
  if (index.size() == loop->getNumOperands())
    return accumulate(loop, total, emitIteration(loop, index));
  return e.carry(e.integer(0), scalar(loop->getOperand(index.size())), total, [&](Scalar i, Index before) {
    index.push_back(i);
    return Scalars{emitInTurn(loop, index, before[0])};
  })[0];
}

Scalar ThreadGroup::emitStrided(Operation *loop, Scalar first, Scalar step, Scalar total,
                                llvm::function_ref<Scalar(Scalar)> keyOf) {
  Scalars sizes =
      llvm::map_to_vector<4>(loop->getOperands(), [&](Value size) { return maximum(scalar(size), 0); });
  Scalar outerKey = key;
  total = e.carry(first, productOf(e, sizes), total, [&](Scalar position, Index before) {
    llvm::cast<scf::ForOp>(position.value.getParentBlock()->getParentOp()).setStep(step.value);
    key = keyOf(position);
    return Scalars{accumulate(loop, before[0], emitIteration(loop, unflatten(position, sizes)))};
  })[0];
  key = outerKey;
  return total;
}

/// Whether a block should run the iterations of `loop` one after another, and divide the loops inside each
/// among its threads. Otherwise it divides the iterations of `loop` itself.
static bool sharesInnerLoops(Operation *loop) {
  constexpr double fewTerms = 8, fewIterations = 16, widerBy = 4, largestOfThread = 8 << 10;
  double count = mostOf(loop->getOperands());
  return count <= (llvm::isa<ReduceOp>(loop) && mlir::isMemoryEffectFree(loop) ? fewTerms : 1) ||
         (count < fewIterations && widestInside(loop) >= widerBy * count) || anyOp(loop, [&](Operation *op) {
           auto alloc = llvm::dyn_cast<AllocOp>(op);
           return alloc && mostOf(alloc.getSizes()) * sizeof(double) > largestOfThread;
         });
}

void ThreadGroup::emitWide(Operation *loop) {
  auto reduce = llvm::dyn_cast<ReduceOp>(loop);
  Scalar total =
      reduce ? e.wrap(identityOf(e.builder, e.loc, reduce.getCombiner(), reduce.getType())) : e.integer(0);
  if (!isWholeBlock || sharesInnerLoops(loop)) {
    if (isWholeBlock)
      pending.add(Accesses::in(&loop->getRegion(0).front()));
    Accesses before = pending;
    total = emitInTurn(loop, {}, total);
    pending.add(before);
  } else {
    prepareFor(Accesses::in(loop));
    // A thread that fails skips its other iterations, and the block must not go on without their results. It
    // still comes to the barrier, which orders the writes only of the threads that take part in it.
    if (anyOp(loop, llvm::IsaPred<CheckOp>)) {
      escape = {k.flag(), k.newLabel()};
      barrier();
      e.when(equal(k.thread, 0),
             [&] { e.store(escape->flag, e.integer(0), e.integer(0, escape->flag.dtype)); });
      barrier();
    }
    isWholeBlock = false;
    total =
        emitStrided(loop, k.thread, e.integer(k.threads), total, [outer = key - k.thread](Scalar position) {
          return outer + (position & (keysPerBlock - 1));
        });
    isWholeBlock = true;
    if (std::optional<Escape> ended = std::exchange(escape, std::nullopt)) {
      ResumeOp::create(e.builder, e.loc, ended->label);
      barrier();
      e.when(notEqual(e.load(ended->flag, e.integer(0)), 0),
             [&] { ExitOp::create(e.builder, e.loc, nullptr); });
    }
    if (reduce) {
      total = k.combineBlock(reduce.getCombiner(), total);
      pending = {};
    }
  }
  if (reduce)
    values.map(reduce.getResult(), total.value);
}

void ThreadGroup::emitGridLoop(ParallelOp op) {
  e.loc = op.getLoc();
  auto threads = static_cast<double>(k.threads);
  if (!isWholeBlock)
    return (void)emitStrided(op, k.block * threads + k.thread, k.blocks * threads, e.integer(0),
                             [](Scalar position) { return position; });
  // The iterations are independent. But a block reuses its own buffers from one iteration to the next, so
  // only accesses to those can need a barrier.
  pending = Accesses::in(&op.getBody().front());
  for (auto *buffers : {&pending.reads, &pending.writes, &pending.writesOfThreadZero})
    for (Value buffer : llvm::to_vector(*buffers))
      if (isOutside(buffer, op))
        buffers->erase(buffer);
  emitStrided(op, k.block, k.blocks, e.integer(0),
              [&](Scalar position) { return position * keysPerBlock + k.thread; });
}

void ThreadGroup::emitControl(Operation *op) {
  if (isWholeBlock && !llvm::isa<scf::IfOp>(op))
    pending.add(Accesses::in(op));
  Accesses before = pending, after = pending;
  cloneControl(e.builder, op, values, [&](Block &block) {
    pending = before;
    emitBody(block);
    after.add(pending);
  });
  pending = std::move(after);
}

void ThreadGroup::emit(Operation *op) {
  e.loc = op->getLoc();
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](AllocOp alloc) { emitAlloc(alloc); })
      .Case([&](FreeOp) {})
      .Case([&](LoadOp load) {
        prepareFor(Accesses::in(load));
        auto [buffer, position] = element(load.getBuffer(), load.getOffset());
        values.map(load.getResult(), e.load(buffer, position).value);
      })
      .Case<StoreOp, AtomicOp>(
          [&](auto write) { emitWrite(write, write.getValue(), write.getBuffer(), write.getOffset()); })
      .Case([&](CheckOp check) { emitCheck(check); })
      .Case([&](CallOp call) { values.map(call.getDeclined(), e.integer(1, DType::Bool).value); })
      .Case<ParallelOp, ReduceOp>([&](Operation *loop) { emitWide(loop); })
      .Default(
          [&](Operation *) { op->getNumRegions() ? emitControl(op) : (void)e.builder.clone(*op, values); });
}

void ThreadGroup::finish(llvm::function_ref<void()> stores) {
  if (isWholeBlock)
    barrier();
  e.when(equal(k.thread, 0), stores);
}

} // namespace cofactor::gpu
