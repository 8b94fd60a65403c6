#include "dialects/kernel/Sorting.h"

#include "dialects/kernel/MatrixKernel.h"

namespace cofactor::kernel {

/// NaN goes last.
static Scalar precedes(Scalar a, Scalar b) { return (a < b) | (isNan(b) & ~isNan(a)); }

/// A bottom-up merge sort without branches. Each pass reads one half of the scratch buffers and writes the
/// other.
static void mergeSort(const Array &keys, const Array &order) {
  Emitter &e = *keys.emitter;
  Scalar n = e.size(keys.shape[0]), zero = e.integer(0);
  Buffer values = e.allocate(keys.dtype, {2, keys.shape[0]}),
         positions = e.allocate(DType::I64, {2, keys.shape[0]});
  e.parallel(n, [&](Index i) {
    e.store(values, i[0], keys.at(i));
    e.store(positions, i[0], i[0]);
  });

  auto merge = [&](Scalar from, Scalar begin, Scalar middle, Scalar end) {
    e.carry(begin, end, {begin, middle}, [&](Scalar out, Index heads) {
      Scalar left = heads[0], right = heads[1];
      Scalar a = e.load(values, from + minimum(left, end - 1)),
             b = e.load(values, from + minimum(right, end - 1));
      Scalar takesRight = (right < end) & ((left >= middle) | precedes(b, a));
      e.store(values, n - from + out, select(takesRight, b, a));
      e.store(positions, n - from + out, e.load(positions, from + select(takesRight, right, left)));
      return Scalars{left + (~takesRight).as(DType::I64), right + takesRight.as(DType::I64)};
    });
  };
  // On a device each element finds its own place, by a binary search of the other run.
  auto place = [&](Scalar from, Scalar width, Scalar i) {
    Scalar isRight = notEqual(i & width, 0), key = e.load(values, from + i);
    Scalar other = minimum((i ^ width) & -width, n), end = minimum(other + width, n);
    Scalar stop = e.repeat({other < end, other, end}, [&](Index range) {
      Scalar middle = shiftRight(range[1] + range[2], i.like(1)), probe = e.load(values, from + middle);
      Scalar isAfter = select(isRight, ~precedes(key, probe), precedes(probe, key));
      Scalar low = select(isAfter, middle + 1, range[1]), high = select(isAfter, range[2], middle);
      return Scalars{low < high, low, high};
    })[1];
    Scalar out = n - from + (i & ~width) + stop - other;
    e.store(values, out, key);
    e.store(positions, out, e.load(positions, from + i));
  };
  noteInlineKernel(e, "merge_sort");
  Scalars last = e.repeat({n > 1, e.integer(1), zero}, [&](Index pass) {
    Scalar width = pass[1], from = pass[2];
    if (e.target().needsParallelLoops)
      e.parallel(n, [&](Index i) { place(from, width, i[0]); });
    else
      e.loop(zero, splitIndex(n - 1, 2 * width).first + 1, [&](Scalar run) {
        Scalar begin = run * 2 * width;
        merge(from, begin, minimum(begin + width, n), minimum(begin + 2 * width, n));
      });
    return Scalars{2 * width < n, 2 * width, n - from};
  });
  write(order, Array::strided({positions, last[2], {1}, false}, keys.shape));
}

/// The place of a key is the number of those that go before it. That takes n^2 comparisons, but in vectors.
static void sortByRanks(const Array &keys, const Array &order) {
  Emitter &e = *keys.emitter;
  Scalar n = e.size(keys.shape[0]);
  Array stored = contiguous(keys);
  Array ranks = copied(Array(e, DType::I64, keys.shape, [&](Index i) {
    Scalar own = stored.at(i);
    return e.reduce(Combiner::Sum, DType::I64, n, [&](Index j) {
      Scalar other = stored.at(j);
      return (precedes(other, own) | ((j[0] < i[0]) & ~precedes(own, other))).as(DType::I64);
    });
  }));
  e.loop(n.like(0), n,
         [&](Scalar i) { e.store(order.layout->buffer, order.layout->offsetOf(ranks.at(i)), i); });
}

void emitArgsort(const Array &keys, const Array &order) {
  Emitter &e = *keys.emitter;
  if (e.target().offloadsKernels)
    return mergeSort(keys, order);
  constexpr int64_t longestByRanks = 48;
  if (isKnownAtMost(keys.shape[0], longestByRanks))
    return sortByRanks(keys, order);
  auto call = [&](const Array &floats) {
    RoutineCall(e, Routine::Argsort).integers(keys.shape).reads(floats).writes(order).emit();
  };
  if (isFloat(keys.dtype))
    return call(keys);
  // The routine takes floats, which hold the integers below 2^53 exactly.
  Array floats = copied(mapped(DType::F64, keys.shape, keys, 1, [](Index x) { return x[0].as(DType::F64); }));
  if (byteSize(keys.dtype) < 8)
    return call(floats);
  Array fits = mapped(DType::Bool, keys.shape, floats, 2, [](Index x) { return abs(x[0]) < 0x1p53; });
  e.branch(
      reduced(fits, Combiner::Min, 0).scalar(), [&] { return call(floats), Scalars(); },
      [&] { return mergeSort(keys, order), Scalars(); }, /*isGuard=*/true);
}

} // namespace cofactor::kernel
