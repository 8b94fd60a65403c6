#include "compiler/builder/Indexing.h"

#include "compiler/builder/Conversions.h"
#include "compiler/builder/Elementwise.h"
#include "compiler/builder/Iteration.h"
#include "compiler/builder/Text.h"

namespace cofactor {
namespace {

using Kind = Object::Kind;

size_t positionIn(Builder &builder, const Object &sequence, size_t length, const Object &index) {
  bool isInteger = index.isNumeric() && index.rank() == 0 && !isFloat(index.dtype());
  if (!isInteger)
    builder.error(
        "{} takes an integer or a slice as its index, but got {}; `array(...)` makes a tensor of it",
        builder.describe(sequence), builder.describe(index));
  std::optional<int64_t> known = knownInteger(builder, index);
  if (!known)
    builder.error("{} exists only at compile time, but this index is known only at run time; loop over "
                  "`unroll(range(...))`, or make a tensor with `stack`",
                  builder.describe(sequence));
  auto count = static_cast<int64_t>(length);
  if (*known < -count || *known >= count)
    builder.error("index {} is out of range for {}", *known, builder.describe(sequence));
  return *known < 0 ? *known + count : *known;
}

struct Span {
  int64_t start, stop, step;

  Span(Builder &builder, const Object &slice, size_t length) {
    auto count = static_cast<int64_t>(length);
    step = slice[2].isAbsent()
               ? 1
               : std::clamp(toInteger(builder, slice[2], "the step of this slice"), -count - 1, count + 1);
    if (step == 0)
      builder.error("the step of a slice cannot be 0");
    int64_t low = step < 0 ? -1 : 0, high = count + low;
    auto bound = [&](const Object &given, int64_t otherwise) {
      if (given.isAbsent())
        return otherwise;
      int64_t value = toInteger(builder, given, "a bound of this slice");
      return std::clamp(value < 0 ? value + count : value, low, high);
    };
    start = bound(slice[0], step < 0 ? high : low);
    stop = bound(slice[1], step < 0 ? low : high);
  }

  SmallVector<int64_t> positions() const {
    SmallVector<int64_t> all;
    for (int64_t i = start; step < 0 ? i > stop : i < stop; i += step)
      all.push_back(i);
    return all;
  }
};

const Object &entryOfDict(Builder &builder, const Object &dict, const Object &key) {
  if (const Object *item = dict.find(toString(builder, key, "a key")))
    return *item;
  builder.error("there is no key \"{}\" in {}{}", key.text(), builder.describe(dict),
                didYouMean(key.text(), dict.keys()));
}

[[noreturn]] void refuseChange(Builder &builder, const Object &container) {
  builder.error("the items of {} cannot be changed{}", builder.describe(container),
                container.is(Kind::Tuple) ? "; use a list" : "");
}

} // namespace

Object getItem(Builder &builder, const Object &container, const Object &index) {
  if (container.isNumeric())
    return readTensor(builder, toTensor(builder, container), index);
  if (container.is(Kind::Dict))
    return entryOfDict(builder, container, index);
  if (container.is(Kind::Range) && !index.is(Kind::Slice)) {
    Value position =
        builder.index(toSize(builder, index, "an index"), toSize(builder, lengthOf(builder, container)), 0);
    bool isConstant = index.isConstant() && index.integer() >= 0;
    return itemAt(builder, container, isConstant ? index : Object(position, true));
  }
  if (container.is(Kind::Range))
    builder.error(
        "a slice of a range is not supported; write `reversed(range(...))`, or give the range other bounds");
  if (container.is(Kind::String))
    return joinText(
        builder,
        unrolledItems(builder, getItem(builder, Object::list(unrolledItems(builder, container)), index)));
  if (!container.isSequence())
    builder.error("{} cannot be indexed{}", builder.describe(container),
                  container.is(Kind::Function) ? "; a call takes round brackets" : "");
  if (!index.is(Kind::Slice))
    return container[positionIn(builder, container, container.size(), index)];
  std::vector<Object> items;
  for (int64_t position : Span(builder, index, container.size()).positions())
    items.push_back(container[position]);
  return Object::compound(container.kind(), std::move(items));
}

Object withItem(Builder &builder, Object container, const Object &index, const Object &value) {
  if (container.isTensor())
    return writeTensor(builder, container.tensor(), index, value, false);
  if (container.is(Kind::Dict)) {
    container.set(toString(builder, index, "a key"), value);
    return container;
  }
  if (!container.is(Kind::List))
    refuseChange(builder, container);
  std::vector<Object> &items = container.editItems();
  if (!index.is(Kind::Slice)) {
    items[positionIn(builder, container, items.size(), index)] = value;
    return container;
  }
  Span span(builder, index, items.size());
  std::vector<Object> replacements = unrolledItems(builder, value);
  if (span.step == 1) {
    auto gap = items.erase(items.begin() + span.start, items.begin() + std::max(span.start, span.stop));
    items.insert(gap, replacements.begin(), replacements.end());
    return container;
  }
  SmallVector<int64_t> positions = span.positions();
  if (positions.size() != replacements.size())
    builder.error("cannot put {} into a slice of {}", countOf(replacements.size(), "item"), positions.size());
  for (auto [position, replacement] : llvm::zip_equal(positions, replacements))
    items[position] = replacement;
  return container;
}

Object withoutItem(Builder &builder, Object container, const Object &index) {
  if (container.is(Kind::Dict)) {
    entryOfDict(builder, container, index);
    container.erase(index.text());
    return container;
  }
  if (!container.is(Kind::List))
    builder.error("`del` takes items from lists and dicts, but not from {}", builder.describe(container));
  SmallVector<int64_t> positions;
  if (index.is(Kind::Slice))
    positions = Span(builder, index, container.size()).positions();
  else
    positions.push_back(static_cast<int64_t>(positionIn(builder, container, container.size(), index)));
  llvm::sort(positions, std::greater());
  std::vector<Object> &items = container.editItems();
  for (int64_t position : positions)
    items.erase(items.begin() + position);
  return container;
}

} // namespace cofactor
