// The symmetric eigenproblem, by Jacobi rotations from both sides.
#include "dialects/kernel/Factorizations.h"
#include "dialects/kernel/Jacobi.h"

namespace cofactor::kernel {

/// The largest order that beats LAPACK.
static constexpr int64_t largestPortable = 8;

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

  sweepUntilSettled(n, [&](Scalar p, Scalar q) {
    Scalar first = a.get({p, p}), second = a.get({q, q}), mixed = a.get({p, q});
    Scalar matters =
        abs(mixed) > epsilonOf(matrix.dtype) / 2 * sqrt(abs(first * second)) + negligibleOf(matrix.dtype);
    e.when(matters, [&] {
      Rotation rotation(first, second, mixed);
      rotation.applyToRows(a, p, q, n);
      a.set({p, p}, first - rotation.tangent * mixed);
      a.set({q, q}, second + rotation.tangent * mixed);
      a.set({p, q}, mixed.like(0));
      a.set({q, p}, mixed.like(0));
      a.loop(zero, n, [&](Scalar j) {
        a.set({j, p}, a.get({p, j}));
        a.set({j, q}, a.get({q, j}));
      });
      if (vectors)
        rotation.applyToRows(*vectors, p, q, n);
    });
    return matters;
  });

  a.loop(zero, n, [&](Scalar i) {
    Scalar position = sortedPosition(i, n, [&](Scalar j) { return a.get({j, j}); });
    Workspace(results[0]).set(position, scaled.ifFinite(a.get({i, i}) * scaled.unit));
    if (vectors)
      a.loop(zero, n, [&](Scalar j) {
        Workspace(results[1]).set({j, position}, scaled.ifFinite(vectors->get({i, j})));
      });
  });
}

SmallVector<Array, 0> emitEigh(const Array &matrix, bool withVectors) {
  Emitter &e = *matrix.emitter;
  const Size &order = matrix.shape[0];
  SmallVector<Array, 0> results = {allocateLike(matrix, {order})};
  if (withVectors)
    results.push_back(allocateLike(matrix, matrix.shape));
  chooseKernel(
      e.size(order) <= largestPortable, [&] { diagonalize(boundedBy(largestPortable, matrix), results); },
      [&] {
        RoutineCall call(e, "eigh", matrix.dtype);
        call.integers(order)
            .reads(matrix)
            .integers({withVectors})
            .writes(results.front())
            .writes(results.back())
            .emit();
      });
  return results;
}

} // namespace cofactor::kernel
