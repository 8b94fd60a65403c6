// Polynomials, and the functions that a CPU evaluates by them in vectors. Emitter.h declares them.
#include "dialects/kernel/Emitter.h"

#include <numbers>

namespace cofactor::kernel {

static Scalar multiplyAdd(Scalar a, Scalar b, Scalar c) {
  return a.emitter->pure<mlir::arith::AddFOp>(a.dtype, fusibleProduct(a, b).value, c.value,
                                              mlir::arith::FastMathFlags::contract);
}

static Scalar byHorner(Scalar x, ArrayRef<double> coefficients, size_t step) {
  Scalar sum = x.like(coefficients.front());
  for (size_t i = step; i < coefficients.size(); i += step)
    sum = multiplyAdd(sum, x, x.like(coefficients[i]));
  return sum;
}

/// Each step of Horner's rule waits for the one before. So the even and the odd powers get a sum each, and
/// only the last steps, which decide the rounding, are in order.
Scalar polynomial(Scalar x, ArrayRef<double> coefficients) {
  constexpr size_t lastInOrder = 2, longestInOrder = 8;
  if (coefficients.size() <= longestInOrder)
    return byHorner(x, coefficients, 1);
  ArrayRef<double> high = coefficients.drop_back(lastInOrder);
  size_t firstOdd = high.size() % 2;
  Scalar sum = multiplyAdd(byHorner(x * x, high.drop_front(firstOdd), 2), x,
                           byHorner(x * x, high.drop_front(1 - firstOdd), 2));
  for (double coefficient : coefficients.take_back(lastInOrder))
    sum = multiplyAdd(sum, x, x.like(coefficient));
  return sum;
}

/// log(gamma(2 + t)) / t for |t| <= 1/2, as `chebyfit` of mpmath gives it with 20 terms.
static constexpr double nearTwo[] = {
    6.379047507619774e-08, -1.3412819758517287e-07, 2.0304806751615227e-07, -4.303558760359961e-07,
    9.578663334114758e-07, -2.0449201467015115e-06, 4.374374916915131e-06,  -9.438458716242811e-06,
    2.050726741605779e-05, -4.4926351103833334e-05, 9.945750909889392e-05,  -0.00022315475074520367,
    0.0005096695248853096, -0.0011927539120010226,  0.002890510330738737,   -0.0073855510286681535,
    0.02058080842778457,   -0.06735230105319814,    0.3224670334241132,     0.42278433509846713};
/// Stirling's series over 1/x, in powers of 1/x^2. From `leastByStirling` on it leaves out about 1e-16.
static constexpr double stirling[] = {-174611. / 125400, 43867. / 244188, -3617. / 122400, 1. / 156,
                                      -691. / 360360,    1. / 1188,       -1. / 1680,      1. / 1260,
                                      -1. / 360,         1. / 12};
static constexpr double leastByStirling = 6.5;

/// A small x is moved to 2 + t by gamma(x + 1) = x gamma(x). Both zeros, at 1 and 2, then have t = 0, so the
/// results next to them keep their digits.
static Scalar logGammaOfPositive(Scalar x) {
  Scalar isLarge = x >= leastByStirling, isLow = x < 1.5;
  Scalar t = x - x.emitter->pure<mlir::math::FloorOp>(x.dtype, (x + 0.5).value);
  Scalar product = x.like(1);
  for (int k = 1; k + 1.5 < leastByStirling; ++k)
    product = product * select(x >= k + 1.5, x - k, x.like(1));
  // x + 0.5 rounds up for the float just below 0.5.
  Scalar isLowest = x + 0.5 < 1;
  Scalar logarithm = log(select(isLowest, x * (x + 1), select(isLow | isLarge, x, product)));
  Scalar small = t * polynomial(t, nearTwo) + select(isLow, 0 - logarithm, logarithm);
  Scalar inverse = 1 / x;
  Scalar rest = inverse * polynomial(inverse * inverse, stirling) + (std::log(2 * std::numbers::pi) - 1) / 2;
  return select(isLarge, (x - 0.5) * (logarithm - 1) + rest, small);
}

Scalar logGamma(Scalar x) {
  Scalar byLibrary = libm("lgamma", x);
  if (x.emitter->target().vectorBytes == 0)
    return byLibrary;
  return select(x > 0, logGammaOfPositive(x.as(DType::F64)).as(x.dtype), byLibrary);
}

} // namespace cofactor::kernel
