// LU factors by partial pivoting, and the solves that use them.
#include "dialects/kernel/Factorizations.h"
#include "dialects/kernel/MatrixKernel.h"

namespace cofactor::kernel {

/// Up to this order, the portable kernel is faster on a CPU than the library routine.
static constexpr int64_t largestPortable = 24;

/// Swaps rows `k` and `p`, where p >= k. With `bySelect` it goes through all rows below k and picks row p by
/// a comparison. That never uses p as an index, so it works in registers and with one matrix in each vector
/// lane.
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

/// Returns the row, from k on, whose entry in column k has the largest magnitude. The first one wins a tie.
static Scalar choosePivot(const Workspace &a, Scalar k, Scalar n) {
  auto magnitudeOf = [&](Scalar i) { return abs(a.get({i, k})); };
  Scalar first = magnitudeOf(k);
  if (Emitter &e = *k.emitter; a.isSharedByThreads()) {
    Scalar peak = e.reduce(Combiner::Max, first.dtype, n - k, [&](Index i) { return magnitudeOf(k + i[0]); });
    return e.reduce(Combiner::Min, DType::I64, n - k,
                    [&](Index i) { return select(magnitudeOf(k + i[0]) < peak, n, k + i[0]); });
  }
  return a.carry(k + 1, n, {k, first}, [&](Scalar i, Index best) {
    Scalar magnitude = magnitudeOf(i), wins = magnitude > best[1];
    return Scalars{select(wins, i, best[0]), select(wins, magnitude, best[1])};
  })[0];
}

/// Gaussian elimination in place. Step k swaps the pivot's row into row k, stores the multipliers below the
/// pivot, and subtracts those multiples of row k from the rows below it.
static void eliminate(Workspace &a, Workspace &pivots, Scalar n, bool bySelect) {
  a.loop(n.like(0), n, [&](Scalar k) {
    Scalar p = choosePivot(a, k, n);
    pivots.set(k, p);
    swapRows(a, k, p, n, bySelect);

    // Dividing, unlike multiplying by the reciprocal, makes a repeated row exactly 0.
    Scalar pivot = a.get({k, k});
    Scalar divisor = select(equal(pivot, 0), pivot.like(1), pivot);
    auto update = [&](Scalar i, Scalar j, Scalar factor) {
      a.set({i, j}, fusibleDifference(a.get({i, j}), fusibleProduct(factor, a.get({k, j}))));
    };
    a.independent(k + 1, n, [&](Scalar i) {
      Scalar factor = a.get({i, k}) / divisor;
      a.set({i, k}, factor);
      if (!a.isSharedByThreads())
        a.parallel(k + 1, n, [&](Scalar j) { update(i, j, factor); });
    });
    if (Scalar first = k + 1; a.isSharedByThreads())
      n.emitter->parallel({n - first, n - first},
                          [&](Index i) { update(first + i[0], first + i[1], a.get({first + i[0], k})); });
  });
}

std::pair<Array, Array> emitLu(const Array &matrix) {
  Emitter &e = *matrix.emitter;
  const Size &order = matrix.shape[0];
  bool inRegisters = isKnownAtMost(order, largestInRegisters);
  // Above this order, swapping rows by selects costs more than is saved by running one matrix in each vector
  // lane.
  constexpr int64_t largestInLanes = 12;
  bool mayBeInLanes = isKnownAtMost(order, largestInLanes) && e.isInParallel() && e.target().mapsOverLanes();
  Workspace a(matrix, inRegisters), pivots(iota(e, order), inRegisters);
  chooseKernel(
      {Routine::Lu, e.size(order) <= largestPortable, order},
      [&](Scalar) {
        eliminate(a, pivots, e.size(boundedBy(largestPortable, e, order)), inRegisters || mayBeInLanes);
      },
      [&](RoutineCall &call) { call.integers(order).writes(a.finish()).writes(pivots.finish()); });
  return {a.finish(), pivots.finish()};
}

/// Turns the sequence of swaps into a permutation: element i is the row that ends up at position i. With
/// `isInverse` it is the inverse permutation.
static Array rowOrder(const Array &pivots, bool isInverse) {
  Emitter &e = *pivots.emitter;
  Scalar n = e.size(pivots.shape[0]);
  Workspace rows(iota(e, pivots.shape[0]), isKnownAtMost(pivots.shape[0], largestInRegisters));
  rows.loop(n.like(0), n, [&](Scalar step) {
    Scalar k = isInverse ? n - 1 - step : step, p = pivots.at(k);
    auto swapIf = [&](Scalar chosen, Scalar i) {
      Scalar upper = rows.get(k), lower = rows.get(i);
      rows.set(i, select(chosen, upper, lower));
      rows.set(k, select(chosen, lower, upper));
    };
    if (rows.isInRegisters())
      rows.loop(k + 1, n, [&](Scalar i) { swapIf(equal(p, i), i); });
    else
      swapIf(e.integer(1, DType::Bool), p);
  });
  return rows.finish();
}

/// With P @ a = L @ U, a solve permutes the rows and then solves with L and U. A solve with a.T takes U.T,
/// then L.T, and then undoes the permutation.
Array emitLuSolve(const Array &factors, const Array &pivots, const Array &rhs, bool isTransposed) {
  Array order = rowOrder(pivots, isTransposed);
  auto permuted = [&](const Array &rows) {
    return computed(rows, rows.shape, [order, rows](Index i) { return rows.at({order.at(i[0]), i[1]}); });
  };
  Array lu = factors.layout ? factors : copied(factors);
  if (!isTransposed)
    return emitTriangularSolves({{lu, true, true}, {lu, false, false}}, permuted(rhs));
  lu = transposed(lu, {1, 0});
  return copied(permuted(emitTriangularSolves({{lu, true, false}, {lu, false, true}}, rhs)));
}

} // namespace cofactor::kernel
