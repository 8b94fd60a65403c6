// The Cholesky factor L of a = L @ L.T, one column at a time from the left. With r(i) = a[i, j] - sum over p
// < j of L[i, p] * L[j, p], column j is L[j, j] = sqrt(r(j)) and below it L[i, j] = r(i) / L[j, j]. A pivot
// r(j) that is not positive gives NaN, which spreads to all later columns.
#include "dialects/kernel/Factorizations.h"
#include "dialects/kernel/MatrixKernel.h"

#include <cmath>

namespace cofactor::kernel {

/// Up to this order, the portable kernel is faster on a CPU than the library routine.
static constexpr int64_t largestPortable = 24;

static void factor(Workspace &a, Scalar n) {
  Scalar zero = n.like(0);
  a.loop(zero, n, [&](Scalar j) {
    auto remaining = [&](Scalar i) {
      return subtractProducts(a, a.get({i, j}), zero, j,
                              [&](Scalar p) { return std::pair(a.get({i, p}), a.get({j, p})); });
    };
    Scalar pivot = remaining(j);
    Scalar root = sqrt(select(pivot > 0, pivot, pivot.like(NAN)));
    a.set({j, j}, root);
    // A square root is never subnormal, so its reciprocal cannot overflow.
    Scalar reciprocal = 1 / root;
    a.independent(j + 1, n, [&](Scalar i) { a.set({i, j}, remaining(i) * reciprocal); });
  });
}

Array emitCholesky(const Array &matrix) {
  Emitter &e = *matrix.emitter;
  const Size &order = matrix.shape[0];
  Array triangle = computed(matrix, matrix.shape, [&](Index i) {
    Scalar isBelow = i[0] >= i[1], zero = e.number(0, matrix.dtype);
    return isBelow.constant() == 0 ? zero : select(isBelow, matrix.at(i), zero);
  });
  Workspace a(triangle, isKnownAtMost(order, largestInRegisters));
  chooseKernel(
      {Routine::Cholesky, e.size(order) <= largestPortable, order},
      [&](Scalar) { factor(a, e.size(boundedBy(largestPortable, e, order))); },
      [&](RoutineCall &call) { call.integers(order).writes(a.finish()); });
  return a.finish();
}

} // namespace cofactor::kernel
