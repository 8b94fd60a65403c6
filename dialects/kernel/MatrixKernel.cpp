#include "dialects/kernel/MatrixKernel.h"

namespace cofactor::kernel {

void either(Scalar condition, llvm::function_ref<void()> onTrue, llvm::function_ref<void()> onFalse) {
  auto side = [](llvm::function_ref<void()> body) {
    return [body] {
      body();
      return Scalars();
    };
  };
  condition.emitter->branch(condition, side(onTrue), side(onFalse));
}

void noteInlineKernel(const Emitter &emitter, StringRef algorithm) {
  if (emitter.target().offloadsKernels)
    mlir::emitRemark(emitter.loc) << "kernel: the fallback `" << algorithm << "`, inline";
}

void chooseKernel(const MatrixJob &job, llvm::function_ref<void(Scalar)> portable,
                  llvm::function_ref<void(RoutineCall &)> addArguments) {
  Emitter &e = *job.isSmall.emitter;
  StringRef algorithm = recordOf(job.routine).name;
  auto run = [&](Index i) { portable(i[0]); };
  auto prepared = [&] {
    RoutineCall call(e, job.routine);
    addArguments(call);
    return call;
  };
  if (!e.target().offloadsKernels)
    return either(job.isSmall, [&] { e.parallel(e.size(job.runCount), run); }, [&] { prepared().emit(); });
  if (isKnownAtMost(job.side, largestInRegisters)) {
    noteInlineKernel(e, algorithm);
    return e.parallel(e.size(job.runCount), run);
  }
  // Only the host can call a routine. Without the call, a loop around this can stay in one GPU kernel.
  constexpr int64_t largestWithoutCall = 32;
  e.when(isKnownAtMost(job.side, largestWithoutCall) ? e.integer(1, DType::Bool) : prepared().offer(),
         [&] { e.parallelRuns(algorithm, e.size(job.runCount), run); });
}

Size boundedBy(int64_t limit, const Emitter &emitter, const Size &size) {
  return emitter.target().offloadsKernels ? size : min(size, limit);
}

Array boundedBy(int64_t limit, Array matrix) {
  for (Size &size : matrix.shape)
    size = boundedBy(limit, *matrix.emitter, size);
  return matrix;
}

RoutineCall &RoutineCall::integers(ArrayRef<Size> values) {
  arguments.append(valuesOf(e.sizes(values)));
  return *this;
}

RoutineCall &RoutineCall::reads(const Array &array) {
  Layout layout = *(array.layout ? array : copied(array)).layout;
  arguments.append({layout.buffer.value, layout.offset.value});
  return integers(layout.strides);
}

RoutineCall &RoutineCall::writes(const Array &array) {
  arguments.append({array.layout->buffer.value, array.layout->offset.value});
  return *this;
}

void RoutineCall::emit() { CallOp::create(e.builder, e.loc, mlir::Type(), routine, arguments); }

Scalar RoutineCall::offer() {
  return e.wrap(CallOp::create(e.builder, e.loc, e.builder.getI1Type(), routine, arguments).getDeclined());
}

Array allocateLike(const Array &model, const Shape &shape) {
  return Array::in(*model.emitter, model.emitter->allocate(model.dtype, shape), shape);
}

Array computed(const Array &model, const Shape &shape, Array::Element element) {
  return {*model.emitter, model.dtype, shape, std::move(element)};
}

Array identityLike(const Array &model, const Size &rows, const Size &columns) {
  return computed(model, {rows, columns},
                  [dtype = model.dtype](Index i) { return equal(i[0], i[1]).as(dtype); });
}

Scalar powerOfTwoBelow(Scalar magnitude) {
  Emitter &e = *magnitude.emitter;
  bool isSingle = magnitude.dtype == DType::F32;
  DType bits = isSingle ? DType::I32 : DType::I64;
  int64_t leastExponent = int64_t{1} << (isSingle ? 23 : 52),
          exponents = leastExponent * (isSingle ? 0xff : 0x7ff);
  Scalar exponent = reinterpreted(magnitude, bits) & e.integer(exponents, bits);
  return reinterpreted(maximum(exponent, e.integer(leastExponent, bits)), magnitude.dtype);
}

Scalar subtractProducts(const Workspace &loops, Scalar start, Scalar begin, Scalar end,
                        llvm::function_ref<std::pair<Scalar, Scalar>(Scalar)> factors) {
  if (loops.isSharedByThreads())
    return start - start.emitter->reduce(Combiner::Sum, start.dtype, maximum(end - begin, 0), [&](Index i) {
      auto [left, right] = factors(begin + i[0]);
      return fusibleProduct(left, right);
    });
  return loops.carry(begin, end, start, [&](Scalar i, Index rest) {
    auto [left, right] = factors(i);
    return Scalars{fusibleDifference(rest[0], fusibleProduct(left, right))};
  })[0];
}

} // namespace cofactor::kernel
