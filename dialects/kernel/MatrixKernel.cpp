#include "dialects/kernel/MatrixKernel.h"

namespace cofactor::kernel {

void chooseKernel(Scalar isSmall, llvm::function_ref<void()> portable, llvm::function_ref<void()> routine) {
  auto side = [](llvm::function_ref<void()> body) {
    return [body] {
      body();
      return Scalars();
    };
  };
  isSmall.emitter->branch(isSmall, side(portable), side(routine));
}

Array boundedBy(int64_t limit, Array matrix) {
  for (Size &size : matrix.shape)
    size = min(size, limit);
  return matrix;
}

RoutineCall::RoutineCall(Emitter &emitter, StringRef routine, DType dtype) : e(emitter), routine(routine) {
  integers({static_cast<int64_t>(dtype)});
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
  written.push_back(static_cast<int64_t>(arguments.size()));
  arguments.append({array.layout->buffer.value, array.layout->offset.value});
  return *this;
}

void RoutineCall::emit() { CallOp::create(e.builder, e.loc, routine, arguments, written); }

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

Scalar sqrt(Scalar a) { return a.emitter->pure<mlir::math::SqrtOp>(a.dtype, a.value); }

Scalar copySign(Scalar magnitude, Scalar sign) {
  return sign.emitter->pure<mlir::math::CopySignOp>(sign.dtype, magnitude.value, sign.value);
}

double epsilonOf(DType dtype) {
  return dtype == DType::F32 ? std::numeric_limits<float>::epsilon() : std::numeric_limits<double>::epsilon();
}

Scalar powerOfTwoBelow(Scalar magnitude) {
  Emitter &e = *magnitude.emitter;
  auto reinterpreted = [&](Scalar x, DType dtype) {
    return e.pure<mlir::arith::BitcastOp>(dtype, e.typeOf(dtype), x.value);
  };
  bool isSingle = magnitude.dtype == DType::F32;
  DType bits = isSingle ? DType::I32 : DType::I64;
  int64_t leastExponent = int64_t{1} << (isSingle ? 23 : 52),
          exponents = leastExponent * (isSingle ? 0xff : 0x7ff);
  Scalar exponent = reinterpreted(magnitude, bits) & e.integer(exponents, bits);
  return reinterpreted(maximum(exponent, e.integer(leastExponent, bits)), magnitude.dtype);
}

Scalar subtractProducts(const Workspace &loops, Scalar start, Scalar begin, Scalar end,
                        llvm::function_ref<std::pair<Scalar, Scalar>(Scalar)> factors) {
  return loops.carry(begin, end, start, [&](Scalar i, Index rest) {
    auto [left, right] = factors(i);
    return Scalars{fusibleDifference(rest[0], fusibleProduct(left, right))};
  })[0];
}

} // namespace cofactor::kernel
