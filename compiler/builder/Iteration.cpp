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

static Object lengthOfRange(Builder &builder, const Object &start, const Object &stop, const Object &step) {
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

void checkUnrollLength(Builder &builder, WideInt length) {
  constexpr int limit = 100'000;
  if (length > limit)
    builder.error("{} items are too many to hold at compile time (the limit is {}); use a tensor, or a `for` "
                  "statement over a `range`",
                  length, limit);
}

} // namespace cofactor
