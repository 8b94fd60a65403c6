#include "compiler/builder/JoinedIntegers.h"

#include "compiler/builder/Conversions.h"
#include "compiler/builder/Elementwise.h"

#include <cmath>

namespace cofactor {

static bool mayBeWeak(const Object &number) { return number.isWeak() || number.weakFlag(); }

bool needsWeakFlag(const Object &number, NumberType joined) {
  return mayBeWeak(number) && isInteger(joined.dtype) && joined.dtype != DType::I64;
}

Value weakFlagOf(Builder &builder, const Object &number) {
  return number.weakFlag() ? number.weakFlag() : builder.integer(number.isWeak(), DType::Bool);
}

/// Computes `op` in f64, which approximates Python's unbounded integers. Returns Unset if `op` never wraps
/// around.
static Object unwrapped(Builder &builder, StringRef op, ArrayRef<Object> operands) {
  if (!llvm::is_contained({"add", "sub", "mul", "neg", "abs", "floor_div", "pow", "not", "shift_left"}, op))
    return {};
  auto x = llvm::map_to_vector<2>(operands,
                                  [&](const Object &each) { return castToWeak(builder, each, DType::F64); });
  if (op == "not")
    return elementwise(builder, "sub", {Object::real(-1), x[0]});
  if (op == "shift_left")
    return elementwise(builder, "mul", {x[0], elementwise(builder, "pow", {Object::real(2), x[1]})});
  // An integer quotient by 0 is 0.
  if (op == "floor_div")
    return elementwise(builder, "select", {x[1], elementwise(builder, op, x), Object::real(0)});
  return elementwise(builder, op, x);
}

Object propagateWeakFlag(Builder &builder, StringRef op, ArrayRef<Object> operands, const Object &result) {
  auto needs = [&](const Object &operand) { return needsWeakFlag(operand, NumberType::of(result)); };
  if (result.rank() > 0 || llvm::none_of(operands, needs))
    return result;
  // Python's `max` and `min` reach here as `maximum` and `minimum`, and only the name of the builtin that was
  // called tells them apart. They give one of their arguments as it is, and the first at a tie.
  if ((op == "maximum" || op == "minimum") && builder.activeBuiltin() == op.take_front(3)) {
    const Object &a = operands[0], &b = operands[1];
    Object secondWins =
        op == "maximum" ? elementwise(builder, "lt", {a, b}) : elementwise(builder, "lt", {b, a});
    return result.withWeakFlag(builder.elementwise(
        "select", {toTensor(builder, secondWins), weakFlagOf(builder, b), weakFlagOf(builder, a)}));
  }
  if (op == "maximum" || op == "minimum" || !llvm::all_of(operands, mayBeWeak))
    return result;

  Value isWeak;
  for (const Object &operand : operands)
    if (Value flag = operand.weakFlag())
      isWeak = isWeak ? builder.elementwise("and", {isWeak, flag}) : flag;
  if (Object exact = unwrapped(builder, op, operands); !exact.isUnset()) {
    Object error = elementwise(builder, "sub", {exact, castToWeak(builder, result, DType::F64)});
    Object halfRange = Object::real(std::ldexp(0.5, 8 * static_cast<int>(byteSize(result.dtype()))));
    Object wraps = elementwise(builder, "le", {halfRange, elementwise(builder, "abs", error)});
    builder.check(
        elementwise(builder, "not", elementwise(builder, "and", {isWeak, wraps})),
        Object::string(fmt::format(
            "this Python integer is held as {0}, since it was joined with one, and the result does not "
            "fit; convert the {0} with `int(...)`, or the integer with `{0}(...)`",
            nameOf(result.dtype()))));
  }
  return result.withWeakFlag(isWeak);
}

} // namespace cofactor
