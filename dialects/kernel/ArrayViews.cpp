// Views of arrays: index arithmetic, which keeps a strided layout wherever one exists.
#include "dialects/kernel/Array.h"

namespace cofactor::kernel {

static Layout viewedLayout(const Layout &source, size_t rank, ArrayRef<AxisRead> reads) {
  Layout layout{source.buffer, {}, Shape(rank, 0), false};
  Scalars firsts;
  for (auto [read, stride] : llvm::zip_equal(reads, source.strides)) {
    firsts.push_back(read.first.value ? read.first : source.offset.like(0));
    if (read.axis)
      layout.strides[*read.axis] = layout.strides[*read.axis] + stride * read.step;
  }
  layout.offset = source.offsetOf(firsts);
  return layout;
}

Array viewed(const Array &source, Shape shape, ArrayRef<AxisRead> reads) {
  Emitter &e = *source.emitter;
  if (source.layout) {
    Layout layout = viewedLayout(*source.layout, shape.size(), reads);
    bool isIdentity = shape.size() == source.rank() && llvm::all_of(llvm::enumerate(reads), [](auto item) {
                        return item.value().full && item.value().axis == item.index();
                      });
    return isIdentity ? source : Array::strided(std::move(layout), std::move(shape));
  }

  SmallVector<AxisMask> drives(shape.size(), 0);
  AxisMask direct = 0, full = 0;
  for (auto [axis, read] : llvm::enumerate(reads)) {
    if (!read.axis)
      continue;
    bool alone = drives[*read.axis] == 0 && read.step == Size(1);
    drives[*read.axis] |= axisBit(axis);
    direct = alone ? direct | axisBit(*read.axis) : direct & ~axisBit(*read.axis);
    full |= read.full ? axisBit(*read.axis) : 0;
  }
  Array view(e, source.dtype, std::move(shape),
             [source, reads = SmallVector<AxisRead, 0>(reads), &e](Index index) {
               return source.at(llvm::map_to_vector<4>(reads, [&](const AxisRead &read) {
                 Scalar first = read.first.value ? read.first : e.integer(0);
                 return read.axis ? first + index[*read.axis] * e.size(read.step) : first;
               }));
             });
  view.dependOnNothing();
  view.absorb(source, drives, direct, full & direct);
  // What a transposition or a broadcast reads still has a layout.
  if (llvm::all_of(reads, [](const AxisRead &read) { return !read.first.value; }) &&
      view.reads.size() == source.reads.size())
    for (auto [read, original] : llvm::zip_equal(view.reads, source.reads))
      if (original.layout)
        read.layout = viewedLayout(*original.layout, view.rank(), reads);
  return view;
}

Array transposed(const Array &source, ArrayRef<int64_t> permutation) {
  SmallVector<AxisRead> reads(source.rank());
  Shape shape;
  for (int64_t axis : permutation) {
    reads[axis] = AxisRead::along(shape.size());
    shape.push_back(source.shape[axis]);
  }
  return viewed(source, shape, reads);
}

Array subarray(const Array &source, Index index) {
  SmallVector<AxisRead> reads;
  for (size_t axis = 0; axis < source.rank(); ++axis)
    reads.push_back(axis < index.size() ? AxisRead::fixed(index[axis])
                                        : AxisRead::along(axis - index.size()));
  return viewed(source, Shape(ArrayRef(source.shape).drop_front(index.size())), reads);
}

namespace {

/// Axes before and after a reshape that hold the same elements. Axes of size 1 are in no group.
struct Group {
  SmallVector<size_t, 2> from, to;
};

bool isMerged(const Array &source, const Group &group) {
  for (size_t i = 0; i + 1 < group.from.size(); ++i)
    if (!source.merges(group.from[i], group.from[i + 1]))
      return false;
  return true;
}

SmallVector<size_t> properAxes(const Shape &shape, size_t begin, size_t end) {
  SmallVector<size_t> axes;
  for (size_t axis = begin; axis < end; ++axis)
    if (shape[axis] != Size(1))
      axes.push_back(axis);
  return axes;
}

/// Cuts both shapes wherever the axes so far provably hold equally many elements.
SmallVector<Group> findGroups(const Shape &before, const Shape &after) {
  SmallVector<size_t> from = properAxes(before, 0, before.size()), to = properAxes(after, 0, after.size());
  SmallVector<Group> groups;
  ArrayRef<size_t> left = from, right = to;
  while (!left.empty() || !right.empty()) {
    size_t taken = left.size(), given = right.size();
    Size a = 1;
    for (size_t i = 1; i < left.size() && taken == left.size(); ++i) {
      a = a * before[left[i - 1]];
      Size b = 1;
      for (size_t j = 1; j < right.size() && taken == left.size(); ++j) {
        b = b * after[right[j - 1]];
        if (a.isValid() && a == b)
          std::tie(taken, given) = std::pair(i, j);
      }
    }
    groups.push_back(
        {SmallVector<size_t, 2>(left.take_front(taken)), SmallVector<size_t, 2>(right.take_front(given))});
    left = left.drop_front(taken);
    right = right.drop_front(given);
  }
  return groups;
}

Array regrouped(const Array &source, const Shape &shape, const SmallVector<Group> &groups) {
  Emitter &e = *source.emitter;
  if (source.layout && source.layout->whole)
    return Array::in(e, source.layout->buffer, shape);
  if (source.layout && llvm::all_of(groups, [&](const Group &group) { return isMerged(source, group); })) {
    Layout layout{source.layout->buffer, source.layout->offset, Shape(shape.size(), 0), false};
    for (const Group &group : groups) {
      Size stride = group.from.empty() ? 0 : source.layout->strides[group.from.back()];
      for (size_t axis : llvm::reverse(group.to)) {
        layout.strides[axis] = stride;
        stride = stride * shape[axis];
      }
    }
    return Array::strided(std::move(layout), shape);
  }

  Array view(e, source.dtype, shape, [source, shape, groups, &e](Index index) {
    Scalars inner(source.rank(), e.integer(0));
    for (const Group &group : groups) {
      if (group.from.empty())
        continue;
      Scalar flat = e.integer(0);
      for (size_t axis : group.to)
        flat = flat * e.size(shape[axis]) + index[axis];
      // Runs of axes that merge need no division.
      size_t last = group.from.size() - 1;
      Size run = 1;
      for (size_t i = last; i > 0; --i) {
        run = run * source.shape[group.from[i]];
        if (source.merges(group.from[i - 1], group.from[i]))
          continue;
        std::tie(flat, inner[group.from[last]]) = splitIndex(flat, e.size(run));
        last = i - 1;
        run = 1;
      }
      inner[group.from[last]] = flat;
    }
    return source.at(inner);
  });
  SmallVector<AxisMask> drives(shape.size(), 0);
  AxisMask direct = 0;
  for (const Group &group : groups) {
    for (size_t axis : group.to)
      for (size_t driven : group.from)
        drives[axis] |= axisBit(driven);
    if (group.from.size() == 1 && group.to.size() == 1)
      direct |= axisBit(group.to.front());
  }
  view.dependOnNothing();
  view.absorb(source, drives, direct, direct);
  if (!llvm::all_of(groups, [&](const Group &group) { return isMerged(source, group); })) {
    constexpr int64_t divisionCost = 16;
    view.cost += divisionCost;
    view.flattened = std::make_shared<const Array>(source);
  }
  if (source.flattened)
    view.flattened = source.flattened;
  return view;
}

} // namespace

Array reshaped(const Array &source, const Shape &shape) {
  return regrouped(source, shape, findGroups(source.shape, shape));
}

Array collapsed(const Array &source, ArrayRef<size_t> counts) {
  Shape shape;
  SmallVector<Group> groups;
  size_t begin = 0;
  for (size_t count : counts) {
    groups.push_back(
        {SmallVector<size_t, 2>(properAxes(source.shape, begin, begin + count)), {shape.size()}});
    shape.push_back(1);
    for (size_t axis : groups.back().from)
      shape.back() = shape.back() * source.shape[axis];
    begin += count;
  }
  return regrouped(source, shape, groups);
}

} // namespace cofactor::kernel
