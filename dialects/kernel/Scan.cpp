#include "dialects/kernel/Scan.h"

#include "dialects/kernel/Accumulator.h"
#include "dialects/kernel/MatrixKernel.h"

namespace cofactor::kernel {
namespace {

constexpr int64_t tileSteps = 8, tileLength = 1 << tileSteps;

struct Scan {
  const Array &input, &result;
  size_t axis;
  Combiner combiner;
  /// The dtype of the running totals, which are rounded to the result's dtype only as they are stored.
  DType dtype;
  Emitter &e;
  /// The sizes of the other axes.
  Shape lines;

  Scalars indexOf(Index line, Scalar i) const {
    Scalars index(line);
    index.insert(index.begin() + axis, i);
    return index;
  }
  Scalar term(Index line, Scalar i) const { return input.at(indexOf(line, i)).as(dtype); }
  void store(Index line, Scalar i, Scalar total) const {
    e.store(result.layout->buffer, result.layout->offsetOf(indexOf(line, i)), total.as(result.dtype));
  }

  void inOrder() const {
    e.parallel(e.sizes(lines), [&](Index line) {
      e.carry(e.integer(0), e.size(result.shape[axis]), e.identity(combiner, dtype),
              [&](Scalar i, Index before) {
                Scalar total = e.combined(combiner, before[0], term(line, i));
                store(line, i, total);
                return Scalars{total};
              });
    });
  }

  /// Each step doubles the number of terms in every total. Returns the last total.
  Scalar scanTile(Index line, Scalar first, Scalar end, Scalar before) const {
    Buffer tile = e.allocate(dtype, {2, tileLength});
    Scalar length = e.integer(tileLength), nothing = e.identity(combiner, dtype);
    e.parallel(length, [&](Index i) {
      e.store(tile, i[0], select(first + i[0] < end, term(line, minimum(first + i[0], end - 1)), nothing));
    });
    e.loop(e.integer(0), e.integer(tileSteps), [&](Scalar step) {
      Scalar from = (step & 1) * length, distance = shiftLeft(step.like(1), step);
      e.parallel(length, [&](Index i) {
        Scalar earlier = select(i[0] < distance, nothing, e.load(tile, from + maximum(i[0] - distance, 0)));
        e.store(tile, length - from + i[0], e.combined(combiner, earlier, e.load(tile, from + i[0])));
      });
    });
    auto totalAt = [&](Scalar i) { return e.combined(combiner, before, e.load(tile, i)); };
    e.parallel(minimum(length, end - first), [&](Index i) { store(line, first + i[0], totalAt(i[0])); });
    return totalAt(length - 1);
  }

  /// A block scans each part of a line, starting from the totals of the parts before it.
  void byBlocks() const {
    constexpr int64_t shortestPart = 2048, mostParts = 512;
    Shape shape = lines;
    shape.push_back(min(floorDiv(result.shape[axis], shortestPart) + 1, mostParts));
    Array totals = Array::in(e, e.allocate(dtype, shape), shape);
    Scalar length = e.size(result.shape[axis]), partLength = partsIn(length, e.size(shape.back()));
    auto edge = [&](Scalar part) { return minimum(part * partLength, length); };
    e.parallelRuns("block_scan", e.sizes(shape), [&](Index part) {
      Scalar begin = edge(part.back());
      Workspace(totals).set(part, e.reduce(combiner, dtype, edge(part.back() + 1) - begin,
                                           [&](Index i) { return term(part.drop_back(), begin + i[0]); }));
    });
    e.parallelRuns("block_scan", e.sizes(shape), [&](Index part) {
      Index line = part.drop_back();
      Scalar begin = edge(part.back()), end = edge(part.back() + 1);
      Scalar start =
          e.reduce(combiner, dtype, part.back(), [&](Index i) { return subarray(totals, line).at(i); });
      e.carry(e.integer(0), partsIn(end - begin, e.integer(tileLength)), start,
              [&](Scalar tile, Index before) {
                return Scalars{scanTile(line, begin + tile * tileLength, end, before[0])};
              });
    });
  }
};

} // namespace

void emitScan(const Array &input, size_t axis, Combiner combiner, const Array &result) {
  Emitter &e = *input.emitter;
  DType dtype = combiner == Combiner::Sum ? accumulatorFor(input.dtype, result.shape[axis]) : input.dtype;
  Scan scan{input, result, axis, combiner, dtype, e, result.shape};
  scan.lines.erase(scan.lines.begin() + axis);
  // Out of order, a product may overflow where the running one is 0, and so give NaN.
  if (!e.target().needsParallelLoops || (combiner == Combiner::Prod && isFloat(input.dtype)))
    return scan.inOrder();
  constexpr int64_t enoughLines = 4096;
  either((e.size(result.shape[axis]) <= tileLength) | (productOf(e, e.sizes(scan.lines)) >= enoughLines),
         [&] { scan.inOrder(); }, [&] { scan.byBlocks(); });
}

} // namespace cofactor::kernel
