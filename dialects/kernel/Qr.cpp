// QR factors by Householder reflections I - tau * outer(v, v), chosen as LAPACK's `larfg` does. Each v starts
// with a 1 on the diagonal, and the rest of it is kept below R.
#include "dialects/kernel/Factorizations.h"
#include "dialects/kernel/MatrixKernel.h"

namespace cofactor::kernel {

// A matrix stays in registers if no side exceeds the first limit. On a CPU the portable kernel is faster than
// LAPACK while the long and the short side are within the other two.
static constexpr int64_t longestInRegisters = 4, longestPortable = 64, longestPortableShortSide = 32;

/// Makes the reflection that clears column j below the diagonal, and returns its tau. For the column x from
/// the diagonal down, with alpha = x[0] and beta = -sign(alpha) * norm(x), that is v = x / (alpha - beta)
/// below the leading 1, and tau = (beta - alpha) / beta. The column is scaled first, so that its squares
/// neither overflow nor underflow. One that is clear already gets tau = 0.
static Scalar makeReflection(Workspace &a, Scalar j, Scalar rows) {
  Scalar head = a.get({j, j}), zero = head.like(0);
  Scalar peak = a.carry(j + 1, rows, zero, [&](Scalar i, Index most) {
    return Scalars{maximum(most[0], abs(a.get({i, j})))};
  })[0];
  Scalar shrink = 1 / powerOfTwoBelow(maximum(peak, abs(head))), alpha = head * shrink;
  Scalar squares = subtractProducts(a, alpha * alpha, j + 1, rows, [&](Scalar i) {
    Scalar scaled = a.get({i, j}) * shrink;
    return std::pair(-scaled, scaled);
  });
  Scalar beta = -copySign(sqrt(squares), alpha), isClear = equal(peak, 0);
  Scalar normalize = select(isClear, zero, 1 / (alpha - beta));
  a.independent(j + 1, rows,
                [&](Scalar i) { a.set({i, j}, select(isClear, zero, a.get({i, j}) * shrink * normalize)); });
  a.set({j, j}, select(isClear, head, beta / shrink));
  return select(isClear, zero, (beta - alpha) / beta);
}

/// Applies reflection j of `a` to the columns [begin, end) of `target`.
static void reflect(const Workspace &a, Scalar j, Scalar tau, Scalar rows, Workspace &target, Scalar begin,
                    Scalar end) {
  target.parallel(begin, end, [&](Scalar column) {
    Scalar step = -tau * subtractProducts(target, -target.get({j, column}), j + 1, rows, [&](Scalar i) {
      return std::pair(a.get({i, j}), target.get({i, column}));
    });
    target.set({j, column}, target.get({j, column}) - step);
    target.independent(j + 1, rows, [&](Scalar i) {
      target.set({i, column},
                 fusibleDifference(target.get({i, column}), fusibleProduct(step, a.get({i, j}))));
    });
  });
}

std::pair<Array, Array> emitHouseholderQr(const Array &matrix, const Size &inner) {
  Emitter &e = *matrix.emitter;
  const Size &m = matrix.shape[0], &n = matrix.shape[1];
  bool inRegisters = llvm::all_of(Shape{m, n, inner},
                                  [](const Size &side) { return isKnownAtMost(side, longestInRegisters); });
  Scalar zero = e.integer(0), rows = e.size(m), steps = e.size(min(m, n)),
         nothing = e.number(0, matrix.dtype);
  Workspace a(matrix, inRegisters), q(identityLike(matrix, m, inner), inRegisters);
  Workspace taus(computed(matrix, {min(m, n)}, [&](Index) { return nothing; }), inRegisters);
  a.loop(zero, steps, [&](Scalar j) {
    Scalar tau = makeReflection(a, j, rows);
    taus.set(j, tau);
    reflect(a, j, tau, rows, a, j + 1, e.size(n));
  });
  // Q is the product of the reflections. If they are applied to the identity from the last to the first, then
  // reflection j changes only the columns from j on.
  q.loop(zero, steps, [&](Scalar step) {
    Scalar j = steps - 1 - step;
    reflect(a, j, taus.get(j), rows, q, j, e.size(inner));
  });
  Workspace r(computed(matrix, {inner, n}, [&](Index i) { return select(i[0] <= i[1], a.get(i), nothing); }),
              inRegisters);
  return {q.finish(), r.finish()};
}

std::pair<Array, Array> emitQr(const Array &matrix, const Size &inner) {
  Emitter &e = *matrix.emitter;
  const Size &m = matrix.shape[0], &n = matrix.shape[1];
  Scalar isSmall = (e.size(max(m, n)) <= longestPortable) & (e.size(min(m, n)) <= longestPortableShortSide);
  if (!e.target().offloadsKernels && isSmall.constant().value_or(0) != 0)
    return emitHouseholderQr(matrix, inner);
  Array q = allocateLike(matrix, {m, inner}), r = allocateLike(matrix, {inner, n});
  auto portable = [&](Scalar) {
    auto [left, right] =
        emitHouseholderQr(boundedBy(longestPortable, matrix), boundedBy(longestPortable, e, inner));
    write(boundedBy(longestPortable, q), left);
    write(boundedBy(longestPortable, r), right);
  };
  chooseKernel({Routine::Qr, isSmall, max(m, n)}, portable, [&](RoutineCall &call) {
    call.integers({m, n}).reads(matrix).integers(inner).writes(q).writes(r);
  });
  return {q, r};
}

} // namespace cofactor::kernel
