#include "dialects/cof/formula/Slopes.h"

namespace cofactor {

Formula quotientPartial(const Link &d, Formula t, size_t i, ArrayRef<Formula> x, Formula y) {
  if (i == 0)
    return d.slope(t, 1 / x[1]);
  // Where the numerator is 0, its own term shows whether the quotient stays 0.
  auto isZero = [&](size_t operand) { return [=] { return equal(x[operand], 0); }; };
  return d.mayStayZero(x[0]) ? d.pole(t, -y / x[1], isZero(1), isZero(0)) : d.pole(t, -y / x[1], isZero(1));
}

Formula powerPartial(const Link &d, Formula t, size_t i, ArrayRef<Formula> x, Formula y) {
  auto atZero = [&] { return equal(x[0], 0); };
  // 0**p is 0 for every positive p, and x**0 is 1 even at 0.
  if (i == 1) {
    Formula stays = atZero() & (x[1] > 0);
    return d.pole(t, log(select(stays, y.like(1), x[0])) * y, atZero, [&] { return stays; });
  }
  std::optional<double> n = scalarConstant(x[1].value);
  if (!n) {
    Formula base = select(atZero() & equal(x[1], 0), y.like(1), x[0]);
    return d.pole(t, x[1] * power(base, x[1] - 1), atZero, [&] { return equal(x[1], 0); });
  }
  if (*n == 0 || *n == 1)
    return *n == 0 ? Formula() : t;
  Formula slope = *n * (*n == 2 ? x[0] : power(x[0], *n - 1));
  return *n >= 2 ? d.flat(t, slope) : d.pole(t, slope, atZero);
}

Formula shareOfLarger(const Link &d, Formula t, Formula own, Formula other) {
  Formula half = d.slope(t, jumpingAt(t.like(0.5), [&] { return own - other; }));
  return select(own < other, d.zero(t), select(equal(own, other), half, t));
}

Formula meanOverTies(const Link &d, Formula t, Formula x, Formula extreme, ArrayRef<int64_t> axes) {
  Formula spread = insertAxes(extreme, axes), wins = equal(x, spread),
          ties = sum(cast(wins, x.dtype()), axes);
  Formula weight =
      jumpingAt(x.like(1), [&] { return select(insertAxes(ties, axes) > 1, x - spread, x.like(1)); });
  Formula total = d.sum(select(wins, weight.rank() ? d.slope(t, weight) : t, d.zero(t)), axes);
  // The count of ties is 0 if the extreme is NaN, which equals nothing, or if a contraction has no terms.
  return d.slope(total, 1 / maximum(ties, 1));
}

Formula slopeOfArcsinh(Formula x) {
  // Above this, x * x + 1 rounds to x * x in both f32 and f64, and the square is still far from overflow.
  constexpr double large = 1 << 30;
  Formula size = select(x > 0, x, -x);
  return 1 / select(size > large, size, sqrt(x * x + 1));
}

Formula slopeOfPolynomial(Formula x, Formula y) {
  SmallVector<double> derived(y.value.getDefiningOp<cof::PolynomialOp>().getCoefficients().drop_back());
  for (auto [i, coefficient] : llvm::enumerate(derived))
    coefficient *= static_cast<double>(derived.size() - i);
  return derived.empty() ? x.like(0) : x.with(x.rewriter->graph().polynomial(x.value, derived));
}

Formula anglePartial(const Link &d, Formula t, size_t i, ArrayRef<Formula> x, Formula) {
  Formula unit = stopGradient(maximum(abs(x[0]), abs(x[1])));
  unit = select(isFinite(unit), unit, unit.like(1));
  Formula across = x[0] / unit, along = x[1] / unit;
  return d.pole(t, (i ? -across : along) / (across * across + along * along) / unit,
                [&] { return equal(unit, 0); });
}

} // namespace cofactor
