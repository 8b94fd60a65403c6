#include "dialects/kernel/Factorizations.h"

#include "dialects/kernel/Workspace.h"

namespace cofactor::kernel {

// The largest orders that live in registers, that suit one matrix in each vector lane, and that beat LAPACK.
static constexpr int64_t largestInRegisters = 8, largestInLanes = 24, largestPortable = 24;

/// Swaps rows `k` and `p >= k`. `bySelect` never uses p as an index, so it suits registers and vector lanes.
static void swapRows(Workspace &a, Scalar k, Scalar p, Scalar n, bool bySelect) {
  Scalar zero = k.like(0);
  auto swapIf = [&](Scalar chosen, Scalar i) {
    a.parallel(zero, n, [&](Scalar j) {
      Scalar upper = a.get({k, j}), lower = a.get({i, j});
      a.set({i, j}, select(chosen, upper, lower));
      a.set({k, j}, select(chosen, lower, upper));
    });
  };
  if (bySelect)
    a.loop(k + 1, n, [&](Scalar i) { swapIf(equal(p, i), i); });
  else
    swapIf(k.emitter->integer(1, DType::Bool), p);
}

static void eliminate(Workspace &a, Workspace &pivots, Scalar n, bool bySelect) {
  a.loop(n.like(0), n, [&](Scalar k) {
    Scalar p = a.carry(k + 1, n, {k, abs(a.get({k, k}))}, [&](Scalar i, Index best) {
      Scalar magnitude = abs(a.get({i, k}));
      Scalar wins = magnitude > best[1];
      return Scalars{select(wins, i, best[0]), select(wins, magnitude, best[1])};
    })[0];
    pivots.set(k, p);
    swapRows(a, k, p, n, bySelect);

    // Dividing, unlike multiplying by the reciprocal, makes a repeated row exactly 0.
    Scalar pivot = a.get({k, k});
    Scalar divisor = select(equal(pivot, 0), pivot.like(1), pivot);
    a.loop(k + 1, n, [&](Scalar i) {
      Scalar factor = a.get({i, k}) / divisor;
      a.set({i, k}, factor);
      a.parallel(k + 1, n, [&](Scalar j) {
        a.set({i, j}, fusibleDifference(a.get({i, j}), fusibleProduct(factor, a.get({k, j}))));
      });
    });
  });
}

std::pair<Array, Array> emitLu(const Array &matrix) {
  Emitter &e = *matrix.emitter;
  const Size &order = matrix.shape[0];
  Scalar n = e.size(order);
  auto isAtMost = [&](int64_t limit) { return order.constant().value_or(limit + 1) <= limit; };
  bool inRegisters = isAtMost(largestInRegisters);
  Workspace a(matrix, inRegisters), pivots(iota(e, order), inRegisters);
  auto portable = [&] {
    eliminate(a, pivots, n, inRegisters || (isAtMost(largestInLanes) && e.isInParallel()));
    return Scalars();
  };
  e.branch(n <= largestPortable, portable, [&] {
    Value zero = e.integer(0).value;
    SmallVector<Value> arguments = {e.integer(static_cast<int64_t>(matrix.dtype)).value, n.value,
                                    a.finish().layout->buffer.value, zero, pivots.finish().layout->buffer.value, zero};
    CallOp::create(e.builder, e.loc, "lu", arguments, ArrayRef<int64_t>{2, 4});
    return Scalars();
  });
  return {a.finish(), pivots.finish()};
}

} // namespace cofactor::kernel
