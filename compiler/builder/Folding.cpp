#include "compiler/builder/Folding.h"

#include "compiler/builder/Elementwise.h"

#include <cmath>

namespace cofactor {
namespace {

template <typename T>
std::optional<bool> compare(StringRef op, T a, T b) {
  if (op == "eq" || op == "ne")
    return (a == b) == (op == "eq");
  if (op == "lt" || op == "le")
    return op == "lt" ? a < b : a <= b;
  return std::nullopt;
}

/// The quotient rounded down, and the remainder with the sign of the divisor.
std::pair<double, double> floorDivide(double a, double b) {
  double remainder = std::fmod(a, b);
  if (b == 0)
    return {a / b, remainder};
  double quotient = (a - remainder) / b;
  if (remainder != 0 && (remainder < 0) != (b < 0))
    return {std::round(quotient - 1), remainder + b};
  return {quotient == 0 ? std::copysign(0.0, a / b) : std::round(quotient),
          remainder == 0 ? std::copysign(0.0, b) : remainder};
}

double foldFloats(StringRef op, double a, double b) {
  if (op == "add" || op == "sub")
    return op == "add" ? a + b : a - b;
  if (op == "mul" || op == "div")
    return op == "mul" ? a * b : a / b;
  if (op == "neg" || op == "abs")
    return op == "neg" ? -a : std::abs(a);
  if (op == "floor_div" || op == "mod")
    return op == "mod" ? floorDivide(a, b).second : floorDivide(a, b).first;
  if (op == "pow" || op == "arctan2")
    return op == "pow" ? std::pow(a, b) : std::atan2(a, b);
  if (op == "minimum" || op == "maximum")
    return std::isnan(a) || (op == "minimum" ? a < b : a > b) ? a : b;
  return llvm::find_if(floatFunctions(), [&](const FloatFunction &f) { return f.name == op; })->evaluate(a);
}

std::optional<WideInt> power(WideInt base, WideInt exponent) {
  WideInt result = 1;
  for (; exponent > 0; exponent /= 2)
    if ((exponent % 2 && __builtin_mul_overflow(result, base, &result)) ||
        (exponent > 1 && __builtin_mul_overflow(base, base, &base)))
      return std::nullopt;
  return result;
}

/// Returns nothing if the result overflows. The caller has checked that a shift or an exponent is not
/// negative.
std::optional<WideInt> foldIntegers(StringRef op, WideInt a, WideInt b) {
  WideInt result = 0;
  auto checked = [&](bool overflowed) { return overflowed ? std::nullopt : std::optional(result); };
  if (op == "add")
    return checked(__builtin_add_overflow(a, b, &result));
  if (op == "sub")
    return checked(__builtin_sub_overflow(a, b, &result));
  if (op == "mul")
    return checked(__builtin_mul_overflow(a, b, &result));
  if (op == "neg" || (op == "abs" && a < 0) || (op == "floor_div" && b == -1))
    return foldIntegers("sub", 0, a);
  if (op == "floor_div" || op == "mod") {
    if (b == 0 || b == -1)
      return 0;
    bool adjust = a % b != 0 && (a < 0) != (b < 0);
    return op == "mod" ? a % b + (adjust ? b : 0) : a / b - adjust;
  }
  if (op == "pow")
    return power(a, b);
  if (op == "shift_left")
    return a == 0 ? 0 : b > 126 ? std::nullopt : foldIntegers("mul", a, WideInt(1) << b);
  if (op == "shift_right")
    return a >> std::min<WideInt>(b, 127);
  if (op == "minimum" || op == "maximum")
    return op == "minimum" ? std::min(a, b) : std::max(a, b);
  return op == "and" ? a & b : op == "or" ? a | b : op == "xor" ? a ^ b : op == "not" ? ~a : a;
}

} // namespace

Object foldConstants(Builder &builder, StringRef mnemonic, ArrayRef<Object> operands, DType dtype) {
  const Object &a = operands.front(), &b = operands.back();
  if (std::optional<bool> truth = isFloat(dtype) ? compare(mnemonic, a.real(), b.real())
                                                 : compare(mnemonic, a.integer(), b.integer()))
    return Object::boolean(*truth);
  if (isFloat(dtype))
    return Object::real(foldFloats(mnemonic, a.real(), b.real()));
  if (mnemonic.starts_with("shift") && b.integer() < 0)
    builder.error("a shift cannot be negative, but this one is {}", b.integer());
  std::optional<WideInt> result = foldIntegers(mnemonic, a.integer(), b.integer());
  if (!result)
    builder.error("this integer is too large; compute it with floats, as in `10.0 ** 40`");
  return dtype == DType::Bool ? Object::boolean(*result & 1) : Object::integer(*result);
}

} // namespace cofactor
