#include "compiler/builder/Elementwise.h"

#include "compiler/builder/Conversions.h"
#include "compiler/builder/Folding.h"
#include "compiler/builder/JoinedIntegers.h"

#include <cmath>

namespace cofactor {

Object castToWeak(Builder &builder, const Object &number, DType dtype) {
  if (number.isTensor())
    return Object(dtype == DType::I64 ? asI64(builder, number.tensor(), false)
                                      : builder.cast(number.tensor(), dtype),
                  true);
  if (dtype != DType::I64)
    return isFloat(dtype) ? Object::real(number.real()) : Object::boolean(number.real() != 0);
  if (!number.is(Object::Kind::Float))
    return Object::integer(number.integer());
  if (!(std::abs(number.real()) < 1e38))
    builder.error("{} cannot become an integer", builder.describe(number));
  return Object::integer(static_cast<WideInt>(number.real()));
}

namespace {

bool isOneOf(StringRef op, std::initializer_list<StringRef> ops) { return llvm::is_contained(ops, op); }

Object apply(Builder &builder, StringRef op, ArrayRef<Object> operands, NumberType type) {
  if (llvm::all_of(operands, [](const Object &operand) { return operand.isConstant(); }))
    return foldConstants(builder, op, operands, type.dtype);
  SmallVector<Value, 2> values;
  for (const Object &operand : operands)
    values.push_back(toTensor(builder, operand, type.dtype));
  return Object(builder.elementwise(op, values), type.weak);
}

Object select(Builder &builder, const Object &condition, ArrayRef<Object> choices) {
  NumberType type = commonType(choices);
  if (condition.isConstant() && type.weak)
    return castToWeak(builder, choices[condition.real() == 0], type.dtype);
  Value values[] = {toTensor(builder, condition, DType::Bool), toTensor(builder, choices[0], type.dtype),
                    toTensor(builder, choices[1], type.dtype)};
  return Object(builder.elementwise("select", values), type.weak && condition.isWeak());
}

/// Integers compare by their values, whatever their dtypes.
Object compare(Builder &builder, StringRef op, SmallVector<Object, 3> operands) {
  NumberType type = commonType(operands);
  if (!isInteger(operands[0].dtype()) || !isInteger(operands[1].dtype()) ||
      (operands[0].isConstant() && operands[1].isConstant()))
    return apply(builder, op, operands, type);
  for (Object &operand : operands) {
    if (operand.isConstant() && !fitsIn(operand.integer(), type.dtype)) {
      operand = Object::real(operand.integer() < 0 ? -HUGE_VAL : HUGE_VAL);
      return apply(builder, op, operands, {DType::F64, type.weak});
    }
    if (operand.isTensor() && !type.weak)
      operand = operand.tensor();
  }
  type = commonType(operands);
  if (!isFloat(type.dtype))
    return apply(builder, op, operands, type);
  // No dtype holds both u64 and a signed dtype, so a negative value is handled apart: it is less than any
  // u64.
  bool leftIsSigned = isSigned(operands[0].dtype());
  Object isNegative = elementwise(builder, "lt", {operands[!leftIsSigned], Object::integer(0)});
  Object ifNegative = Object::boolean(op == "ne" || (op != "eq" && leftIsSigned));
  return select(builder, isNegative, {ifNegative, apply(builder, op, operands, {DType::U64, false})});
}

Object power(Builder &builder, const Object &base, const Object &exponent, NumberType type) {
  if (!isFloat(type.dtype) && isSigned(exponent.dtype())) {
    if (type.weak && exponent.isConstant() && exponent.integer() < 0)
      return apply(builder, "pow", {base, exponent}, {DType::F64, true});
    Object valid = elementwise(builder, "le", {Object::integer(0), exponent});
    if (valid.rank() > 0)
      valid = builder.reduce(valid.tensor(), cof::Combiner::Min, llvm::to_vector(llvm::seq(valid.rank())));
    builder.check(valid,
                  Object::string("an integer cannot be raised to a negative power; make the base a float"));
  }
  // Products keep a power of a size symbolic, and NumPy squares by multiplying too.
  WideInt count = exponent.is(Object::Kind::Int) && base.isTensor() ? exponent.integer() : 0;
  if (count != 2 && (isFloat(type.dtype) || count < 1 || count > 8))
    return apply(builder, "pow", {base, exponent}, type);
  Value factor = toTensor(builder, base, type.dtype), product = factor;
  while (--count > 0)
    product = builder.elementwise("mul", {product, factor});
  return Object(product, type.weak);
}

/// The dtype in which arithmetic on bools is done.
NumberType boolArithmetic(Builder &builder, StringRef op, NumberType type) {
  if (type.weak)
    return {DType::I64, true};
  if (op == "sub" || op == "neg")
    builder.error("`-` does not take bools; write `~` or `^`, or convert with `.astype(i64)`");
  return {DType::I8, false};
}

} // namespace

Object elementwise(Builder &builder, StringRef op, ArrayRef<Object> objects) {
  SmallVector<Object, 3> operands;
  for (const Object &object : objects)
    operands.push_back(toNumeric(builder, object));
  if (op == "select")
    return select(builder, operands[0], ArrayRef(operands).drop_front());
  if (isOneOf(op, {"eq", "ne", "lt", "le"}))
    return compare(builder, op, std::move(operands));

  NumberType type = commonType(operands);
  bool isBool = type.dtype == DType::Bool;
  if (isOneOf(op, {"and", "or", "xor", "not", "shift_left", "shift_right"}) && isFloat(type.dtype))
    builder.error("bit operations take bools and integers, but this one would work on {}{}",
                  nameOf(type.dtype),
                  op == "and" || op == "or" ? "; put brackets round comparisons, as in `(x > 0) & (y < 1)`"
                  : op == "xor"             ? "; a power is `**`"
                                            : "");
  if (isOneOf(op, {"and", "or", "xor", "not", "minimum", "maximum"}))
    return propagateWeakFlag(builder, op, operands, apply(builder, op, operands, type));
  if (isBool && !type.weak && isOneOf(op, {"add", "mul"}))
    return apply(builder, op == "add" ? "or" : "and", operands, type);
  if ((isBool && op == "abs") || (!isFloat(type.dtype) && isOneOf(op, {"floor", "ceil", "round"})))
    return operands[0];

  if (isOneOf(op,
              {"add", "sub", "mul", "neg", "abs", "floor_div", "mod", "pow", "shift_left", "shift_right"}))
    type = isBool ? boolArithmetic(builder, op, type) : type;
  else if (!isFloat(type.dtype))
    type.dtype = type.weak || op == "div" ? DType::F64 : floatFor(type.dtype);
  return propagateWeakFlag(builder, op, operands,
                           op == "pow" ? power(builder, operands[0], operands[1], type)
                                       : apply(builder, op, operands, type));
}

} // namespace cofactor
