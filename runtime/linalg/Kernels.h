// The runtime's own vector kernels, whichever instruction set they were compiled for.
#pragma once

#include "runtime/InstructionSet.h"
#include "runtime/linalg/SemiringKernels.h"

namespace cofactor {

/// One of the strides is 1. `x` is contiguous, and holds the right-hand side at first.
template <typename T>
struct VectorSolve {
  int64_t n;
  const T *a;
  int64_t rowStride, columnStride;
  bool isLower, isUnit;
  T *x;
};

/// The same for `columns` right-hand sides, whose rows are contiguous. `a` may have any strides.
template <typename T>
struct MatrixSolve {
  VectorSolve<T> first;
  int64_t columns, stride;
};

template <typename T>
struct Extremes {
  T least, most;
};

enum class Update : uint8_t { Replace, Add, Subtract };

/// A product of which no size is 0. The rows of `c` are contiguous, and `stride` apart.
template <typename T>
struct RealProduct {
  int64_t m, n, k;
  const T *a;
  int64_t aDown, aAcross;
  const T *b;
  int64_t bDown, bAcross;
  T *c;
  int64_t stride;
  Update update;
};

/// The largest order that the factorizations below take, and a multiple of every number of lanes.
inline constexpr int64_t largestByKernel = 128, rowAlignment = 16;
inline constexpr int64_t tinySide = 4;

template <typename T>
struct Kernels {
  SemiringKernels<T> semiring;
  void (*multiply)(const RealProduct<T> &);
  /// The same with less set-up, for m and n of at most tinySide.
  void (*multiplyTiny)(const RealProduct<T> &);
  /// target[j * targetStride + i] = source[i * sourceStride + j]
  void (*transpose)(const T *source, int64_t sourceStride, int64_t rows, int64_t columns, T *target,
                    int64_t targetStride);
  bool (*allFinite)(const T *values, int64_t count);
  /// Of at least one value, and no NaN.
  Extremes<T> (*extremes)(const T *values, int64_t count);
  void (*solveVector)(VectorSolve<T>);
  void (*solveMatrix)(const MatrixSolve<T> &);

  // These work in place on columns that are contiguous and aligned. `stride` is a multiple of rowAlignment,
  // and the padding is 0.

  /// Partial pivoting, of a matrix with at least as many rows as columns.
  void (*factorLu)(T *a, int64_t rows, int64_t columns, int64_t stride, int64_t *pivots);
  /// Factors the lower triangle, and overwrites the upper one with garbage. Returns whether all pivots were
  /// positive.
  bool (*factorCholesky)(T *a, int64_t n, int64_t stride);
  /// `a` must be symmetric, finite and of magnitude about 1, and is overwritten. The eigenvalues come in no
  /// order, and `vectors`, if it is not null, gets a column for each. Returns whether the iteration
  /// converged.
  bool (*diagonalize)(T *a, int64_t n, int64_t stride, T *values, T *vectors);
};

struct KernelSet {
  Kernels<float> f32;
  Kernels<double> f64;
};

/// The last two exist on x86-64 only.
extern const KernelSet baselineKernels, avx2Kernels, avx512Kernels;

template <typename T>
const Kernels<T> &kernelsFor(InstructionSet instructions);

/// Those of bestInstructionSet().
template <typename T>
const Kernels<T> &kernels() {
  static const Kernels<T> &best = kernelsFor<T>(bestInstructionSet());
  return best;
}

} // namespace cofactor
