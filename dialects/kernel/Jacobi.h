// The parts of Jacobi's method that eigenvalues and singular values share. Vectors are the rows of their
// workspace. No loop's length depends on the data, so a batch can run one matrix in each vector lane.
#pragma once

#include "dialects/kernel/MatrixKernel.h"

namespace cofactor::kernel {

/// A copy of a matrix, divided by the power of 2 `unit` that brings its largest entry to about 1, so that no
/// square overflows. A matrix that is not finite is replaced by zeros.
struct ScaledMatrix {
  explicit ScaledMatrix(const Array &source);
  /// `result`, or NaN if the matrix was not finite.
  Scalar ifFinite(Scalar result) const;

  Workspace entries;
  Scalar unit, isFinite;
};

/// An off-diagonal entry below this is treated as 0, even if its diagonal entries are 0 too. It is meant for
/// a ScaledMatrix, or for the inner products of its rows.
double negligibleOf(DType dtype);

/// The rotation by the smaller angle that makes [[first, offDiagonal], [offDiagonal, second]] diagonal.
/// `offDiagonal` is not 0.
struct Rotation {
  Rotation(Scalar first, Scalar second, Scalar offDiagonal);
  Rotation(Scalar cosine, Scalar sine) : cosine(cosine), sine(sine) {}
  std::pair<Scalar, Scalar> apply(Scalar x, Scalar y) const;
  void applyToRows(Workspace &matrix, Scalar p, Scalar q, Scalar length) const;

  Scalar tangent, cosine, sine;
};

/// Calls `rotate` for all pairs p < q < n, which is one sweep. It returns whether it rotated that pair, and
/// the sweeps go on until none does.
void sweepUntilConverged(Scalar n, llvm::function_ref<Scalar(Scalar p, Scalar q)> rotate);

/// One round of a sweep: a set of pairs in which no row occurs twice, so that they can be rotated at once.
struct Round {
  Scalar n, number;

  Scalar pairCount() const { return splitIndex(n, n.like(2)).first; }
  /// Returns pair i, with the lower row first.
  std::pair<Scalar, Scalar> pair(Scalar i) const;
};

/// Like sweepUntilConverged(), but a sweep is a series of rounds that hold each pair once, as in a
/// round-robin tournament.
void sweepByRoundsUntilConverged(Scalar n, llvm::function_ref<Scalar(const Round &)> rotateRound);

/// Where a stable ascending sort would put key i of n. No key is NaN.
Scalar sortedPosition(Scalar i, Scalar n, llvm::function_ref<Scalar(Scalar)> key);

} // namespace cofactor::kernel
