#include "dialects/kernel/Array.h"

namespace cofactor::kernel {

static AxisMask allAxes(size_t rank) { return rank >= mostAxes ? ~AxisMask{0} : axisBit(rank) - 1; }

bool Layout::isSameAs(const Layout &other) const {
  return buffer.value == other.buffer.value && offset.isSameAs(other.offset) && strides == other.strides;
}

Scalar Layout::offsetOf(Index index) const {
  Scalar sum = offset;
  for (auto [i, stride] : llvm::zip_equal(index, strides))
    if (i.constant() != 0)
      sum = sum + i * offset.emitter->size(stride);
  return sum;
}

Array::Array(Emitter &emitter, DType dtype, Shape sizes, Element element)
    : emitter(&emitter), dtype(dtype), shape(std::move(sizes)), varies(allAxes(shape.size())),
      rule(std::make_shared<Rule>(Rule{std::move(element), {}})), mergesInto(shape.size(), 0) {}

Array Array::of(Scalar scalar) {
  return {*scalar.emitter, scalar.dtype, {}, [scalar](Index) { return scalar; }};
}

Array Array::strided(Layout layout, Shape shape) {
  Emitter &emitter = *layout.offset.emitter;
  Array array(emitter, layout.buffer.dtype, std::move(shape), [layout, &emitter](Index index) {
    return emitter.load(layout.buffer, layout.offsetOf(index));
  });
  array.varies = 0;
  for (size_t outer = 0; outer < array.rank(); ++outer) {
    if (layout.strides[outer] != Size(0))
      array.varies |= axisBit(outer);
    for (size_t inner = 0; inner < array.rank(); ++inner)
      if (Size span = layout.strides[inner] * array.shape[inner];
          span.isValid() && layout.strides[outer] == span)
        array.mergesInto[outer] |= axisBit(inner);
  }
  array.cost = 1;
  array.reads.push_back({layout.buffer.value, array.varies, layout});
  array.layout = std::move(layout);
  return array;
}

Array Array::in(Emitter &emitter, Buffer buffer, Shape shape) {
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;)
    strides[axis - 1] = strides[axis] * shape[axis];
  return strided({buffer, emitter.integer(0), std::move(strides), true}, std::move(shape));
}

Scalar Array::at(Index index) const {
  assert(index.size() == rank() && "the index must have the array's rank");
  SmallVector<Value, 4> key(valuesOf(index));
  for (auto &[known, value] : rule->emitted)
    if (known == key && emitter->isVisible(value.value))
      return value;
  Scalar value = rule->element(index);
  constexpr size_t remembered = 8;
  if (rule->emitted.size() == remembered)
    rule->emitted.erase(rule->emitted.begin());
  rule->emitted.emplace_back(std::move(key), value);
  return value;
}

bool Array::expands() const {
  if (flattened)
    return flattened->expands();
  AxisMask proper = 0;
  for (auto [axis, size] : llvm::enumerate(shape))
    if (size != Size(1))
      proper |= axisBit(axis);
  return llvm::all_of(reads, [&](const Read &read) { return (read.axes & proper) != proper; });
}

bool Array::readsFrom(Value buffer) const {
  return llvm::any_of(reads, [&](const Read &read) { return read.buffer == buffer; });
}

void Array::dependOnNothing() {
  varies = 0;
  mergesInto.assign(rank(), allAxes(rank()));
}

static void addRead(SmallVector<Read, 2> &reads, const Read &read) {
  auto isSame = [&](const Read &known) {
    return known.buffer == read.buffer && known.axes == read.axes &&
           known.layout.has_value() == read.layout.has_value() &&
           (!read.layout || known.layout->isSameAs(*read.layout));
  };
  if (llvm::none_of(reads, isSame))
    reads.push_back(read);
}

void Array::absorb(const Array &source, ArrayRef<AxisMask> drives, AxisMask direct, AxisMask full) {
  auto driversOf = [&](AxisMask axes) {
    AxisMask drivers = 0;
    for (auto [axis, driven] : llvm::enumerate(drives))
      if (driven & axes)
        drivers |= axisBit(axis);
    return drivers;
  };
  AxisMask active = driversOf(source.varies);
  for (size_t outer = 0; outer < rank(); ++outer) {
    for (size_t inner = 0; inner < rank(); ++inner) {
      bool idle = !(active & (axisBit(outer) | axisBit(inner)));
      bool inherits = (direct & axisBit(outer)) && (full & axisBit(inner)) &&
                      source.merges(llvm::countr_zero(drives[outer]), llvm::countr_zero(drives[inner]));
      if (!idle && !inherits)
        mergesInto[outer] &= ~axisBit(inner);
    }
  }
  varies |= active;
  cost += source.cost;
  mayRoundDifferently |= source.mayRoundDifferently;
  for (const Read &read : source.reads)
    addRead(reads, {read.buffer, driversOf(read.axes), std::nullopt});
}

void Array::absorb(const Array &source) {
  for (auto [mine, theirs] : llvm::zip(mergesInto, source.mergesInto))
    mine &= theirs;
  varies |= source.varies;
  cost += source.cost;
  mayRoundDifferently |= source.mayRoundDifferently;
  for (const Read &read : source.reads)
    addRead(reads, source.rank() == rank() ? read : Read{read.buffer, 0, std::nullopt});
}

Array mapped(DType dtype, Shape shape, ArrayRef<Array> operands, int64_t cost,
             const std::function<Scalar(Index)> &function) {
  auto element = [operands = SmallVector<Array, 0>(operands), function](Index index) {
    return function(llvm::map_to_vector<4>(
        operands, [&](const Array &x) { return x.rank() ? x.at(index) : x.scalar(); }));
  };
  Array result(*operands.front().emitter, dtype, std::move(shape), std::move(element));
  result.dependOnNothing();
  for (const Array &operand : operands)
    result.absorb(operand);
  result.cost += cost;

  // A function of a reshape is a reshape of the function, if the other operands can take the original shape.
  const Array *model =
      llvm::find_if(operands, [](const Array &operand) { return operand.flattened != nullptr; });
  if (model == operands.end())
    return result;
  const Shape &original = model->flattened->shape;
  SmallVector<Array, 0> parts;
  for (const Array &operand : operands) {
    parts.push_back(!operand.rank() ? operand
                    : operand.flattened && operand.flattened->shape == original
                        ? *operand.flattened
                        : reshaped(operand, original));
    if (parts.back().flattened)
      return result;
  }
  result.flattened = std::make_shared<const Array>(mapped(dtype, original, parts, cost, function));
  return result;
}

Array iota(Emitter &emitter, const Size &size) {
  return {emitter, DType::I64, {size}, [](Index index) { return index[0]; }};
}

namespace {

/// The loops that cover some axes, with neighbours merged into one where all the arrays allow it.
struct LoopSpace {
  Scalars sizes;
  /// The axis that each loop's index is given to. The others get 0.
  SmallVector<size_t, 4> axes;

  LoopSpace(ArrayRef<const Array *> arrays, ArrayRef<int64_t> covered) {
    const Array &first = *arrays.front();
    Shape merged;
    for (size_t axis : covered) {
      if (first.shape[axis] == Size(1))
        continue;
      // Sizes whose product overflows keep their own loops.
      if (!axes.empty() && (merged.back() * first.shape[axis]).isValid() &&
          llvm::all_of(arrays, [&](const Array *array) {
            return !array->rank() || array->merges(axes.back(), axis);
          })) {
        merged.back() = merged.back() * first.shape[axis];
        axes.back() = axis;
      } else {
        merged.push_back(first.shape[axis]);
        axes.push_back(axis);
      }
    }
    sizes = first.emitter->sizes(merged);
  }

  void place(Index loops, Scalars &index) const {
    for (auto [axis, i] : llvm::zip_equal(axes, loops))
      index[axis] = i;
  }
};

} // namespace

Array reduced(const Array &source, Combiner combiner, ArrayRef<int64_t> axes, bool isInOrder) {
  if (source.flattened && axes.size() == source.rank())
    return reduced(*source.flattened, combiner,
                   llvm::to_vector(llvm::seq<int64_t>(0, static_cast<int64_t>(source.flattened->rank()))),
                   isInOrder);
  Shape shape;
  SmallVector<AxisMask> drives;
  for (size_t axis = 0; axis < source.rank(); ++axis) {
    if (!llvm::is_contained(axes, static_cast<int64_t>(axis))) {
      shape.push_back(source.shape[axis]);
      drives.push_back(axisBit(axis));
    }
  }
  // Memory order, where it is known, lets more loops merge and puts the contiguous one innermost.
  SmallVector<int64_t> order(axes);
  for (size_t i = 0; i < order.size(); ++i)
    for (size_t j = i + 1; j < order.size(); ++j)
      if (source.merges(order[j], order[i]) && !source.merges(order[i], order[j]))
        std::swap(order[i], order[j]);

  Array result(
      *source.emitter, source.dtype, shape, [source, combiner, order, drives, isInOrder](Index kept) {
        Emitter &e = *source.emitter;
        Scalars index(source.rank(), e.integer(0));
        for (auto [driven, i] : llvm::zip_equal(drives, kept))
          index[llvm::countr_zero(driven)] = i;
        LoopSpace space({&source}, order);
        auto term = [&](Index loops) {
          space.place(loops, index);
          return source.at(index);
        };
        if (!isInOrder)
          return e.reduce(combiner, source.dtype, space.sizes, term);
        return e.carry(e.integer(0), productOf(e, space.sizes), e.identity(combiner, source.dtype),
                       [&](Scalar i, Index before) {
                         return Scalars{e.combined(combiner, before[0], term(unflatten(i, space.sizes)))};
                       })[0];
      });
  result.dependOnNothing();
  result.absorb(source, drives, ~AxisMask{0}, ~AxisMask{0});
  result.mayRoundDifferently |= isFloat(source.dtype);
  result.cost += 1;
  for (int64_t axis : axes)
    result.cost = std::min<int64_t>(result.cost * std::clamp<int64_t>(source.shape[axis].constant().value_or(
                                                                          TargetDescription::assumedSize),
                                                                      1, TargetDescription::assumedSize),
                                    1 << 20);
  return result;
}

void write(const Array &target, const Array &source) {
  Emitter &e = *target.emitter;
  LoopSpace space({&target, &source},
                  llvm::to_vector(llvm::seq<int64_t>(0, static_cast<int64_t>(target.rank()))));
  e.parallel(space.sizes, [&](Index loops) {
    Scalars index(target.rank(), e.integer(0));
    space.place(loops, index);
    Scalar value = source.rank() ? source.at(index) : source.scalar();
    e.store(target.layout->buffer, target.layout->offsetOf(index), value);
  });
}

Array copied(const Array &source) {
  Emitter &e = *source.emitter;
  if (source.flattened)
    return Array::in(e, copied(*source.flattened).layout->buffer, source.shape);
  Array copy = Array::in(e, e.allocate(source.dtype, source.shape), source.shape);
  if (source.layout && source.layout->whole)
    overwrite(copy, source);
  else
    write(copy, source);
  return copy;
}

bool hasManyShortRows(const Shape &shape) {
  constexpr int64_t longestShort = 16, fewestRows = 32;
  if (shape.empty() || shape.back().constant() < 2 || shape.back().constant() > longestShort)
    return false;
  Size rows = 1;
  for (const Size &size : ArrayRef(shape).drop_back())
    rows = rows * size;
  return rows.constant() >= fewestRows;
}

Array copiedByColumns(const Array &source) {
  auto order = llvm::to_vector(llvm::seq<int64_t>(0, static_cast<int64_t>(source.rank()))), back = order;
  std::rotate(order.begin(), order.end() - 1, order.end());
  std::rotate(back.begin(), back.begin() + 1, back.end());
  return transposed(copied(transposed(source, order)), back);
}

Array contiguous(const Array &source) {
  return source.layout && source.layout->whole ? source : copied(source);
}

void overwrite(const Array &target, const Array &source) {
  Emitter &e = *target.emitter;
  Scalar count = e.integer(1);
  for (const Size &size : target.shape)
    count = count * e.size(size);
  CopyOp::create(e.builder, e.loc, source.layout->buffer.value, target.layout->buffer.value, count.value);
}

} // namespace cofactor::kernel
