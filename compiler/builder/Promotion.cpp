#include "compiler/builder/Promotion.h"

namespace cofactor {

DType promote(DType a, DType b) {
  // The enumeration runs through bool, signed, unsigned and float, each from narrow to wide.
  auto [low, high] = std::minmax(a, b);
  if (isFloat(high))
    return std::max(floatFor(low), high);
  if (!isSigned(low) || !isUnsigned(high))
    return high;
  if (high == DType::U64)
    return DType::F64;
  return std::max(low, high == DType::U8 ? DType::I16 : high == DType::U16 ? DType::I32 : DType::I64);
}

NumberType promote(NumberType a, NumberType b) {
  if (a.weak == b.weak)
    return {promote(a.dtype, b.dtype), a.weak};
  auto [weak, strong] = a.weak ? std::pair(a, b) : std::pair(b, a);
  return {kindOf(weak.dtype) <= kindOf(strong.dtype) ? strong.dtype : weak.dtype, false};
}

NumberType commonType(ArrayRef<Object> numbers) {
  NumberType weak;
  SmallVector<DType> strong;
  for (const Object &number : numbers) {
    if (number.isWeak())
      weak = promote(weak, NumberType::of(number));
    else
      strong.push_back(number.dtype());
  }
  if (strong.empty())
    return weak;
  // Promotion is not associative: i8 and u16 each fit an f32, but together they make an i32, which does not.
  DType result = *llvm::max_element(strong);
  for (DType dtype : strong)
    result = promote(result, dtype);
  return promote(weak, {result, false});
}

DType floatFor(DType dtype) {
  return isFloat(dtype) ? dtype : byteSize(dtype) <= 2 ? DType::F32 : DType::F64;
}

std::pair<WideInt, WideInt> limitsOf(DType dtype) {
  WideInt count = WideInt(1) << (8 * byteSize(dtype));
  return isSigned(dtype) ? std::pair(-count / 2, count / 2 - 1) : std::pair(WideInt(0), count - 1);
}

bool fitsIn(WideInt value, DType dtype) {
  return !isInteger(dtype) || (value >= limitsOf(dtype).first && value <= limitsOf(dtype).second);
}

} // namespace cofactor
