// The symmetric eigenproblem, by Jacobi rotations from both sides.
#include "dialects/kernel/Factorizations.h"
#include "dialects/kernel/Jacobi.h"

namespace cofactor::kernel {

/// The largest order that beats LAPACK.
static constexpr int64_t largestPortable = 8;

static Scalar isWorthRotating(Scalar first, Scalar second, Scalar mixed) {
  return abs(mixed) > epsilonOf(mixed.dtype) / 2 * sqrt(abs(first * second)) + negligibleOf(mixed.dtype);
}

static void rotateInTurn(Workspace &a, std::optional<Workspace> &vectors, Scalar n) {
  sweepUntilSettled(n, [&](Scalar p, Scalar q) {
    Scalar first = a.get({p, p}), second = a.get({q, q}), mixed = a.get({p, q});
    Scalar matters = isWorthRotating(first, second, mixed);
    n.emitter->when(matters, [&] {
      Rotation rotation(first, second, mixed);
      rotation.applyToRows(a, p, q, n);
      a.set({p, p}, first - rotation.tangent * mixed);
      a.set({q, q}, second + rotation.tangent * mixed);
      a.set({p, q}, mixed.like(0));
      a.set({q, p}, mixed.like(0));
      a.loop(n.like(0), n, [&](Scalar j) {
        a.set({j, p}, a.get({p, j}));
        a.set({j, q}, a.get({q, j}));
      });
      if (vectors)
        rotation.applyToRows(*vectors, p, q, n);
    });
    return matters;
  });
}

/// Plans the rotations of a round, applies them all to the rows, and then all to the columns.
static void rotateAtOnce(Workspace &a, std::optional<Workspace> &vectors, const Array &matrix) {
  enum Field : uint8_t { Matters, Cosine, Sine, First, Second, FieldCount };
  Emitter &e = *matrix.emitter;
  Scalar n = e.size(matrix.shape[0]), zero = e.number(0, matrix.dtype);
  Workspace plans(allocateLike(matrix, {int64_t{FieldCount}, matrix.shape[0]}));
  playRoundsUntilSettled(n, [&](const Round &round) {
    Scalar moves = e.reduce(Combiner::Max, DType::Bool, round.pairCount(), [&](Index i) {
      auto [p, q] = round.pair(i[0]);
      Scalar first = a.get({p, p}), second = a.get({q, q}), mixed = a.get({p, q});
      Scalar matters = isWorthRotating(first, second, mixed);
      Rotation rotation(first, second, mixed);
      Scalars plan = {matters.as(matrix.dtype), rotation.cosine, rotation.sine,
                      first - rotation.tangent * mixed, second + rotation.tangent * mixed};
      for (auto [field, value] : llvm::enumerate(plan))
        plans.set({e.integer(static_cast<int64_t>(field)), i[0]}, value);
      return matters;
    });
    auto rotate = [&](Workspace &target, bool onColumns) {
      e.parallel({round.pairCount(), n}, [&](Index i) {
        auto planned = [&](Field field) { return plans.get({e.integer(field), i[0]}); };
        e.when(planned(Matters) > 0, [&] {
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
    e.when(moves, [&] {
      rotate(a, false);
      if (vectors)
        rotate(*vectors, false);
      rotate(a, true);
    });
    return moves;
  });
}

/// `results` are those of emitEigh().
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
  e.isForDevice ? rotateAtOnce(a, vectors, matrix) : rotateInTurn(a, vectors, n);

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
    e.members("eigh", e.integer(1), [&](Index) { diagonalize(matrix, results); });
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
