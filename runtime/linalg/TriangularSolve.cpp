// Triangular solves. Many right-hand sides are shared among the threads. Otherwise the triangle is halved,
// which leaves most of the work to products.
#include "runtime/execution/ParallelFor.h"
#include "runtime/linalg/Factorizations.h"
#include "runtime/linalg/SemiringGemm.h"
#include "runtime/linalg/SubstitutionKernels.h"
#include "runtime/linalg/TiledProduct.h"

namespace cofactor {
namespace {

const SubstitutionKernels &substitution() {
#if defined(__x86_64__)
  static const bool hasAvx2 = bestInstructionSet() != InstructionSet::Baseline;
  if (hasAvx2)
    return avx2Substitution;
#endif
  return baselineSubstitution;
}

/// Returns false, having done nothing, unless `b` is a vector that the kernel suits.
template <typename T>
bool solvedAsVector(Source<T> a, Triangle triangle, Diagonal diagonal, Block<T> b) {
  constexpr int64_t largest = 256;
  if (b.columns != 1 || b.rows > largest || b.rowStride != 1 || (a.rowStride != 1 && a.columnStride != 1))
    return false;
  substitution()(VectorSolve<T>{b.rows, a.data, a.rowStride, a.columnStride, triangle == Triangle::Lower,
                                diagonal == Diagonal::Unit, b.data});
  return true;
}

template <typename T>
struct Solver {
  const Blas<T> &blas;
  const char *site;
  Triangle triangle;
  Diagonal diagonal;

  void substitute(Source<T> a, Block<T> b) const {
    auto rowOf = [&](int64_t step) { return triangle == Triangle::Lower ? step : a.rows - 1 - step; };
    for (int64_t step = 0; step < a.rows; ++step) {
      int64_t i = rowOf(step);
      for (int64_t earlier = 0; earlier < step; ++earlier)
        for (int64_t j = 0; j < b.columns; ++j)
          b(i, j) -= a(i, rowOf(earlier)) * b(rowOf(earlier), j);
      for (int64_t j = 0; j < b.columns && diagonal == Diagonal::Stored; ++j)
        b(i, j) /= a(i, i);
    }
  }

  void solveDirectly(Source<T> a, Block<T> b) const {
    std::optional<BlasLayout> matrix = a.layout(), sides = b.layout();
    // OpenBLAS multiplies by the reciprocals of the diagonal, which subnormals do not have.
    bool isUsable = matrix && sides;
    for (int64_t i = 0; i < a.rows && diagonal == Diagonal::Stored; ++i)
      isUsable &= std::fpclassify(a(i, i)) != FP_SUBNORMAL;
    if (!isUsable)
      return substitute(a, b);

    auto n = static_cast<int>(b.rows), k = static_cast<int>(b.columns);
    Triangle stored = (triangle == Triangle::Lower) == (matrix->transpose == Transpose::No) ? Triangle::Lower
                                                                                            : Triangle::Upper;
    if (k == 1)
      blas.trsv(Order::RowMajor, stored, matrix->transpose, diagonal, n, a.data, matrix->leading, b.data,
                sides->transpose == Transpose::No ? sides->leading : 1);
    else if (sides->transpose == Transpose::No)
      blas.trsm(Order::RowMajor, Side::Left, stored, matrix->transpose, diagonal, n, k, 1, a.data,
                matrix->leading, b.data, sides->leading);
    else
      blas.trsm(Order::RowMajor, Side::Right, stored,
                matrix->transpose == Transpose::No ? Transpose::Yes : Transpose::No, diagonal, k, n, 1,
                a.data, matrix->leading, b.data, sides->leading);
  }

  int64_t solve(Context &context, Source<T> a, Block<T> b) const {
    if (solvedAsVector(a, triangle, diagonal, b))
      return 0;
    int64_t largestDirect = b.columns == 1 ? 256 : 64;
    if (a.rows <= largestDirect) {
      solveDirectly(a, b);
      return 0;
    }
    int64_t half = ceilDiv(a.rows, 32) * 16;
    bool isLower = triangle == Triangle::Lower;
    int64_t first = isLower ? 0 : half, second = half - first, known = isLower ? half : a.rows - half,
            rest = a.rows - known;
    Block<T> solved = b.part(first, 0, known), open = b.part(second, 0, rest);
    Source<T> coupling = a.part(second, first, rest, known);
    auto update = b.columnStride == 1
                      ? TiledProduct<T>{blas, site, coupling, solved, open, true}
                      : TiledProduct<T>{
                            blas, site, solved.transposed(), coupling.transposed(), open.transposed(), true};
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
    columns = ceilDiv(columns, 32) * 16;
  return columns;
}

} // namespace

template <typename T>
int64_t solveTriangular(Context &context, const char *site, Source<T> a, Triangle triangle, Diagonal diagonal,
                        Block<T> b) {
  if (b.rows == 0 || b.columns == 0 || solvedAsVector(a, triangle, diagonal, b))
    return 0;
  const Blas<T> *blas = loadBlas<T>(context, site);
  if (!blas || !fitsLapack(context, site, static_cast<double>(std::max(b.rows, b.columns))))
    return 1;
  if (!a.layout()) {
    Scratch<T> storage(context, site, {a.rows, a.rows});
    if (!storage)
      return 1;
    auto packed = Block<T>::rowMajor(storage, a.rows, a.rows);
    copyBlock(a, packed);
    return solveTriangular(context, site, packed, triangle, diagonal, b);
  }
  Solver<T> solver{*blas, site, triangle, diagonal};
  int64_t width = panelWidth(b.rows, b.columns);
  double cycles = static_cast<double>(a.rows * a.rows) * static_cast<double>(width) * sizeof(T) / 64;
  return parallelFor(context, ceilDiv(b.columns, width), cycles,
                     [&](Context &worker, int64_t begin, int64_t end) {
                       for (int64_t panel = begin; panel < end; ++panel)
                         if (solver.solve(worker, a, b.part(0, panel * width, b.rows, width)))
                           return 1;
                       return 0;
                     });
}

template int64_t solveTriangular(Context &, const char *, Source<float>, Triangle, Diagonal, Block<float>);
template int64_t solveTriangular(Context &, const char *, Source<double>, Triangle, Diagonal, Block<double>);

} // namespace cofactor
