// Triangular solves by forward or back substitution. The right-hand sides are independent, so many of them
// can fill the vector lanes and the threads.
#include "dialects/kernel/Factorizations.h"
#include "dialects/kernel/MatrixKernel.h"

namespace cofactor::kernel {

/// Up to this order, the portable kernel is faster on a CPU than the library routine.
static constexpr int64_t largestPortable = 24;

/// Overwrites the vector `x` with the solution. Each row subtracts its terms in the order in which their
/// unknowns were found, so only its last term has to wait for the row before.
static void substitute(Workspace &x, const Workspace &matrix, const Triangle &triangle, Scalar n) {
  auto rowOf = [&](Scalar step) { return triangle.isLower ? step : n - 1 - step; };
  x.loop(n.like(0), n, [&](Scalar step) {
    Scalar i = rowOf(step);
    Scalar rest = subtractProducts(x, x.get(i), n.like(0), step, [&](Scalar earlier) {
      return std::pair(matrix.get({i, rowOf(earlier)}), x.get(rowOf(earlier)));
    });
    x.set(i, triangle.hasUnitDiagonal ? rest : rest / matrix.get({i, i}));
  });
}

static Array columnOf(const Array &matrix, Scalar j) {
  return viewed(matrix, {matrix.shape[0]}, {AxisRead::along(0), AxisRead::fixed(j)});
}

static Array solveInRegisters(ArrayRef<Triangle> triangles, const Array &rhs) {
  Emitter &e = *rhs.emitter;
  noteInlineKernel(e, "triangular_solve");
  auto matrices =
      llvm::map_to_vector<0>(triangles, [](const Triangle &each) { return Workspace(each.matrix, true); });
  Array result = allocateLike(rhs, rhs.shape);
  Scalar n = e.size(rhs.shape[0]);
  e.parallel(e.size(rhs.shape[1]), [&](Index j) {
    Workspace x(columnOf(rhs, j[0]), true), target(columnOf(result, j[0]));
    for (auto [matrix, triangle] : llvm::zip_equal(matrices, triangles))
      substitute(x, matrix, triangle, n);
    x.loop(n.like(0), n, [&](Scalar i) { target.set(i, x.get(i)); });
  });
  return result;
}

Array emitTriangularSolves(ArrayRef<Triangle> triangles, const Array &rhs) {
  Emitter &e = *rhs.emitter;
  const Size &order = rhs.shape[0];
  if (isKnownAtMost(order, largestInRegisters))
    return solveInRegisters(triangles, rhs);

  // The routine keeps several rows in registers, which pays once there are many right-hand sides.
  constexpr int64_t mostPortableColumns = 128;
  bool hasManyColumns = rhs.shape[1].constant() > mostPortableColumns;
  Array result = copied(rhs);
  for (const Triangle &triangle : triangles) {
    Array matrix = triangle.matrix.layout ? triangle.matrix : copied(triangle.matrix);
    chooseKernel(
        {Routine::TriangularSolve, e.size(order) <= (hasManyColumns ? 0 : largestPortable), order,
         rhs.shape[1]},
        [&](Scalar column) {
          Workspace x(columnOf(result, column));
          substitute(x, Workspace(matrix), triangle, e.size(boundedBy(largestPortable, e, order)));
        },
        [&](RoutineCall &call) {
          call.integers(rhs.shape)
              .reads(matrix)
              .integers({triangle.isLower, triangle.hasUnitDiagonal})
              .writes(result);
        });
  }
  return result;
}

} // namespace cofactor::kernel
