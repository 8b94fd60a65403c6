// Triangular solves. Many right-hand sides are shared among the threads. Otherwise the triangle is halved,
// which leaves most of the work to products.
#include "runtime/execution/ParallelFor.h"
#include "runtime/linalg/Factorizations.h"
#include "runtime/linalg/TiledProduct.h"

namespace cofactor {
namespace {

template <typename T>
struct Solver {
  const char *site;
  Triangle triangle;
  Diagonal diagonal;

  VectorSolve<T> jobFor(Source<T> a, T *x) const {
    return {
        a.rows, a.data, a.rowStride, a.columnStride, triangle == Triangle::Lower, diagonal == Diagonal::Unit,
        x};
  }

  int64_t solveDirectly(Context &context, Source<T> a, Block<T> b) const {
    if (b.columnStride == 1) {
      kernels<T>().solveMatrix({jobFor(a, b.data), b.columns, b.rowStride});
      return 0;
    }
    Scratch<T> storage(context, site, {b.rows, b.columns});
    if (!storage)
      return 1;
    auto rows = Block<T>::rowMajor(storage, b.rows, b.columns);
    copyBlock(b, rows);
    solveDirectly(context, a, rows);
    copyBlock(rows, b);
    return 0;
  }

  int64_t solve(Context &context, Source<T> a, Block<T> b) const {
    constexpr int64_t largestForVector = 256, largestForMatrix = 64;
    if (b.columns == 1 && b.rows <= largestForVector && b.rowStride == 1 &&
        (a.rowStride == 1 || a.columnStride == 1)) {
      kernels<T>().solveVector(jobFor(a, b.data));
      return 0;
    }
    if (a.rows <= largestForMatrix)
      return solveDirectly(context, a, b);
    int64_t half = halved(a.rows);
    bool isLower = triangle == Triangle::Lower;
    int64_t first = isLower ? 0 : half, second = half - first, known = isLower ? half : a.rows - half,
            rest = a.rows - known;
    Block<T> solved = b.part(first, 0, known), open = b.part(second, 0, rest);
    Source<T> coupling = a.part(second, first, rest, known);
    auto update = b.columnStride == 1 ? TiledProduct<T>{site, coupling, solved, open, true}
                                      : TiledProduct<T>{site, solved.transposed(), coupling.transposed(),
                                                        open.transposed(), true};
    return solve(context, a.part(first, first, known, known), solved) || update.run(context) ||
           solve(context, a.part(second, second, rest, rest), open);
  }
};

/// Each panel of columns makes BLAS pack the triangle again, so the more there are, the wider they must stay.
int64_t panelWidth(int64_t rows, int64_t columns) {
  constexpr double leastMultiplications = 2e5;
  auto square = static_cast<double>(rows) * static_cast<double>(rows);
  for (int64_t panels = 1; columns >= (panels < 2 ? 32 : 512) &&
                           square * static_cast<double>(columns) >= 2 * leastMultiplications;
       panels *= 2)
    columns = halved(columns);
  return columns;
}

} // namespace

template <typename T>
int64_t solveTriangular(Context &context, const char *site, Source<T> a, Triangle triangle, Diagonal diagonal,
                        Block<T> b) {
  if (b.rows == 0 || b.columns == 0)
    return 0;
  Solver<T> solver{site, triangle, diagonal};
  int64_t width = panelWidth(b.rows, b.columns);
  if (width == b.columns)
    return solver.solve(context, a, b);
  double cycles = static_cast<double>(a.rows * a.rows) * static_cast<double>(width) * sizeof(T) / 64;
  return parallelFor(context, ceilDiv(b.columns, width), cycles,
                     [&](Context &worker, int64_t begin, int64_t end) {
                       for (int64_t panel = begin; panel < end; ++panel)
                         if (solver.solve(worker, a, b.part(0, panel * width, b.rows, width)))
                           return 1;
                       return 0;
                     });
}

template <typename T>
int64_t computeTriangularSolve(Context &context, const char *site,
                               const TriangularSolveArguments<T> &arguments) {
  auto [n, k, a, lower, unit, b] = arguments;
  return solveTriangular(context, site, a, lower ? Triangle::Lower : Triangle::Upper,
                         unit ? Diagonal::Unit : Diagonal::Stored, b);
}

template int64_t computeTriangularSolve(Context &, const char *, const TriangularSolveArguments<float> &);
template int64_t computeTriangularSolve(Context &, const char *, const TriangularSolveArguments<double> &);
template int64_t solveTriangular(Context &, const char *, Source<float>, Triangle, Diagonal, Block<float>);
template int64_t solveTriangular(Context &, const char *, Source<double>, Triangle, Diagonal, Block<double>);

} // namespace cofactor
