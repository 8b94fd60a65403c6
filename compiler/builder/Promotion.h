// NumPy 2's rules for the dtype of a result.
#pragma once

#include "compiler/builder/Object.h"

namespace cofactor {

/// A weak type is bool, i64 or f64, and yields to any other type of its kind or a higher one.
struct NumberType {
  DType dtype = DType::Bool;
  bool weak = true;

  static NumberType of(const Object &number) { return {number.dtype(), number.isWeak()}; }
  friend bool operator==(NumberType, NumberType) = default;
};

/// 0 for bool, 1 for integers and 2 for floats.
constexpr int kindOf(DType dtype) { return isFloat(dtype) ? 2 : isInteger(dtype) ? 1 : 0; }

DType promote(DType a, DType b);
NumberType promote(NumberType a, NumberType b);
NumberType commonType(ArrayRef<Object> numbers);
/// The dtype in which a function such as `exp` takes `dtype`. Where NumPy has f16, this is f32.
DType floatFor(DType dtype);
bool fitsIn(WideInt value, DType dtype);
/// The least and the greatest value of an integer dtype.
std::pair<WideInt, WideInt> limitsOf(DType dtype);

} // namespace cofactor
