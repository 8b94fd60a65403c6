#include "compiler/builder/Iteration.h"

#include "compiler/builder/Conversions.h"
#include "compiler/builder/Elementwise.h"
#include "compiler/builder/Operators.h"

namespace cofactor {

using Kind = Object::Kind;

static bool isInt(const Object &object, int value) {
  return object.is(Kind::Int) && object.integer() == value;
}

/// `a + b`, without an op where `b` is the constant 0.
static Object plus(Builder &builder, const Object &a, const Object &b) {
  return isInt(b, 0) ? a : binary(builder, "+", a, b);
}

bool isIteratedAtRunTime(const Object &object) {
  return object.isTensor() || (object.kind() >= Kind::Range && object.kind() <= Kind::Reversed);
}

/// The distance between two i64s always fits a u64. A length beyond i64 is clamped, as no loop gets that far.
static Object lengthOfAnyRange(Builder &builder, const Object &start, const Object &stop,
                               const Object &step) {
  auto op = [&](StringRef name, std::initializer_list<Object> operands) {
    return elementwise(builder, name, operands);
  };
  auto bits = [&](const Object &integer) -> Object {
    return builder.cast(toSize(builder, integer), DType::U64);
  };
  Object one = Object::integer(1), ascends = op("lt", {Object::integer(0), step});
  Object low = op("select", {ascends, start, stop}), high = op("select", {ascends, stop, start});
  Object steps = op("sub", {op("sub", {bits(high), bits(low)}), one});
  if (!isInt(step, 1) && !isInt(step, -1))
    steps = op("floor_div", {steps, bits(op("abs", {step}))});
  Object count =
      castToWeak(builder, op("minimum", {op("add", {steps, one}), Object::integer(INT64_MAX)}), DType::I64);
  return op("maximum",
            {op("select", {op("lt", {low, high}), count, Object::integer(0)}), Object::integer(0)});
}

static Object lengthOfRange(Builder &builder, const Object &start, const Object &stop, const Object &step) {
  auto mayWrap = [&](const Object &bound) {
    return bound.isTensor() && builder.shapes().mayWrap(builder.shapes().sizeOf(bound.tensor()));
  };
  if ((mayWrap(start) || mayWrap(stop) || mayWrap(step)) && !(isInt(start, 0) && isInt(step, 1)))
    return lengthOfAnyRange(builder, start, stop, step);
  auto minus = [&](const Object &a, const Object &b) { return isInt(b, 0) ? a : binary(builder, "-", a, b); };
  Object count;
  if (step.isConstant()) {
    WideInt stride = step.integer() < 0 ? -step.integer() : step.integer();
    count = plus(builder, step.integer() < 0 ? minus(start, stop) : minus(stop, start),
                 Object::integer(stride - 1));
    if (stride != 1)
      count = binary(builder, "//", count, Object::integer(stride));
  } else {
    count = unary(builder, "-", binary(builder, "//", minus(start, stop), step));
  }
  return elementwise(builder, "maximum", {count, Object::integer(0)});
}

static std::vector<Object> charactersOf(const std::string &text) {
  std::vector<Object> characters;
  for (size_t start = 0, end = 0; end < text.size(); start = end) {
    decodeUtf8(text, end);
    characters.push_back(Object::string(text.substr(start, end - start)));
  }
  return characters;
}

Object lengthOf(Builder &builder, const Object &object) {
  Builder::Nesting nesting(builder);
  if (object.isContainer())
    return Object::integer(object.size());
  if (object.is(Kind::String))
    return Object::integer(charactersOf(object.text()).size());
  if (object.isTensor() && object.rank() > 0)
    return sizeOfAxis(builder, object.tensor(), 0);
  if (object.is(Kind::Range))
    return lengthOfRange(builder, object[0], object[1], object[2]);
  if (object.isTensor() || !isIteratedAtRunTime(object))
    builder.error("{}{} has no items{}", object.isTensor() ? "the scalar " : "", builder.describe(object),
                  object.isNumeric() && isInteger(object.dtype()) ? "; `range(n)` counts up to an integer"
                                                                  : "");
  Object length = lengthOf(builder, object[0]);
  if (object.is(Kind::Zip))
    for (const Object &other : ArrayRef(object.items()).drop_front())
      length = elementwise(builder, "minimum", {length, lengthOf(builder, other)});
  return length;
}

Object itemAt(Builder &builder, const Object &iterable, const Object &position) {
  Builder::Nesting nesting(builder);
  switch (iterable.kind()) {
  case Kind::Range:
    return plus(builder, isInt(iterable[2], 1) ? position : binary(builder, "*", position, iterable[2]),
                iterable[0]);
  case Kind::Enumerate:
    return Object::tuple({plus(builder, position, iterable[1]), itemAt(builder, iterable[0], position)});
  case Kind::Reversed: {
    Object last = binary(builder, "-", lengthOf(builder, iterable[0]), Object::integer(1));
    return itemAt(builder, iterable[0], binary(builder, "-", last, position));
  }
  case Kind::Zip: {
    std::vector<Object> items;
    for (const Object &part : iterable.items())
      items.push_back(itemAt(builder, part, position));
    return Object::tuple(std::move(items));
  }
  default:
    Window row;
    row.addPosition(0, toSize(builder, position));
    return builder.slice(iterable.tensor(), row);
  }
}

std::vector<Object> firstItems(Builder &builder, const Object &iterable, size_t count) {
  std::vector<Object> items;
  items.reserve(count);
  for (size_t i = 0; i < count; ++i)
    items.push_back(itemAt(builder, iterable, Object::integer(i)));
  return items;
}

std::vector<Object> unrolledItems(Builder &builder, const Object &iterable) {
  if (iterable.isSequence())
    return iterable.items();
  if (iterable.is(Kind::String))
    return charactersOf(iterable.text());
  if (iterable.is(Kind::Dict)) {
    std::vector<Object> keys;
    for (const std::string &key : iterable.keys())
      keys.push_back(Object::string(key));
    return keys;
  }
  Object length = lengthOf(builder, iterable);
  std::optional<int64_t> count = knownInteger(builder, length);
  if (!count) {
    std::string size = builder.shapes().str(builder.shapes().sizeOf(length.tensor()));
    builder.error(
        "cannot unroll {}, whose length{} is known only at run time; write a `for` statement, `vmap` or "
        "`scan`, or declare the size as a number",
        builder.describe(iterable), size == "_" ? "" : " " + size);
  }
  checkUnrollLength(builder, *count);
  if (!iterable.is(Kind::Range))
    return firstItems(builder, iterable, *count);
  // The items of an unrolled range are meant for use at compile time, so bounds that are known become
  // constants.
  Object range = iterable;
  for (Object &bound : range.editItems())
    if (std::optional<int64_t> value = bound.isTensor() ? knownInteger(builder, bound) : std::nullopt)
      bound = Object::integer(*value);
  return firstItems(builder, range, *count);
}

static constexpr llvm::StringLiteral iteratorMark = "#iterator ";

Object asIterator(Builder &builder, Object items) {
  items.setText(iteratorMark.str() + std::to_string(builder.iterators.count++));
  return items;
}

std::optional<uint64_t> iteratorNumber(const Object &object) {
  StringRef mark = object.text();
  uint64_t number = 0;
  if (!object.hasItems() || !mark.consume_front(iteratorMark) || mark.getAsInteger(10, number))
    return std::nullopt;
  return number;
}

void readIterator(Builder &builder, const Object &object) {
  std::optional<uint64_t> number = iteratorNumber(object);
  if (!number)
    return;
  bool isRepeated = *number < builder.iterators.firstInLoop;
  if (isRepeated || !builder.iterators.read.insert(*number).second)
    builder.error(
        "this iterator {}, and in Python it is empty after the first reading; make it anew, or keep its "
        "items with `list(...)`",
        isRepeated ? "is read in each iteration of a loop" : "has been read already");
}

void checkUnrollLength(Builder &builder, WideInt length) {
  constexpr int limit = 100'000;
  if (length > limit)
    builder.error("{} items are too many to hold at compile time (the limit is {}); use a tensor, or a `for` "
                  "statement over a `range`",
                  length, limit);
}

} // namespace cofactor
