#include "passes/rewrite/Range.h"

namespace cofactor {

/// x * 2**exponent, in steps whose factors are normal numbers.
static Formula timesPowerOfTwo(Formula x, Formula exponent, int steps) {
  double most = -std::ilogb(leastNormalOf(x.dtype()));
  for (; steps > 0; --steps) {
    Formula part = minimum(maximum(exponent, -most), most);
    x = x * power(2, part);
    exponent = exponent - part;
  }
  return x;
}

Formula withOverflowFallback(llvm::function_ref<Formula(Rescale)> compute) {
  Formula plain = compute([](Formula x) { return x; });
  auto rescaled = [&] {
    Formula total = plain.like(0);
    Formula result = compute([&](Formula x) {
      Formula size = abs(stopGradient(x)), peak = largest(select(isFinite(size), size, x.like(0)));
      Formula exponent =
          apply("round", apply("log2", select(peak > leastNormalOf(x.dtype()), peak, x.like(1))));
      total = total + exponent;
      return timesPowerOfTwo(x, -exponent, 2);
    });
    return Formulas{timesPowerOfTwo(result, total, 3)};
  };
  // A value that has underflowed can get back above this bound only through a factor whose exponent is in the
  // top quarter of the range.
  double least = std::pow(leastNormalOf(plain.dtype()), 0.25);
  Formula peak = largest(abs(stopGradient(plain)));
  return plain.rewriter->choose((peak > least) & isFinite(peak), [&] { return Formulas{plain}; },
                                rescaled)[0];
}

} // namespace cofactor
