// x^y = exp(y log x). An absolute error in y log x is a relative error in the result, and that product
// reaches 745 in f64. So it is computed in pairs of floats. Where x^y is a float, the error before the last
// rounding is about a quarter of an ulp, and so that rounding removes it.
#include "passes/gpu/math/Functions.h"
#include "passes/gpu/math/Pairs.h"

#include <cmath>
#include <numbers>

namespace cofactor::gpu {

using namespace kernel;

namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

struct Format {
  /// The integer of the same width.
  DType bits;
  int mantissaBits, bias;
  /// The last terms of the series of atanh and of exp that matter.
  int lastOddPower, lastPower;
};

Format formatOf(Scalar x) {
  return x.dtype == DType::F32 ? Format{DType::I32, 23, 127, 13, 8} : Format{DType::I64, 52, 1023, 25, 14};
}

Pair ln2Like(Scalar x) { return constantLike(x, std::numbers::ln2, 0x1.abc9e3b39803fp-56); }

/// For a finite x > 0. With x = 2^k m and sqrt(1/2) <= m < sqrt(2), log x = k log 2 + 2 atanh(s) for
/// s = (m - 1) / (m + 1).
Pair logarithm(Scalar x) {
  Format format = formatOf(x);
  Scalar isSubnormal = x < std::ldexp(1, 1 - format.bias);
  Scalar bits = reinterpreted(select(isSubnormal, x * std::ldexp(1, format.mantissaBits), x), format.bits);
  Scalar width = bits.like(format.mantissaBits);
  Scalar exponent = shiftRight(bits - reinterpreted(x.like(std::numbers::sqrt2 / 2), format.bits), width);
  Scalar m = reinterpreted(bits - shiftLeft(exponent, width), x.dtype);
  Scalar k = select(isSubnormal, exponent - width, exponent).as(x.dtype);

  Pair divisor = orderedSum(x.like(1), m);
  Scalar inverse = 1 / divisor.high, quotient = (m - 1) * inverse;
  Pair s{quotient, fma(-quotient, divisor.low, fma(-quotient, divisor.high, m - 1)) * inverse};

  // atanh(s) = s + s^3 (1/3 + s^2 tail). The tail adds under 2^-12 of the whole, so one float is enough for
  // it.
  Pair square = s * s;
  Scalar tail = x.like(1.0 / format.lastOddPower);
  for (int power = format.lastOddPower - 2; power >= 5; power -= 2)
    tail = fma(tail, square.high, x.like(1.0 / power));
  Pair third = constantLike(x, 1.0 / 3, 0x1.5555555555555p-56);
  Pair atanh = orderedSum(s, square * s * orderedSum(third, square * tail));
  return orderedSum(ln2Like(x) * k, {2 * atanh.high, 2 * atanh.low});
}

/// exp(t) = 2^n exp(r), with |r| <= log(2) / 2.
Scalar exponential(Pair t) {
  Format format = formatOf(t.high);
  // Past this the result is 0 or inf, and `t.low` may be NaN.
  double reach = (format.bias + format.mantissaBits + 2) * std::numbers::ln2;
  Scalar high = maximum(minimum(t.high, reach), -reach),
         low = select(equal(high, t.high), t.low, high.like(0));
  Scalar n = rounded(high * std::numbers::log2e);
  Pair ln2 = ln2Like(high), r{fma(-n, ln2.high, high), fma(-n, ln2.low, low)};

  // exp(r) = 1 + r + r^2 (1/2 + r/6 + ...)
  auto coefficient = [&](int power) { return high.like(1 / std::tgamma(power + 1)); };
  Scalar series = coefficient(format.lastPower);
  for (int power = format.lastPower - 1; power >= 2; --power)
    series = fma(series, r.high, coefficient(power));
  Pair leading = orderedSum(high.like(1), r.high);
  Scalar rest = fma(r.high * r.high, series, leading.low);
  Scalar mantissa = leading.high + fma(r.low, leading.high + rest, rest);

  // 2^n goes in two halves, which are normal even where it is not.
  Scalar whole = n.as(DType::I32).as(format.bits), half = shiftRight(whole, whole.like(1));
  for (Scalar part : {half, whole - half})
    mantissa =
        mantissa * reinterpreted(shiftLeft(part + format.bias, part.like(format.mantissaBits)), high.dtype);
  return mantissa;
}

} // namespace

Scalar accuratePower(Scalar x, Scalar y) {
  Scalar magnitude = abs(x);
  Pair log = logarithm(magnitude);
  log.high = select(equal(x, 0), x.like(-infinity), select(magnitude < infinity, log.high, magnitude));
  Scalar result = exponential(log * y);

  Scalar isWhole = equal(rounded(y), y), isOdd = isWhole & notEqual(rounded(y * 0.5), y * 0.5);
  Scalar isOne = equal(y, 0) | equal(x, 1) | (equal(x, -1) & equal(abs(y), infinity));
  result = select(isOdd, copySign(result, x), result);
  result = select((x < 0) & (x > -infinity) & ~isWhole, x.like(NAN), result);
  return select(isOne, x.like(1), result);
}

} // namespace cofactor::gpu
