#include "compiler/builder/Operators.h"

#include "compiler/builder/Conversions.h"
#include "compiler/builder/Elementwise.h"
#include "compiler/builder/Iteration.h"
#include "compiler/builder/Text.h"

#include "llvm/ADT/StringSwitch.h"

namespace cofactor {
namespace {

using Kind = Object::Kind;

bool isArrayLike(const Object &object) {
  return object.isNumeric() || object.isSequence() || object.is(Kind::Range);
}
bool isText(const Object &object) { return object.is(Kind::String) || object.is(Kind::Text); }

/// `&` or `|` of two truths, which makes no op if one is a constant.
Object combine(Builder &builder, bool isAnd, const Object &a, const Object &b) {
  if (a.isConstant() || b.isConstant()) {
    const Object &constant = a.isConstant() ? a : b, &other = a.isConstant() ? b : a;
    return (constant.integer() != 0) == isAnd ? other : constant;
  }
  return elementwise(builder, isAnd ? "and" : "or", {a, b});
}

Object contains(Builder &builder, const Object &container, const Object &item);

Object equals(Builder &builder, const Object &a, const Object &b) {
  Builder::Nesting nesting(builder);
  if (isArrayLike(a) && isArrayLike(b) &&
      (a.isNumeric() == b.isNumeric() ? a.isNumeric() : !a.isWeak() && !b.isWeak()))
    return elementwise(builder, "eq", {a, b});
  if (a.is(Kind::DType) != b.is(Kind::DType) && (a.is(Kind::DType) ? b : a).kind() >= Kind::String)
    return Object::boolean(toDType(builder, a) == toDType(builder, b));
  if (a.is(Kind::Text) || b.is(Kind::Text))
    builder.error("a string with run-time values in it cannot be compared");
  if (!a.hasItems() || a.kind() != b.kind() || a.size() != b.size())
    return Object::boolean(a.isIdentical(b));
  Object result = Object::boolean(true);
  bool areViews = a.is(Kind::List) && a.text() == viewMark && b.text() == viewMark;
  for (auto [i, item] : llvm::enumerate(a.items())) {
    const Object *other = a.is(Kind::Dict) ? b.find(a.keys()[i]) : &b[i];
    if (!other)
      return Object::boolean(false);
    result = combine(builder, true, result,
                     areViews ? contains(builder, b, item) : truthOf(builder, equals(builder, item, *other)));
  }
  return pythonBool(builder, result);
}

/// Tests `integer in range` by arithmetic on the bounds, so the answer is a constant if they are.
Object rangeContains(Builder &builder, const Object &range, const Object &integer) {
  Object offset = binary(builder, "-", integer, range[0]), position = binary(builder, "//", offset, range[2]);
  Object isWithin = combine(builder, true, binary(builder, ">=", position, Object::integer(0)),
                            binary(builder, "<", position, lengthOf(builder, range)));
  return combine(builder, true, isWithin,
                 equals(builder, binary(builder, "%", offset, range[2]), Object::integer(0)));
}

Object contains(Builder &builder, const Object &container, const Object &item) {
  if (container.is(Kind::Dict))
    return Object::boolean(item.is(Kind::String) && container.find(item.text()));
  if (container.is(Kind::String))
    return Object::boolean(
        StringRef(container.text()).contains(toString(builder, item, "the left side of `in`")));
  if (container.is(Kind::Range) && item.isWeak() && isInteger(item.dtype()))
    return rangeContains(builder, container, item);
  if (container.isTensor() || container.is(Kind::Range))
    return builder.callBuiltin("any", {elementwise(builder, "eq", {container, item})});
  Object result = Object::boolean(false);
  for (const Object &candidate : unrolledItems(builder, container))
    result = combine(builder, false, result, truthOf(builder, equals(builder, candidate, item)));
  return result;
}

Object isSame(Builder &builder, const Object &a, const Object &b) {
  auto isSingular = [](const Object &o) {
    return o.is(Kind::None) || o.is(Kind::Ellipsis) || o.is(Kind::DType) || o.is(Kind::Function) ||
           o.is(Kind::Module);
  };
  auto isWeakBool = [](const Object &o) { return o.isWeak() && o.dtype() == DType::Bool; };
  if (isWeakBool(a) && isWeakBool(b))
    return equals(builder, a, b);
  bool hasBool = (a.is(Kind::Bool) && !b.isTensor()) || (b.is(Kind::Bool) && !a.isTensor());
  if (!isSingular(a) && !isSingular(b) && !hasBool)
    builder.error("values have no identity, so `is` cannot compare {} and {}; write `==`",
                  builder.describe(a), builder.describe(b));
  return Object::boolean(a.isIdentical(b));
}

Object repeated(Builder &builder, const Object &items, const Object &times) {
  int64_t count = std::max<int64_t>(toInteger(builder, times, "the number of repeats"), 0);
  size_t length = items.isSequence() ? items.size() : items.text().size();
  checkUnrollLength(builder, WideInt(count) * std::max<size_t>(length, 1));
  std::vector<Object> all;
  for (int64_t i = 0; i < count; ++i)
    llvm::append_range(all, items.isSequence() ? ArrayRef(items.items()) : ArrayRef(items));
  return items.isSequence() ? Object::compound(items.kind(), std::move(all)) : joinText(builder, all);
}

/// `a < b` or `a <= b` for sequences: the first items that differ decide.
Object ordersBefore(Builder &builder, StringRef op, const Object &a, const Object &b) {
  Object result = Object::boolean(op == "<" ? a.size() < b.size() : a.size() <= b.size());
  for (size_t i = std::min(a.size(), b.size()); i-- > 0;) {
    Object same = truthOf(builder, equals(builder, a[i], b[i]));
    if (!same.isConstant() || !same.integer())
      result = combine(builder, false, truthOf(builder, binary(builder, "<", a[i], b[i])),
                       combine(builder, true, same, result));
  }
  return pythonBool(builder, result);
}

/// Applies an operator that has a meaning of its own for these containers or strings. Otherwise it returns
/// Unset.
Object containerOperator(Builder &builder, StringRef op, const Object &a, const Object &b) {
  bool bothSequences = a.isSequence() && a.kind() == b.kind();
  if (op == "+" && bothSequences) {
    checkUnrollLength(builder, a.size() + b.size());
    Object joined = a;
    llvm::append_range(joined.editItems(), b.items());
    return joined;
  }
  if (op == "+" && isText(a) && isText(b)) {
    checkUnrollLength(builder, a.text().size() + b.text().size());
    return joinText(builder, {a, b});
  }
  auto isCount = [](const Object &o) {
    return o.isWeak() ? !isFloat(o.dtype()) : o.isTensor() && o.rank() == 0 && isInteger(o.dtype());
  };
  if (op == "*" && (a.isSequence() || a.is(Kind::String)) && isCount(b))
    return repeated(builder, a, b);
  if (op == "*" && (b.isSequence() || b.is(Kind::String)) && isCount(a))
    return repeated(builder, b, a);
  if (op == "|" && a.is(Kind::Dict) && b.is(Kind::Dict)) {
    Object merged = a;
    for (auto [key, item] : llvm::zip_equal(b.keys(), b.items()))
      merged.set(key, item);
    return merged;
  }
  if ((op == "<" || op == "<=") && a.is(Kind::String) && b.is(Kind::String))
    return Object::boolean(op == "<" ? a.text() < b.text() : a.text() <= b.text());
  if ((op == "<" || op == "<=") && bothSequences)
    return ordersBefore(builder, op, a, b);
  return {};
}

} // namespace

Object binary(Builder &builder, StringRef op, const Object &a, const Object &b) {
  if (op == "==")
    return equals(builder, a, b);
  if (op == "!=")
    return a.isNumeric() && b.isNumeric() ? elementwise(builder, "ne", {a, b})
                                          : unary(builder, "~", equals(builder, a, b));
  if (op == "in" || op == "not in")
    return op == "in" ? pythonBool(builder, contains(builder, b, a))
                      : unary(builder, "not", contains(builder, b, a));
  if (op == "is" || op == "is not")
    return op == "is" ? isSame(builder, a, b) : unary(builder, "~", isSame(builder, a, b));

  bool swapped = op == ">" || op == ">=";
  StringRef plain = swapped ? (op == ">" ? "<" : "<=") : op;
  const Object &left = swapped ? b : a, &right = swapped ? a : b;
  if (!a.isNumeric() || !b.isNumeric()) {
    if (Object result = containerOperator(builder, plain, left, right); !result.isUnset())
      return result;
    bool hasTensor = (a.isTensor() && !a.isWeak()) || (b.isTensor() && !b.isWeak());
    if (!isArrayLike(a) || !isArrayLike(b) || !hasTensor)
      builder.error("`{}` does not take {} and {}{}", op, builder.describe(a), builder.describe(b),
                    op == "%" && isText(a)             ? "; write an f-string"
                    : isArrayLike(a) && isArrayLike(b) ? "; `array(...)` makes a tensor of a sequence"
                                                       : "");
  }
  if (op == "@") {
    Builder::Call call(builder, "@", true);
    return builder.callBuiltin("matmul", {a, b});
  }
  StringRef mnemonic = llvm::StringSwitch<StringRef>(plain)
                           .Case("+", "add")
                           .Case("-", "sub")
                           .Case("*", "mul")
                           .Case("/", "div")
                           .Case("//", "floor_div")
                           .Case("%", "mod")
                           .Case("**", "pow")
                           .Case("&", "and")
                           .Case("|", "or")
                           .Case("^", "xor")
                           .Case("<<", "shift_left")
                           .Case(">>", "shift_right")
                           .Case("<", "lt")
                           .Case("<=", "le");
  return elementwise(builder, mnemonic, {left, right});
}

Object unary(Builder &builder, StringRef op, const Object &operand) {
  if (op == "not")
    return elementwise(builder, "not", pythonBool(builder, operand));
  if (!operand.isNumeric())
    builder.error("`{}` does not take {}", op, builder.describe(operand));
  if (op == "+")
    return operand.isWeak() && operand.dtype() == DType::Bool ? castToWeak(builder, operand, DType::I64)
                                                              : operand;
  return elementwise(builder, op == "-" ? "neg" : "not", operand);
}

Object truthOf(Builder &builder, const Object &object) {
  if (object.isNumeric() && object.rank() > 0)
    builder.error(
        "a condition must be a scalar, but this is {}; use `where(condition, a, b)` to choose for each "
        "element, `&`, `|` and `~` to combine masks, or `any` or `all`",
        builder.describe(object));
  if (object.isNumeric())
    return object.dtype() == DType::Bool ? object : elementwise(builder, "ne", {object, Object::integer(0)});
  if (object.is(Kind::Range))
    return truthOf(builder, lengthOf(builder, object));
  if (object.isContainer())
    return Object::boolean(object.size() > 0);
  return Object::boolean(object.is(Kind::String) ? !object.text().empty() : !object.isAbsent());
}

Object pythonBool(Builder &builder, const Object &object) {
  Object truth = truthOf(builder, object);
  return truth.isTensor() ? Object(truth.tensor(), true) : truth;
}

} // namespace cofactor
