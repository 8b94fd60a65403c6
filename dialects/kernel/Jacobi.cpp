#include "dialects/kernel/Jacobi.h"

#include <cmath>

namespace cofactor::kernel {

ScaledMatrix::ScaledMatrix(const Array &source) : entries(source, false) {
  Emitter &e = *source.emitter;
  Scalars sides = e.sizes(source.shape);
  Scalar peak = e.reduce(Combiner::Max, source.dtype, sides, [&](Index i) { return abs(entries.get(i)); });
  unit = powerOfTwoBelow(maximum(peak, 0));
  isFinite = unit < std::numeric_limits<double>::infinity();
  Scalar shrink = 1 / unit;
  e.parallel(sides,
             [&](Index i) { entries.set(i, select(isFinite, entries.get(i) * shrink, unit.like(0))); });
}

Scalar ScaledMatrix::ifFinite(Scalar result) const { return select(isFinite, result, result.like(NAN)); }

double negligibleOf(DType dtype) { return std::pow(epsilonOf(dtype), 4); }

Rotation::Rotation(Scalar first, Scalar second, Scalar offDiagonal) {
  Scalar cotangent = (second - first) / (offDiagonal + offDiagonal), size = abs(cotangent);
  Scalar hypotenuse = select(size > 1 / epsilonOf(size.dtype), size, sqrt(1 + size * size));
  tangent = copySign(1 / (size + hypotenuse), cotangent);
  cosine = 1 / sqrt(1 + tangent * tangent);
  sine = cosine * tangent;
}

std::pair<Scalar, Scalar> Rotation::apply(Scalar x, Scalar y) const {
  return {fusibleDifference(cosine * x, fusibleProduct(sine, y)),
          fusibleDifference(cosine * y, fusibleProduct(-sine, x))};
}

void Rotation::applyToRows(Workspace &matrix, Scalar p, Scalar q, Scalar length) const {
  matrix.parallel(length.like(0), length, [&](Scalar j) {
    Scalar x = matrix.get({p, j}), y = matrix.get({q, j});
    std::tie(x, y) = apply(x, y);
    matrix.set({p, j}, x);
    matrix.set({q, j}, y);
  });
}

/// Repeats sweeps of `steps` steps until a whole sweep rotates nothing. `step` takes and returns whether the
/// sweep has rotated anything so far.
static void repeatSweeps(Scalar steps, llvm::function_ref<Scalar(Scalar step, Scalar moved)> step) {
  // Convergence is quadratic, so a matrix needs fewer than half of these sweeps.
  constexpr int64_t mostSweeps = 30;
  Emitter &e = *steps.emitter;
  Scalar zero = e.integer(0), no = e.integer(0, DType::Bool);
  auto sweep = [&] {
    return e.carry(zero, steps, no, [&](Scalar i, Index moved) { return Scalars{step(i, moved[0])}; });
  };
  e.carry(zero, e.integer(mostSweeps), ~no,
          [&](Scalar, Index moved) { return e.branch(moved[0], sweep, [&] { return Scalars{no}; }); });
}

void sweepUntilConverged(Scalar n, llvm::function_ref<Scalar(Scalar, Scalar)> rotate) {
  Emitter &e = *n.emitter;
  if (e.target().needsParallelLoops)
    return sweepByRoundsUntilConverged(n, [&](const Round &round) {
      return e.reduce(Combiner::Max, DType::Bool, round.pairCount(),
                      [&](Index i) { return std::apply(rotate, round.pair(i[0])); });
    });
  repeatSweeps(n, [&](Scalar p, Scalar before) {
    return e.carry(p + 1, n, before,
                   [&](Scalar q, Index moved) { return Scalars{moved[0] | rotate(p, q)}; })[0];
  });
}

/// The circle method for a round-robin schedule. An odd number of rows lie on a ring, and two rows are paired
/// if they lie at the same distance on either side of row `number`. That row itself sits the round out, or if
/// n is even is paired with the last row, which is not on the ring.
std::pair<Scalar, Scalar> Round::pair(Scalar i) const {
  Scalar ring = (n - 1) | 1, distance = i + (n & 1);
  Scalar ahead = number + distance, behind = number - distance;
  ahead = select(equal(distance, 0), ring, select(ahead < ring, ahead, ahead - ring));
  behind = select(behind < 0, behind + ring, behind);
  return {minimum(ahead, behind), maximum(ahead, behind)};
}

void sweepByRoundsUntilConverged(Scalar n, llvm::function_ref<Scalar(const Round &)> rotateRound) {
  repeatSweeps(select(n > 1, (n - 1) | 1, n.like(0)),
               [&](Scalar number, Scalar moved) { return moved | rotateRound({n, number}); });
}

Scalar sortedPosition(Scalar i, Scalar n, llvm::function_ref<Scalar(Scalar)> key) {
  Scalar own = key(i);
  return n.emitter->carry(n.like(0), n, n.like(0), [&](Scalar j, Index count) {
    Scalar other = key(j);
    return Scalars{count[0] + ((other < own) | (equal(other, own) & (j < i))).as(DType::I64)};
  })[0];
}

} // namespace cofactor::kernel
