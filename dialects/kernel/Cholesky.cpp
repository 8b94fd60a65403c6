// The Cholesky factor, column by column.
#include "dialects/kernel/Factorizations.h"
#include "dialects/kernel/MatrixKernel.h"

#include <cmath>

namespace cofactor::kernel {

/// The largest order that beats LAPACK.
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
    // A square root is never subnormal, so it has a reciprocal.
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
