#include "dialects/kernel/Sorting.h"

#include "dialects/kernel/MatrixKernel.h"

namespace cofactor::kernel {

/// NaN goes last.
static Scalar precedes(Scalar a, Scalar b) { return (a < b) | (isNan(b) & ~isNan(a)); }

/// A bottom-up merge sort without branches. Each pass reads one half of the scratch buffers and writes the
/// other.
void emitArgsort(const Array &keys, const Array &order) {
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

} // namespace cofactor::kernel
