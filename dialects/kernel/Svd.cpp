// Singular values by one-sided Jacobi rotations, which make the columns of a tall matrix, or the rows of a
// wide one, orthogonal. Their lengths are then the singular values.
#include "dialects/kernel/Factorizations.h"
#include "dialects/kernel/Jacobi.h"

namespace cofactor::kernel {

// On a CPU the portable kernel is faster than LAPACK while the long and the short side are within these
// limits.
static constexpr int64_t longestPortable = 64, longestPortableShortSide = 8;

/// Rotates the `count` rows of `rows` until they are orthogonal, and those of `basis` along with them.
static void orthogonalize(Workspace &rows, std::optional<Workspace> &basis, Scalar count, Scalar length,
                          DType dtype) {
  Emitter &e = *count.emitter;
  // The rounding errors of an inner product of that length add up to about sqrt(length) ulps of the product
  // of the two norms, so a smaller one counts as 0.
  Scalar zero = e.number(0, dtype), tolerance = epsilonOf(dtype) * sqrt(length.as(dtype));
  sweepUntilConverged(count, [&](Scalar p, Scalar q) {
    Scalars gram = rows.carry(length.like(0), length, {zero, zero, zero}, [&](Scalar j, Index sums) {
      Scalar x = rows.get({p, j}), y = rows.get({q, j});
      return Scalars{sums[0] + x * x, sums[1] + y * y, sums[2] + x * y};
    });
    Scalar rotates = (abs(gram[2]) > tolerance * sqrt(gram[0]) * sqrt(gram[1])) &
                     (minimum(gram[0], gram[1]) > negligibleOf(dtype));
    e.when(rotates, [&] {
      Rotation rotation(gram[0], gram[1], gram[2]);
      rotation.applyToRows(rows, p, q, length);
      if (basis)
        rotation.applyToRows(*basis, p, q, count);
    });
    return rotates;
  });
}

/// The length of row i, even if its squares underflow.
static Scalar lengthOf(const Workspace &rows, Scalar i, Scalar length, DType dtype) {
  Emitter &e = *i.emitter;
  Scalar peak = e.reduce(Combiner::Max, dtype, length, [&](Index j) { return abs(rows.get({i, j[0]})); });
  Scalar unit = powerOfTwoBelow(peak), shrink = 1 / unit;
  return unit * sqrt(e.reduce(Combiner::Sum, dtype, length, [&](Index j) {
           Scalar scaled = rows.get({i, j[0]}) * shrink;
           return scaled * scaled;
         }));
}

/// Writes the sorted singular values to results[0], and U and the transpose of V to the others if there are
/// any.
static void decompose(const Array &matrix, ArrayRef<Array> results, bool isComplete) {
  Emitter &e = *matrix.emitter;
  const Size &m = matrix.shape[0], &n = matrix.shape[1];
  Size shorter = min(m, n), longer = max(m, n);
  Scalar zero = e.integer(0), count = e.size(shorter), length = e.size(longer),
         isTall = e.size(m) >= e.size(n);
  ScaledMatrix scaled(computed(matrix, {shorter, longer}, [&](Index i) {
    return matrix.at({select(isTall, i[1], i[0]), select(isTall, i[0], i[1])});
  }));
  Workspace &rows = scaled.entries;
  std::optional<Workspace> basis;
  if (results.size() > 1)
    basis.emplace(identityLike(matrix, shorter, shorter), false);
  orthogonalize(rows, basis, count, length, matrix.dtype);

  Workspace lengths(allocateLike(matrix, {shorter}));
  rows.independent(zero, count, [&](Scalar i) { lengths.set(i, lengthOf(rows, i, length, matrix.dtype)); });
  auto positionOf = [&](Scalar i) {
    return sortedPosition(i, count, [&](Scalar j) { return -lengths.get(j); });
  };
  rows.independent(zero, count, [&](Scalar i) {
    Workspace(results[0]).set(positionOf(i), scaled.ifFinite(lengths.get(i) * scaled.unit));
  });
  if (!basis)
    return;

  Workspace longSide(allocateLike(matrix, {longer, shorter})),
      shortSide(allocateLike(matrix, {shorter, shorter}));
  rows.independent(zero, count, [&](Scalar i) {
    Scalar position = positionOf(i);
    rows.independent(zero, length, [&](Scalar j) { longSide.set({j, position}, rows.get({i, j})); });
    rows.loop(zero, count, [&](Scalar j) { shortSide.set({j, position}, basis->get({i, j})); });
  });
  // The singular vectors of the long side are the orthogonal columns, normalized. Dividing by their lengths
  // would fail where one is 0 or only rounding error. The Q of their QR factors has the same directions up to
  // sign, and is always orthonormal. The signs, from the diagonal of R, go to the other side.
  auto [q, r] = emitHouseholderQr(longSide.finish(), isComplete ? longer : shorter);
  Array longVectors = computed(matrix, q.shape, [&](Index i) { return scaled.ifFinite(q.at(i)); });
  Array shortVectors = computed(matrix, {shorter, shorter}, [&](Index i) {
    Scalar entry = shortSide.get(i);
    return scaled.ifFinite(select(r.at({i[1], i[1]}) < 0, -entry, entry));
  });
  auto give = [&](const Array &u, const Array &v) {
    write(boundedBy(longestPortable, results[1]), u);
    write(boundedBy(longestPortable, results[2]), transposed(v, {1, 0}));
  };
  either(isTall, [&] { give(longVectors, shortVectors); }, [&] { give(shortVectors, longVectors); });
}

SmallVector<Array, 0> emitSvd(const Array &matrix, bool withVectors, bool isComplete) {
  Emitter &e = *matrix.emitter;
  const Size &m = matrix.shape[0], &n = matrix.shape[1];
  Size shorter = min(m, n);
  SmallVector<Array, 0> results = {allocateLike(matrix, {shorter})};
  if (withVectors)
    results.append({allocateLike(matrix, {m, isComplete ? m : shorter}),
                    allocateLike(matrix, {isComplete ? n : shorter, n})});
  Scalar isSmall = (e.size(max(m, n)) <= longestPortable) & (e.size(shorter) <= longestPortableShortSide);
  chooseKernel(
      {Routine::Svd, isSmall, max(m, n)},
      [&](Scalar) { decompose(boundedBy(longestPortable, matrix), results, isComplete); },
      [&](RoutineCall &call) {
        call.integers({m, n}).reads(matrix).integers({withVectors, isComplete});
        call.writes(results.front()).writes(results[withVectors ? 1 : 0]).writes(results.back());
      });
  return results;
}

} // namespace cofactor::kernel
