// The symmetric eigenproblem by Jacobi's method. Each step picks a pair p < q, and applies to rows p and q,
// and then to those columns, the rotation that makes a[p, q] zero. Repeated over all pairs, that leaves the
// eigenvalues on the diagonal, and the product of the rotations holds the eigenvectors.
#include "dialects/kernel/Factorizations.h"
#include "dialects/kernel/Jacobi.h"

namespace cofactor::kernel {

/// Up to this order, the portable kernel is faster on a CPU than the library routine.
static constexpr int64_t largestPortable = 8;

/// An entry below half an ulp of the geometric mean of its two diagonal entries could not change either of
/// them. Testing against those entries, and not against the whole matrix, keeps small eigenvalues accurate.
static Scalar isWorthRotating(Scalar first, Scalar second, Scalar offDiagonal) {
  return abs(offDiagonal) >
         epsilonOf(offDiagonal.dtype) / 2 * sqrt(abs(first * second)) + negligibleOf(offDiagonal.dtype);
}

/// For a CPU: one rotation after another. Symmetry gives the rotated columns from the rotated rows.
static void rotateInTurn(Workspace &a, std::optional<Workspace> &vectors, Scalar n) {
  sweepUntilConverged(n, [&](Scalar p, Scalar q) {
    Scalar first = a.get({p, p}), second = a.get({q, q}), offDiagonal = a.get({p, q});
    Scalar rotates = isWorthRotating(first, second, offDiagonal);
    n.emitter->when(rotates, [&] {
      Rotation rotation(first, second, offDiagonal);
      rotation.applyToRows(a, p, q, n);
      a.set({p, p}, first - rotation.tangent * offDiagonal);
      a.set({q, q}, second + rotation.tangent * offDiagonal);
      a.set({p, q}, offDiagonal.like(0));
      a.set({q, p}, offDiagonal.like(0));
      a.loop(n.like(0), n, [&](Scalar j) {
        a.set({j, p}, a.get({p, j}));
        a.set({j, q}, a.get({q, j}));
      });
      if (vectors)
        rotation.applyToRows(*vectors, p, q, n);
    });
    return rotates;
  });
}

/// For a GPU: the pairs of a round share no row, so their rotations are computed first, then all applied to
/// the rows, and then all to the columns.
static void rotateAtOnce(Workspace &a, std::optional<Workspace> &vectors, const Array &matrix) {
  enum Field : uint8_t { Rotates, Cosine, Sine, First, Second, FieldCount };
  Emitter &e = *matrix.emitter;
  Scalar n = e.size(matrix.shape[0]), zero = e.number(0, matrix.dtype);
  Workspace plans(allocateLike(matrix, {int64_t{FieldCount}, matrix.shape[0]}));
  sweepByRoundsUntilConverged(n, [&](const Round &round) {
    Scalar rotatesAny = e.reduce(Combiner::Max, DType::Bool, round.pairCount(), [&](Index i) {
      auto [p, q] = round.pair(i[0]);
      Scalar first = a.get({p, p}), second = a.get({q, q}), offDiagonal = a.get({p, q});
      Scalar rotates = isWorthRotating(first, second, offDiagonal);
      Rotation rotation(first, second, offDiagonal);
      Scalars plan = {rotates.as(matrix.dtype), rotation.cosine, rotation.sine,
                      first - rotation.tangent * offDiagonal, second + rotation.tangent * offDiagonal};
      for (auto [field, value] : llvm::enumerate(plan))
        plans.set({e.integer(static_cast<int64_t>(field)), i[0]}, value);
      return rotates;
    });
    auto rotate = [&](Workspace &target, bool onColumns) {
      e.parallel({round.pairCount(), n}, [&](Index i) {
        auto planned = [&](Field field) { return plans.get({e.integer(field), i[0]}); };
        e.when(planned(Rotates) > 0, [&] {
          auto [p, q] = round.pair(i[0]);
          auto at = [&](Scalar k) { return onColumns ? Scalars{i[1], k} : Scalars{k, i[1]}; };
          Scalar x = target.get(at(p)), y = target.get(at(q));
          std::tie(x, y) = Rotation(planned(Cosine), planned(Sine)).apply(x, y);
          if (onColumns) {
            x = select(equal(i[1], p), planned(First), select(equal(i[1], q), zero, x));
            y = select(equal(i[1], q), planned(Second), select(equal(i[1], p), zero, y));
          }
          target.set(at(p), x);
          target.set(at(q), y);
        });
      });
    };
    e.when(rotatesAny, [&] {
      rotate(a, false);
      if (vectors)
        rotate(*vectors, false);
      rotate(a, true);
    });
    return rotatesAny;
  });
}

/// Writes the sorted eigenvalues to results[0], and the eigenvectors to results[1] if there is one.
static void diagonalize(const Array &matrix, ArrayRef<Array> results) {
  Emitter &e = *matrix.emitter;
  const Size &order = matrix.shape[0];
  Scalar zero = e.integer(0), n = e.size(order);
  ScaledMatrix scaled(computed(
      matrix, matrix.shape, [&](Index i) { return matrix.at({maximum(i[0], i[1]), minimum(i[0], i[1])}); }));
  Workspace &a = scaled.entries;
  std::optional<Workspace> vectors;
  if (results.size() > 1)
    vectors.emplace(identityLike(matrix, order, order), false);
  e.target().needsParallelLoops ? rotateAtOnce(a, vectors, matrix) : rotateInTurn(a, vectors, n);

  a.independent(zero, n, [&](Scalar i) {
    Scalar position = sortedPosition(i, n, [&](Scalar j) { return a.get({j, j}); });
    Workspace(results[0]).set(position, scaled.ifFinite(a.get({i, i}) * scaled.unit));
    if (vectors)
      a.loop(zero, n, [&](Scalar j) {
        Workspace(results[1]).set({j, position}, scaled.ifFinite(vectors->get({i, j})));
      });
  });
}

SmallVector<Array, 0> emitEigh(const Array &matrix, bool withVectors, bool isGraded) {
  Emitter &e = *matrix.emitter;
  const Size &order = matrix.shape[0];
  SmallVector<Array, 0> results = {allocateLike(matrix, {order})};
  if (withVectors)
    results.push_back(allocateLike(matrix, matrix.shape));
  if (isGraded) {
    e.parallelRuns("eigh", e.integer(1), [&](Index) { diagonalize(matrix, results); });
    return results;
  }
  chooseKernel(
      {Routine::Eigh, e.size(order) <= largestPortable, order},
      [&](Scalar) { diagonalize(boundedBy(largestPortable, matrix), results); },
      [&](RoutineCall &call) {
        call.integers(order)
            .reads(matrix)
            .integers({withVectors})
            .writes(results.front())
            .writes(results.back());
      });
  return results;
}

} // namespace cofactor::kernel
