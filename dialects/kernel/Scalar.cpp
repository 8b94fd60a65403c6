// NumPy's scalar arithmetic in terms of `arith` and `math`. No op here has undefined behaviour for any
// operands, so all of them can be lifted out of loops and run in idle vector lanes.
#include "dialects/kernel/Emitter.h"

#include <cmath>

namespace cofactor::kernel {

namespace arith = mlir::arith;
namespace math = mlir::math;

std::optional<double> Scalar::realConstant() const {
  auto op = value.getDefiningOp<arith::ConstantOp>();
  auto real = op ? llvm::dyn_cast<mlir::FloatAttr>(op.getValue()) : nullptr;
  return real ? std::optional(real.getValueAsDouble()) : std::nullopt;
}

Scalar Scalar::like(double number) const { return emitter->number(number, dtype); }

template <typename Op, typename... Rest>
static Scalar apply(Scalar a, Rest... rest) {
  return a.emitter->pure<Op>(a.dtype, a.value, rest.value...);
}

template <typename Op>
static Scalar convert(Scalar a, DType target) {
  return a.emitter->pure<Op>(target, a.emitter->typeOf(target), a.value);
}

/// Converts a float to an integer as NumPy does on x86: a value that does not fit becomes the least i32 or
/// i64, which is then wrapped to the target dtype.
static Scalar truncateReal(Scalar a, DType target) {
  DType wide = byteSize(target) == 8 || target == DType::U32 ? DType::I64 : DType::I32;
  double limit = std::ldexp(1.0, static_cast<int>(8 * byteSize(wide)) - 1);
  Scalar result = convert<arith::FPToSIOp>(select(abs(a) < limit, a, a.like(-limit)), wide).as(target);
  if (target != DType::U64)
    return result;
  Scalar isHigh = (a >= limit) & (a < 2 * limit);
  return select(isHigh, convert<arith::FPToUIOp>(select(isHigh, a, a.like(0)), target), result);
}

Scalar Scalar::as(DType target) const {
  if (target == dtype)
    return *this;
  if (target == DType::Bool)
    return notEqual(*this, 0);
  if (isFloat(dtype) && isFloat(target))
    return target == DType::F64 ? convert<arith::ExtFOp>(*this, target)
                                : convert<arith::TruncFOp>(*this, target);
  if (isFloat(dtype))
    return truncateReal(*this, target);
  if (dtype == DType::Bool && isFloat(target))
    return select(*this, emitter->number(1, target), emitter->number(0, target));
  if (isFloat(target))
    return isSigned(dtype) ? convert<arith::SIToFPOp>(*this, target)
                           : convert<arith::UIToFPOp>(*this, target);
  if (dtype != DType::Bool && byteSize(target) == byteSize(dtype))
    return emitter->wrap(value, target);
  if (byteSize(target) < byteSize(dtype))
    return convert<arith::TruncIOp>(*this, target);
  return isSigned(dtype) ? convert<arith::ExtSIOp>(*this, target) : convert<arith::ExtUIOp>(*this, target);
}

Scalar operator+(Scalar a, Scalar b) {
  return isFloat(a.dtype) ? apply<arith::AddFOp>(a, b) : apply<arith::AddIOp>(a, b);
}
Scalar operator-(Scalar a, Scalar b) {
  return isFloat(a.dtype) ? apply<arith::SubFOp>(a, b) : apply<arith::SubIOp>(a, b);
}
Scalar operator*(Scalar a, Scalar b) {
  return isFloat(a.dtype) ? apply<arith::MulFOp>(a, b) : apply<arith::MulIOp>(a, b);
}
Scalar operator/(Scalar a, Scalar b) { return apply<arith::DivFOp>(a, b); }
Scalar operator&(Scalar a, Scalar b) { return apply<arith::AndIOp>(a, b); }
Scalar operator|(Scalar a, Scalar b) { return apply<arith::OrIOp>(a, b); }
Scalar operator^(Scalar a, Scalar b) { return apply<arith::XOrIOp>(a, b); }
Scalar operator-(Scalar a) { return isFloat(a.dtype) ? apply<arith::NegFOp>(a) : 0 - a; }
Scalar operator~(Scalar a) { return a ^ -1; }

Scalar fusibleProduct(Scalar a, Scalar b) {
  if (!isFloat(a.dtype))
    return a * b;
  return a.emitter->pure<arith::MulFOp>(a.dtype, a.value, b.value, arith::FastMathFlags::contract);
}

Scalar fusibleDifference(Scalar a, Scalar b) {
  return a.emitter->pure<arith::SubFOp>(a.dtype, a.value, b.value, arith::FastMathFlags::contract);
}

using Real = arith::CmpFPredicate;
using Whole = arith::CmpIPredicate;

static Scalar compare(Scalar a, Scalar b, Real real, Whole ifSigned, Whole ifUnsigned) {
  if (isFloat(a.dtype))
    return a.emitter->pure<arith::CmpFOp>(DType::Bool, real, a.value, b.value);
  return a.emitter->pure<arith::CmpIOp>(DType::Bool, isSigned(a.dtype) ? ifSigned : ifUnsigned, a.value,
                                        b.value);
}

Scalar operator<(Scalar a, Scalar b) { return compare(a, b, Real::OLT, Whole::slt, Whole::ult); }
Scalar operator<=(Scalar a, Scalar b) { return compare(a, b, Real::OLE, Whole::sle, Whole::ule); }
Scalar operator>(Scalar a, Scalar b) { return b < a; }
Scalar operator>=(Scalar a, Scalar b) { return b <= a; }
Scalar equal(Scalar a, Scalar b) { return compare(a, b, Real::OEQ, Whole::eq, Whole::eq); }
Scalar notEqual(Scalar a, Scalar b) { return compare(a, b, Real::UNE, Whole::ne, Whole::ne); }
Scalar isNan(Scalar a) { return notEqual(a, a); }

Scalar select(Scalar condition, Scalar a, Scalar b) {
  return a.emitter->pure<arith::SelectOp>(a.dtype, condition.value, a.value, b.value);
}

Scalar minimum(Scalar a, Scalar b) {
  if (isFloat(a.dtype))
    return select(isNan(a), a, select(a < b, a, b));
  return isSigned(a.dtype) ? apply<arith::MinSIOp>(a, b) : apply<arith::MinUIOp>(a, b);
}

Scalar maximum(Scalar a, Scalar b) {
  if (isFloat(a.dtype))
    return select(isNan(a), a, select(a > b, a, b));
  return isSigned(a.dtype) ? apply<arith::MaxSIOp>(a, b) : apply<arith::MaxUIOp>(a, b);
}

Scalar abs(Scalar a) {
  return isFloat(a.dtype) ? apply<math::AbsFOp>(a) : isSigned(a.dtype) ? maximum(a, -a) : a;
}

Scalar copySign(Scalar magnitude, Scalar sign) { return apply<math::CopySignOp>(magnitude, sign); }
Scalar reinterpreted(Scalar a, DType dtype) { return convert<arith::BitcastOp>(a, dtype); }

Scalar sqrt(Scalar a) { return apply<math::SqrtOp>(a); }
Scalar arctan2(Scalar y, Scalar x) { return apply<math::Atan2Op>(y, x); }
Scalar exp(Scalar a) { return apply<math::ExpOp>(a); }
Scalar log(Scalar a) { return apply<math::LogOp>(a); }

Scalar slopeOfTanh(Scalar x) {
  Scalar small = exp(-2 * abs(x));
  return 4 * small / ((1 + small) * (1 + small));
}

Scalar libm(StringRef function, Index arguments) {
  const Scalar &first = arguments.front();
  return first.emitter->pure<LibmOp>(first.dtype, first.value.getType(), function, valuesOf(arguments));
}

/// Python's `divmod`.
static std::pair<Scalar, Scalar> divideReals(Scalar a, Scalar b) {
  Scalar rest = libm("fmod", {a, b});
  Scalar inexact = (a - rest) / b;
  Scalar borrows = notEqual(rest, 0) & ((b < 0) ^ (rest < 0));
  inexact = select(borrows, inexact - 1, inexact);
  Scalar whole = apply<math::FloorOp>(inexact);
  whole = select(inexact - whole > 0.5, whole + 1, whole);
  whole = select(equal(inexact, 0), copySign(a.like(0), a / b), whole);
  rest = select(borrows, rest + b, select(equal(rest, 0), copySign(a.like(0), b), rest));
  return {select(equal(b, 0), a / b, whole), rest};
}

static std::pair<Scalar, Scalar> divideIntegers(Scalar a, Scalar b) {
  if (int64_t divisor = b.constant().value_or(0); divisor > 0 && llvm::isPowerOf2_64(divisor))
    return {shiftRight(a, a.like(llvm::Log2_64(divisor))), a & (b - 1)};
  Scalar byZero = equal(b, 0);
  if (!isSigned(a.dtype)) {
    Scalar safe = maximum(b, 1);
    return {select(byZero, b, apply<arith::DivUIOp>(a, safe)), apply<arith::RemUIOp>(a, safe)};
  }
  // The least integer over -1 traps too.
  Scalar traps = byZero | equal(b, -1);
  Scalar safe = select(traps, b.like(1), b);
  Scalar quotient = apply<arith::DivSIOp>(a, safe);
  Scalar rest = a - quotient * safe;
  Scalar borrows = notEqual(rest, 0) & ((rest ^ b) < 0);
  return {select(traps, a * b, quotient - borrows.as(a.dtype)), select(borrows, rest + b, rest)};
}

Scalar floorDivide(Scalar a, Scalar b) {
  return (isFloat(a.dtype) ? divideReals(a, b) : divideIntegers(a, b)).first;
}
Scalar remainder(Scalar a, Scalar b) {
  return (isFloat(a.dtype) ? divideReals(a, b) : divideIntegers(a, b)).second;
}

std::pair<Scalar, Scalar> splitIndex(Scalar index, Scalar size) {
  Scalar quotient = apply<arith::DivUIOp>(index, maximum(size, 1));
  return {quotient, index - quotient * size};
}

static Scalar shifted(Scalar a, Scalar bits, bool left) {
  Scalar last = a.like(8.0 * static_cast<double>(byteSize(a.dtype)) - 1);
  Scalar clamped = apply<arith::MinUIOp>(bits, last);
  if (!left && isSigned(a.dtype))
    return apply<arith::ShRSIOp>(a, clamped);
  return select(equal(bits, clamped),
                left ? apply<arith::ShLIOp>(a, clamped) : apply<arith::ShRUIOp>(a, clamped), a.like(0));
}

Scalar shiftLeft(Scalar a, Scalar bits) { return shifted(a, bits, true); }
Scalar shiftRight(Scalar a, Scalar bits) { return shifted(a, bits, false); }

static Scalar bySquaring(Scalar base, uint64_t exponent) {
  if (exponent <= 1)
    return exponent ? base : base.like(1);
  Scalar root = bySquaring(base, exponent / 2);
  return exponent % 2 ? root * root * base : root * root;
}

/// A power by products has a relative error of up to about one ulp for each unit of its exponent.
static constexpr int exponentBits = 4;
static constexpr double largestByProducts = (1 << exponentBits) - 1;

/// A negative power inverts the base first, since the positive power might overflow where the result does
/// not.
static Scalar constantPower(Scalar base, Scalar exponent, double known) {
  double size = std::abs(known);
  if (known == 0.5)
    return sqrt(base);
  if (size <= largestByProducts && size == std::floor(size))
    return bySquaring(known < 0 ? 1 / base : base, static_cast<uint64_t>(size));
  if (!(2 * size <= largestByProducts && 2 * size == std::floor(2 * size)))
    return apply<math::PowFOp>(base, exponent);
  // C's `pow` takes -0 and -inf for their magnitudes.
  Scalar x = select(equal(base, -INFINITY), -base, base + 0);
  return known < 0 ? bySquaring(1 / sqrt(x), static_cast<uint64_t>(2 * size))
                   : bySquaring(x, static_cast<uint64_t>(size)) * sqrt(x);
}

/// Exponents that are data are often small whole numbers, as in `t[:, None] ** arange(m)`.
static Scalar variablePower(Scalar base, Scalar exponent) {
  Scalar isSmall =
      (exponent >= 0) & (exponent <= largestByProducts) & equal(exponent, apply<math::FloorOp>(exponent));
  SmallVector<Scalar, exponentBits> squares = {base};
  while (squares.size() < exponentBits)
    squares.push_back(squares.back() * squares.back());
  Scalar product = base.like(1), rest = exponent;
  for (int bit = exponentBits; bit-- > 0;) {
    Scalar isSet = rest >= 1 << bit;
    product = select(isSet, product * squares[bit], product);
    rest = select(isSet, rest - (1 << bit), rest);
  }
  return select(isSmall, product, apply<math::PowFOp>(base, exponent));
}

Scalar power(Scalar base, Scalar exponent) {
  if (isFloat(base.dtype)) {
    std::optional<double> known = exponent.realConstant();
    return known ? constantPower(base, exponent, *known) : variablePower(base, exponent);
  }
  if (int64_t known = exponent.constant().value_or(-1); known >= 0)
    return bySquaring(base, known);
  Emitter &e = *base.emitter;
  Scalars last = e.repeat({notEqual(exponent, 0), base.like(1), base, exponent}, [&](Index x) {
    Scalar rest = apply<arith::ShRUIOp>(x[3], base.like(1));
    return Scalars{notEqual(rest, 0), select(notEqual(x[3] & 1, 0), x[1] * x[2], x[1]), x[2] * x[2], rest};
  });
  return select((exponent < 0) & notEqual(abs(base), 1), base.like(0), last[1]);
}

} // namespace cofactor::kernel
