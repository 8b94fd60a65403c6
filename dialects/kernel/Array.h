// An Array is a tensor during lowering: a C++ function that emits the ops for the element at any index.
// Composing these functions is what fuses ops. The Array of `exp(x) + y` emits `exp(x[i]) + y[i]` for an
// index i, and no loop or buffer exists until something calls write() or copied() on it.
#pragma once

#include "dialects/kernel/Emitter.h"

namespace cofactor::kernel {

using Shape = SmallVector<Size, 4>;
/// A set of axes.
using AxisMask = uint64_t;
inline constexpr size_t mostAxes = 64;
constexpr AxisMask axisBit(size_t axis) { return AxisMask{1} << axis; }

/// Where the elements of an array lie in a buffer.
struct Layout {
  Buffer buffer;
  Scalar offset;
  Shape strides;
  /// The array is all of the buffer, in order.
  bool whole = false;

  bool isSameAs(const Layout &other) const;
  Scalar offsetOf(Index index) const;
};

/// A buffer that an array's elements are computed from.
struct Read {
  Value buffer;
  /// The axes along which the position read changes.
  AxisMask axes = 0;
  /// Set if element i of the array reads just element i of this layout.
  std::optional<Layout> layout;
};

/// Cheap to copy. The buffers that it reads must keep their contents while it is in use.
class Array {
public:
  using Element = std::function<Scalar(Index)>;

  Array() = default;
  /// An array that reads nothing and depends on every axis, until told otherwise.
  Array(Emitter &emitter, DType dtype, Shape shape, Element element);
  static Array of(Scalar scalar);
  static Array strided(Layout layout, Shape shape);
  /// All of `buffer`, in row-major order.
  static Array in(Emitter &emitter, Buffer buffer, Shape shape);

  size_t rank() const { return shape.size(); }
  /// Emits the element, unless that was done already in this block or one around it.
  Scalar at(Index index) const;
  Scalar scalar() const { return at({}); }
  /// Whether the array is larger than anything that it reads, as an outer product is.
  bool expands() const;
  /// Whether the index (i, j) on these two axes may be given as (0, i * shape[inner] + j), so that one loop
  /// can cover both.
  bool merges(size_t outer, size_t inner) const { return mergesInto[outer] & axisBit(inner); }
  bool readsFrom(Value buffer) const;

  /// Marks the array as independent of all axes, so that absorb() alone adds dependences.
  void dependOnNothing();
  /// Notes that elements are computed from `source`. Axis i here drives the axes `drives[i]` there. It is
  /// among `direct` if it drives one axis with step 1, and among `full` too if it covers that axis.
  void absorb(const Array &source, ArrayRef<AxisMask> drives, AxisMask direct, AxisMask full);
  /// The same, where each element needs the element of `source` at the same index.
  void absorb(const Array &source);

  Emitter *emitter = nullptr;
  DType dtype = DType::F64;
  Shape shape;
  std::optional<Layout> layout;
  SmallVector<Read, 2> reads;
  /// The axes along which the elements may change.
  AxisMask varies = 0;
  /// Roughly the instructions for one element.
  int64_t cost = 0;
  /// Whether two kernels may round one element differently, since they order its sum differently or take
  /// other versions of a math function.
  bool mayRoundDifferently = false;
  /// Set if the array is a reshape of this one that divides indices. Going through all the elements of that
  /// one gives the same, in the same order, without the divisions.
  std::shared_ptr<const Array> flattened;

private:
  struct Rule {
    Element element;
    SmallVector<std::pair<SmallVector<Value, 4>, Scalar>, 1> emitted;
  };
  std::shared_ptr<Rule> rule;
  SmallVector<AxisMask, 4> mergesInto;
};

/// `function` of the operands' elements. Operands have `shape`, or rank 0.
Array mapped(DType dtype, Shape shape, ArrayRef<Array> operands, int64_t cost,
             const std::function<Scalar(Index)> &function);
Array iota(Emitter &emitter, const Size &size);

/// How a view reads one axis of its source: at `first + step * index[axis]`, or at `first` if it has no
/// `axis`.
struct AxisRead {
  std::optional<size_t> axis;
  /// Null for 0.
  Scalar first;
  Size step = 1;
  /// Whether every position of the source's axis is read, in order.
  bool full = false;

  static AxisRead along(size_t axis) { return {axis, {}, 1, true}; }
  static AxisRead fixed(Scalar position) { return {std::nullopt, position, 1, false}; }
};
/// Any slice, transposition, diagonal or broadcast: `reads` has an entry for each axis of `source`.
Array viewed(const Array &source, Shape shape, ArrayRef<AxisRead> reads);
Array transposed(const Array &source, ArrayRef<int64_t> permutation);
/// The part of `source` at `index` on its leading axes.
Array subarray(const Array &source, Index index);
/// The result has a layout if the source has one that allows it.
Array reshaped(const Array &source, const Shape &shape);
/// Makes one axis of each run of `counts` axes.
Array collapsed(const Array &source, ArrayRef<size_t> counts);

/// Combines away `axes`, which ascend. With `isInOrder` the terms are combined one after another, and never
/// in parts.
Array reduced(const Array &source, Combiner combiner, ArrayRef<int64_t> axes, bool isInOrder = false);

/// Emits a kernel that stores `source`, which has the target's shape or rank 0, through the layout of
/// `target`.
void write(const Array &target, const Array &source);
/// A new buffer with the elements of `source`.
Array copied(const Array &source);
/// Whether the last axis is known to be too short to fill vectors well, and the others are long, as for many
/// points in space or the scores of a few classes.
bool hasManyShortRows(const Shape &shape);
/// A copy whose last axis is the outermost in memory. A vector can then hold one entry of each of several
/// rows.
Array copiedByColumns(const Array &source);
/// The array itself if it is a whole buffer, else a copy.
Array contiguous(const Array &source);
/// Overwrites all of `target`, a whole buffer, with the whole buffer `source`.
void overwrite(const Array &target, const Array &source);

} // namespace cofactor::kernel
