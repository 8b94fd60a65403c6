// NumPy's indexing, as a window followed by a gather, a transpose and new axes.
#include "compiler/builder/Indexing.h"

#include "compiler/builder/Conversions.h"
#include "compiler/builder/Operators.h"

namespace cofactor {
namespace {

using Kind = Object::Kind;

bool isMask(const Object &item) { return item.isNumeric() && item.dtype() == DType::Bool; }

void checkMask(Builder &builder, Value tensor, int64_t firstAxis, Value mask) {
  for (int64_t axis = 0; axis < rankOf(mask); ++axis)
    builder.check(
        binary(builder, "==", sizeOfAxis(builder, mask, axis), sizeOfAxis(builder, tensor, firstAxis + axis)),
        {Object::string("the mask "), mask,
         Object::string(fmt::format(" does not fit axis {} of ", firstAxis + axis)), tensor});
}

Value permuted(Builder &builder, Value tensor, ArrayRef<int64_t> permutation) {
  return llvm::is_sorted(permutation) ? tensor : builder.transpose(tensor, permutation);
}

/// What an index selects of one tensor.
class Selection {
public:
  Selection(Builder &builder, Value tensor, const Object &index) : builder(builder), tensor(tensor) {
    std::vector<Object> items = normalize(index);
    isAdvanced = llvm::any_of(items, [](const Object &item) { return item.isNumeric() && item.rank() > 0; });
    // As in NumPy, the shape of adjacent tensor indices replaces their axes. If a slice separates them, it
    // comes first.
    bool afterAdvanced = false, isSeparated = false;
    for (const Object &item : items) {
      bool advanced = isAdvanced && item.isNumeric();
      isSeparated |= advanced && !afterAdvanced && !indices.empty();
      afterAdvanced = advanced;
      if (advanced && indices.empty())
        advancedAt = layout.size();
      add(item);
    }
    if (isSeparated)
      advancedAt = 0;
    layout.insert(layout.begin() + advancedAt, indexRank, Origin::Indices);
  }

  Value read() {
    Value result = windowed();
    if (isAdvanced) {
      SmallVector<int64_t> order = gatherOrder(), inverse(order.size());
      for (auto [to, from] : llvm::enumerate(order))
        inverse[from] = static_cast<int64_t>(to);
      result = permuted(builder, builder.gather(result, indices, indexedAxes), inverse);
    }
    return insertAxes(builder, result, newAxes());
  }

  Value write(Value value, bool accumulate) {
    if (rankOf(value) > 0 && (isAdvanced || !newAxes().empty()))
      value = aligned(value);
    if (isAdvanced) {
      value = builder.scatter(windowed(), indices, indexedAxes, value, accumulate);
      if (isWhole())
        return value;
    } else if (accumulate) {
      value = binary(builder, "+", windowed(), value).tensor();
    }
    return builder.update(tensor, window, value);
  }

private:
  /// Where an axis of the result comes from.
  enum class Origin : uint8_t { Input, New, Indices };

  /// Returns the index as numbers, tensors, slices, Nones and one ellipsis, and counts the axes of the
  /// ellipsis.
  std::vector<Object> normalize(const Object &index) {
    std::vector<Object> items = index.is(Kind::Tuple) ? index.items() : std::vector{index};
    int64_t used = 0, ellipses = 0;
    for (Object &item : items) {
      if (item.isSequence() || item.is(Kind::Range))
        item = item.isSequence() && item.size() == 0 ? toTensor(builder, item, DType::I64)
                                                     : toNumeric(builder, item);
      bool isValid = item.isNumeric()
                         ? !isFloat(item.dtype()) && !(isMask(item) && item.rank() == 0)
                         : item.is(Kind::None) || item.is(Kind::Ellipsis) || item.is(Kind::Slice);
      if (!isValid)
        builder.error("an index must be an integer, a slice, `None`, `...`, or a tensor of integers or "
                      "bools, but is {}{}",
                      builder.describe(item),
                      item.isNumeric() && !isMask(item) ? "; convert it with `int(...)` or `.astype(i64)`"
                                                        : "");
      ellipses += item.is(Kind::Ellipsis);
      used += isMask(item) ? item.rank() : item.isNumeric() || item.is(Kind::Slice);
    }
    if (ellipses > 1)
      builder.error("an index can hold only one `...`");
    if (used > rankOf(tensor))
      builder.error("too many indices: {} has {}, but the index has {}", builder.describe(tensor),
                    countOf(rankOf(tensor), "dimension"), used);
    if (ellipses == 0)
      items.push_back(Object::ellipsis());
    skipped = rankOf(tensor) - used;
    return items;
  }

  void add(const Object &item) {
    if (item.is(Kind::None)) {
      layout.push_back(Origin::New);
    } else if (item.is(Kind::Ellipsis)) {
      layout.append(skipped, Origin::Input);
      axis += skipped;
    } else if (item.is(Kind::Slice)) {
      addSlice(item);
    } else if (isMask(item)) {
      checkMask(builder, tensor, axis, item.tensor());
      Object found = builder.callBuiltin("nonzero", {item});
      for (const Object &positions : found.items())
        addIndices(positions.tensor());
    } else {
      Value position = builder.index(toPositions(builder, item), builder.dim(tensor, axis), axis);
      if (isAdvanced)
        addIndices(position);
      else
        window.addPosition(axis++, position);
    }
  }

  void addSlice(const Object &slice) {
    auto bound = [&](const Object &given) -> Value {
      // A bound beyond every possible size is clamped, which keeps its meaning and avoids overflow.
      constexpr WideInt far = WideInt(1) << 60;
      if (given.is(Kind::Int))
        return builder.integer(static_cast<int64_t>(std::clamp(given.integer(), -far, far)));
      if (given.isTensor() && given.rank() == 0 && isInteger(given.dtype()))
        return toPositions(builder, given);
      return given.isAbsent() ? nullptr : toSize(builder, given, "a bound of a slice");
    };
    if (!llvm::all_of(slice.items(), [](const Object &part) { return part.isAbsent(); })) {
      Value start = bound(slice[0]), stop = bound(slice[1]);
      Value step = slice[2].isAbsent() ? builder.integer(1) : bound(slice[2]);
      auto [first, length] = builder.sliceRange(builder.dim(tensor, axis), start, stop, step);
      window.addRange(axis, first, length, step);
    }
    layout.push_back(Origin::Input);
    ++axis;
  }

  void addIndices(Value positions) {
    indices.push_back(positions);
    indexedAxes.push_back(axis++);
    indexRank = std::max(indexRank, rankOf(positions));
  }

  bool isWhole() const { return window.ranged.empty() && window.dropped.empty(); }
  Value windowed() { return isWhole() ? tensor : builder.slice(tensor, window); }

  SmallVector<int64_t> newAxes() const {
    SmallVector<int64_t> axes;
    for (auto [position, origin] : llvm::enumerate(layout))
      if (origin == Origin::New)
        axes.push_back(static_cast<int64_t>(position));
    return axes;
  }

  /// For each axis of the gather's result, its position in the selection without its new axes.
  SmallVector<int64_t> gatherOrder() const {
    SmallVector<int64_t> order, others;
    for (Origin origin : layout)
      if (origin != Origin::New)
        (origin == Origin::Indices ? order : others)
            .push_back(static_cast<int64_t>(order.size() + others.size()));
    order.append(others);
    return order;
  }

  /// `value`, which broadcasts against the selection, with the axes that the update or the scatter has.
  Value aligned(Value value) {
    int64_t missing = static_cast<int64_t>(layout.size()) - rankOf(value);
    SmallVector<Value> sizes;
    for (int64_t position = std::min<int64_t>(missing, 0); position < static_cast<int64_t>(layout.size());
         ++position) {
      bool exists = position >= missing;
      if (position >= 0 && layout[position] != Origin::New)
        sizes.push_back(exists ? builder.dim(value, position - missing) : builder.integer(1));
      else if (exists)
        builder.check(
            binary(builder, "==", sizeOfAxis(builder, value, position - missing), Object::integer(1)),
            {Object::string("cannot write "), value,
             Object::string(fmt::format(" here: its axis {} must have size 1", position - missing))});
    }
    if (missing != 0 || sizes.size() != layout.size())
      value = builder.reshape(value, sizes);
    return permuted(builder, value, gatherOrder());
  }

  Builder &builder;
  Value tensor;
  bool isAdvanced = false;
  int64_t axis = 0, skipped = 0, indexRank = 0;
  size_t advancedAt = 0;
  Window window;
  SmallVector<Value> indices;
  SmallVector<int64_t> indexedAxes;
  SmallVector<Origin> layout;
};

} // namespace

Value readTensor(Builder &builder, Value tensor, const Object &index) {
  return Selection(builder, tensor, index).read();
}

Value writeTensor(Builder &builder, Value tensor, const Object &index, const Object &value, bool accumulate) {
  Value written = toTensor(builder, value, dtypeOf(tensor));
  if (accumulate || !isMask(index) || rankOf(written) > 0 || index.rank() > rankOf(tensor))
    return Selection(builder, tensor, index).write(written, accumulate);
  Value mask = toTensor(builder, index);
  checkMask(builder, tensor, 0, mask);
  mask = insertAxes(builder, mask, llvm::to_vector(llvm::seq(rankOf(mask), rankOf(tensor))));
  return builder.elementwise("select", {mask, written, tensor});
}

Value insertAxes(Builder &builder, Value tensor, ArrayRef<int64_t> axes) {
  if (axes.empty())
    return tensor;
  SmallVector<Value> sizes = builder.dims(tensor);
  Value one = builder.integer(1);
  for (int64_t axis : axes)
    sizes.insert(sizes.begin() + axis, one);
  return builder.reshape(tensor, sizes);
}

Value moveAxis(Builder &builder, Value tensor, int64_t from, int64_t to) {
  auto permutation = llvm::to_vector(llvm::seq(rankOf(tensor)));
  permutation.erase(permutation.begin() + from);
  permutation.insert(permutation.begin() + to, from);
  return permuted(builder, tensor, permutation);
}

} // namespace cofactor
