// The parts of Jacobi's method that eigenvalues and singular values share. Vectors are the rows of their
// workspace. No loop's length depends on the data, so a batch can run one matrix in each vector lane.
#pragma once

#include "dialects/kernel/MatrixKernel.h"

namespace cofactor::kernel {

/// A matrix in units in which its largest entry is about 1, so that no square overflows. One that is not
/// finite becomes 0.
struct ScaledMatrix {
  explicit ScaledMatrix(const Array &source);
  /// `result`, or NaN if the matrix was not finite.
  Scalar ifFinite(Scalar result) const;

  Workspace entries;
  Scalar unit, isFinite;
};

/// In a ScaledMatrix, an entry of the symmetric problem below this is not worth a rotation.
double negligibleOf(DType dtype);

/// The rotation by the smaller angle that makes [[first, mixed], [mixed, second]] diagonal. `mixed` is not 0.
struct Rotation {
  Rotation(Scalar first, Scalar second, Scalar mixed);
  Rotation(Scalar cosine, Scalar sine) : cosine(cosine), sine(sine) {}
  std::pair<Scalar, Scalar> apply(Scalar x, Scalar y) const;
  void applyToRows(Workspace &matrix, Scalar p, Scalar q, Scalar length) const;

  Scalar tangent, cosine, sine;
};

/// Visits all pairs p < q < n, again and again until `rotate` says of every pair that it left it alone.
void sweepUntilSettled(Scalar n, llvm::function_ref<Scalar(Scalar p, Scalar q)> rotate);

/// Pairs of rows that share none, so that they can be rotated at once.
struct Round {
  Scalar n, number;

  Scalar pairCount() const { return splitIndex(n, n.like(2)).first; }
  /// p < q.
  std::pair<Scalar, Scalar> pair(Scalar i) const;
};

/// The same, by rounds in which each pair meets once, as in a tournament.
void playRoundsUntilSettled(Scalar n, llvm::function_ref<Scalar(const Round &)> play);

/// Where a stable ascending sort would put key i of n. No key is NaN.
Scalar sortedPosition(Scalar i, Scalar n, llvm::function_ref<Scalar(Scalar)> key);

} // namespace cofactor::kernel
