// Python's own builtins, the constants and the dtypes.
#include "compiler/builder/Conversions.h"
#include "compiler/builder/Elementwise.h"
#include "compiler/builder/Iteration.h"
#include "compiler/builder/Operators.h"
#include "compiler/builder/Text.h"
#include "compiler/builder/builtins/Natives.h"
#include "runtime/Decimal.h"

#include <cmath>
#include <numbers>

namespace cofactor {
namespace {

using Kind = Object::Kind;
using Args = NativeTable::Args;

Object weakInteger(Builder &builder, const Object &object, StringRef what) {
  return object.is(Kind::Int) ? object : Object(toSize(builder, object, what), true);
}

Object range(Builder &builder, Args a) {
  bool hasStart = !a[1].isUnset();
  Object start = hasStart ? weakInteger(builder, a[0], "the start") : Object::integer(0);
  Object stop = weakInteger(builder, a[hasStart], "the end");
  Object step = a[2].isUnset() ? Object::integer(1) : weakInteger(builder, a[2], "the step");
  builder.check(binary(builder, "!=", step, Object::integer(0)), Object::string("the step cannot be 0"));
  return Object::compound(Kind::Range, {start, stop, step});
}

Object zip(Builder &builder, Args a) {
  std::vector<Object> parts = a[0].items();
  std::optional<int64_t> count;
  for (Object &part : parts) {
    if (isIteratedAtRunTime(part))
      continue;
    part = Object::list(unrolledItems(builder, part));
    count = std::min<int64_t>(count.value_or(INT64_MAX), part.size());
  }
  if (!a[1].isUnset() && toFlag(builder, a[1], "`strict`")) {
    for (const Object &part : parts) {
      Object first = lengthOf(builder, parts[0]), length = lengthOf(builder, part);
      builder.check(binary(builder, "==", first, length),
                    {Object::string("the lengths differ: "), first, Object::string(" and "), length});
    }
  }
  if (!count)
    return parts.empty() ? Object::list({}) : Object::compound(Kind::Zip, std::move(parts));

  // A list among the parts unrolls the zip, so its length may depend only on sizes that are known.
  for (const Object &part : llvm::make_filter_range(parts, isIteratedAtRunTime)) {
    Object length = lengthOf(builder, part),
           suffices = binary(builder, ">=", length, Object::integer(*count));
    if (knownTruth(builder, suffices) == false)
      count = toInteger(builder, length, "the length of a tensor that is zipped with a list");
    else
      builder.check(
          suffices,
          {Object::string(fmt::format("zipped with a list, this needs {} items, but has ", *count)), length});
  }
  std::vector<Object> rows(*count, Object::tuple({}));
  for (const Object &part : parts) {
    std::vector<Object> items = part.isSequence() ? part.items() : firstItems(builder, part, *count);
    for (auto [row, item] : llvm::zip_first(rows, items))
      row.editItems().push_back(item);
  }
  return Object::list(std::move(rows));
}

Object enumerate(Builder &builder, Args a) {
  Object start = a[1].isUnset() ? Object::integer(0) : weakInteger(builder, a[1], "the start");
  if (isIteratedAtRunTime(a[0]))
    return Object::compound(Kind::Enumerate, {a[0], start});
  std::vector<Object> items = unrolledItems(builder, a[0]);
  for (auto [i, item] : llvm::enumerate(items))
    item = Object::tuple({binary(builder, "+", start, Object::integer(i)), item});
  return Object::list(std::move(items));
}

Object reversed(Builder &builder, Args a) {
  if (isIteratedAtRunTime(a[0]))
    return Object::compound(Kind::Reversed, {a[0]});
  std::vector<Object> items = unrolledItems(builder, a[0]);
  std::ranges::reverse(items);
  return Object::list(std::move(items));
}

Object collect(Builder &builder, Kind kind, const Object &iterable) {
  return Object::compound(kind,
                          iterable.isUnset() ? std::vector<Object>() : unrolledItems(builder, iterable));
}

Object convertScalar(Builder &builder, const Object &object, DType dtype) {
  if (object.is(Kind::String)) {
    StringRef text = StringRef(object.text()).trim();
    if (std::optional<double> real = parseDecimal(text.str()); real && isFloat(dtype))
      return Object::real(*real);
    if (int64_t integer = 0; llvm::to_integer(text, integer, 10))
      return Object::integer(integer);
  }
  if (!object.isNumeric() || object.rank() > 0)
    builder.error("cannot convert {} to a number{}", builder.describe(object),
                  object.isTensor() ? fmt::format("; write `.astype({})`", nameOf(dtype)) : "");
  return castToWeak(builder, object, dtype);
}

bool isInstance(Builder &builder, const Object &object, const Object &type) {
  if (type.is(Kind::Tuple))
    return llvm::any_of(type.items(), [&](const Object &one) { return isInstance(builder, object, one); });
  if (type.is(Kind::DType))
    return object.isNumeric() && object.rank() == 0 && object.dtype() == type.dtype();
  StringRef name = type.is(Kind::Function) ? type.callable().name() : "";
  if (name == "int" || name == "float")
    return object.isWeak() && isFloat(object.dtype()) == (name == "float");
  if (name == "str")
    return object.is(Kind::String) || object.is(Kind::Text);
  for (auto [spelling, kind] : {std::pair{"tuple", Kind::Tuple},
                                {"list", Kind::List},
                                {"dict", Kind::Dict},
                                {"range", Kind::Range},
                                {"slice", Kind::Slice}})
    if (name == spelling)
      return object.is(kind);
  builder.error("expected a type such as `tuple`, `dict` or `int`, but got {}", builder.describe(type));
}

Object print(Builder &builder, Args a) {
  std::vector<Object> pieces;
  for (const Object &item : a[0].items()) {
    if (!pieces.empty())
      pieces.push_back(a[1].isAbsent() ? Object::string(" ") : a[1]);
    pieces.push_back(item);
  }
  if (!a[2].isAbsent()) {
    StringRef end = toString(builder, a[2], "`end`");
    if (!end.consume_back("\n"))
      builder.error("`print` always ends its line; join the pieces in one call");
    pieces.push_back(Object::string(end.str()));
  }
  FormatString text = toFormatString(joinText(builder, pieces));
  builder.print(text.format, text.values);
  return Object::none();
}

Object slice(Builder &, Args a) {
  auto given = [](const Object &part) { return part.isUnset() ? Object::none() : part; };
  bool hasStart = !a[1].isUnset();
  return Object::compound(Kind::Slice, {hasStart ? a[0] : Object::none(), a[hasStart], given(a[2])});
}

} // namespace

void definePythonBuiltins(NativeTable &table) {
  table.defineValue("pi", Object::real(std::numbers::pi));
  table.defineValue("inf", Object::real(HUGE_VAL));
  table.defineValue("nan", Object::real(NAN));
  table.defineValue("newaxis", Object::none());
  for (auto code = static_cast<int>(DType::Bool); code <= static_cast<int>(DType::F64); ++code)
    table.defineValue(nameOf(static_cast<DType>(code)), Object::dtype(static_cast<DType>(code)));

  table.define("len", "object", [](Builder &b, Args a) { return lengthOf(b, a[0]); });
  table.define("range", "start, stop?, step?", range);
  table.define("zip", "*iterables, strict?", zip);
  table.define("enumerate", "iterable, start?", enumerate);
  table.define("reversed", "sequence", reversed);
  table.define("unroll", "iterable", [](Builder &b, Args a) { return collect(b, Kind::List, a[0]); });
  table.define("list", "iterable?", [](Builder &b, Args a) { return collect(b, Kind::List, a[0]); });
  table.define("tuple", "iterable?", [](Builder &b, Args a) { return collect(b, Kind::Tuple, a[0]); });
  table.define("slice", "start, stop?, step?", slice);
  table.define("int", "x", [](Builder &b, Args a) { return convertScalar(b, a[0], DType::I64); });
  table.define("float", "x", [](Builder &b, Args a) { return convertScalar(b, a[0], DType::F64); });
  table.define("str", "object", [](Builder &b, Args a) { return toText(b, a[0]); });
  table.define("isinstance", "object, type",
               [](Builder &b, Args a) { return Object::boolean(isInstance(b, a[0], a[1])); });
  table.define("callable", "object",
               [](Builder &, Args a) { return Object::boolean(a[0].is(Kind::Function)); });
  table.define("print", "*objects, sep?, end?, flush?", print);
}

} // namespace cofactor
