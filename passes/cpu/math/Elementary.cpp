// Exponents move between floats and integers by adding a large constant and shifting bits, because AVX2 has
// neither conversions nor arithmetic shifts for 64-bit lanes. Gathers are slow, so tables are only for
// AVX-512, which looks them up in registers, and has instructions for exponents.
#include "passes/cpu/math/Elementary.h"

#include "passes/cpu/Shuffles.h"
#include "runtime/math/Exponential.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>
#include <numbers>

using namespace mlir;

namespace cofactor {
namespace {

using Compare = arith::CmpFPredicate;

struct Format {
  int width, mantissaBits, bias;
  /// exp is 0 below the first and infinite above the second.
  double expFloor, expCeiling;
  ArrayRef<double> expTail, expm1Tail, atanhTail;
};

const Format singleFormat = {32, 23, 127, -105, 89, expTailF32, expm1TailF32, atanhTailF32};
const Format doubleFormat = {64, 52, 1023, -746, 710, expTailF64, expm1TailF64, atanhTailF64};

constexpr Precise ln2 = preciseLn2, log2OfE = preciseLog2OfE;
constexpr Precise log10OfE = {0x1.bcb7b1526e50ep-2, 0x1.95355baaafad3p-57};
constexpr Precise log10Of2 = {0x1.34413509f79ffp-2, -0x1.9dc1da994fd21p-59};

/// Rounds `high` down to `bits` significant bits, and moves the rest into `low`.
Precise shorten(Precise value, int bits) {
  int scale = bits - 1 - std::ilogb(value.high);
  double high = std::ldexp(std::floor(std::ldexp(value.high, scale)), -scale);
  return {high, (value.high - high) + value.low};
}

class Expander {
public:
  Expander(OpBuilder &builder, Location loc, Type type, bool hasFma, bool hasAvx512)
      : builder(builder), loc(loc), type(type), hasFma(hasFma), hasAvx512(hasAvx512),
        format(getElementTypeOrSelf(type).isF32() ? singleFormat : doubleFormat) {
    bitsType = builder.getIntegerType(format.width);
    if (auto vector = dyn_cast<VectorType>(type))
      bitsType = vector.clone(bitsType);
  }

  /// exp(x) = 2^k exp(r). The power is applied in two halves, which are normal even where it is not.
  Value exp(Value x) {
    x = atMost(atLeast(x, format.expFloor), format.expCeiling);
    if (hasAvx512) {
      auto [power, entry, tail] = lookUp(x);
      return timesPowerOfTwo(fma(entry, tail, entry), power);
    }
    auto [r, biased] = reduce(x, 2 * format.bias);
    Value half = make<arith::ShRUIOp>(biased, integer(1));
    Value otherHalf = make<arith::SubIOp>(biased, half);
    Value mantissa = add(reducedExpm1(r, format.expTail), real(1));
    Value partly = mul(mantissa, powerOfTwo(half));
    return mul(partly, powerOfTwo(otherHalf));
  }

  /// expm1(x) = 2 (h expm1(r) + (h - 1/2))    for h = 2^(k - 1), which is finite wherever the result is
  Value expm1(Value x) {
    auto [r, biased] = reduce(atMost(atLeast(x, -saturation()), format.expCeiling), format.bias - 1);
    Value power = powerOfTwo(biased), tail = reducedExpm1(r, format.expm1Tail);
    Value half = fma(power, tail, sub(power, real(0.5)));
    Value isTiny = is(make<math::AbsFOp>(x), Compare::OLT, std::ldexp(1, -format.mantissaBits - 2));
    return select(isTiny, x, add(half, half));
  }

  /// tanh(|x|) = e / (e + 2)    for e = expm1(2 |x|)
  Value tanh(Value x) {
    Value magnitude = make<math::AbsFOp>(x);
    Value twice = atMost(add(magnitude, magnitude), saturation()), power, tail;
    if (hasAvx512) {
      LookedUp parts = lookUp(twice);
      std::tie(power, tail) = std::pair(timesPowerOfTwo(parts.entry, parts.power), parts.tail);
    } else {
      auto [r, biased] = reduce(twice, format.bias);
      std::tie(power, tail) = std::pair(powerOfTwo(biased), reducedExpm1(r, format.expm1Tail));
    }
    Value e = fma(power, tail, sub(power, real(1)));
    return make<math::CopySignOp>(make<arith::DivFOp>(e, add(e, real(2))), x);
  }

  /// The AVX-512 instructions split 0, inf and negative numbers in ways that already give the right limits,
  /// so that path needs no special cases.
  Value log(Value x) {
    Value regular = naturalLog(decompose(x));
    return hasAvx512 ? regular : withLogLimits(x, 0, regular);
  }

  /// log(x) in the base whose logarithms of 2 and of e are given. Exact powers of the base give exact
  /// results.
  Value logInBase(Value x, Precise ofTwo, Precise ofE) {
    auto [negatedPower, f] = decompose(x);
    Precise perPower = timesExponent(ofTwo), scale = shorten(ofE, format.mantissaBits + 1);
    Value small = mul(logShortfall(f), real(-ofE.high));
    small = fma(f, real(scale.low), small);
    small = fma(negatedPower, real(-perPower.low), small);
    small = fma(f, real(scale.high), small);
    return withLogLimits(x, 0, fma(negatedPower, real(-perPower.high), small));
  }

  /// 1 + x = 2^k (1 + f)    for f = x 2^-k - (1 - 2^-k), which does not suffer the rounding of 1 + x
  Value log1p(Value x) {
    Value biased = biasedExponent(add(x, real(1)));
    Value inverse =
        make<arith::SubIOp>(integer(uint64_t{2} * format.bias << format.mantissaBits), shiftUp(biased));
    // For the largest k these bits spell -inf.
    Value complement = sub(real(1), atLeast(fromBits(inverse), 0));
    Value f = sub(divideByPower(x, biased), complement);
    return withLogLimits(x, -1,
                         naturalLog({negatedExponent(biased, real(exponentCarrier() + format.bias)), f}));
  }

  /// For 0 <= x <= 1 and NaN, as in `softplus`, k is 0 or 1 and there are no limits.
  Value log1pOfFraction(Value x) {
    Value isHigh = is(x, Compare::OGT, std::numbers::sqrt2 - 1);
    return naturalLog({select(isHigh, real(-1), real(0)), select(isHigh, fma(x, real(0.5), real(-0.5)), x)});
  }

  // Exponential.h uses these too.
  Value real(double value) { return constant(type, builder.getFloatAttr(getElementTypeOrSelf(type), value)); }
  Value add(Value a, Value b) { return make<arith::AddFOp>(a, b); }
  Value sub(Value a, Value b) { return make<arith::SubFOp>(a, b); }
  Value mul(Value a, Value b) { return make<arith::MulFOp>(a, b); }
  Value fma(Value a, Value b, Value c) { return hasFma ? make<math::FmaOp>(a, b, c) : add(mul(a, b), c); }

private:
  /// x = k ln2 + r, with |r| <= ln2 / 2. The low bits of `biased` hold k plus a given bias.
  struct Reduced {
    Value r, biased;
  };
  /// x = 2^k (1 + f), with sqrt(1/2) <= 1 + f < sqrt(2). Holding -k lets a result of -0 keep its sign.
  struct Decomposed {
    Value negatedPower, f;
  };

  /// exp(x) = 2^floor(power) entry (1 + tail)
  struct LookedUp {
    Value power, entry, tail;
  };

  template <typename Op, typename... Operands>
  Value make(Operands... operands) {
    return Op::create(builder, loc, operands...);
  }
  Value constant(Type of, TypedAttr element) {
    auto vector = dyn_cast<VectorType>(of);
    return make<arith::ConstantOp>(vector ? cast<TypedAttr>(DenseElementsAttr::get(vector, element))
                                          : element);
  }
  Value integer(uint64_t value) {
    return constant(bitsType,
                    builder.getIntegerAttr(getElementTypeOrSelf(bitsType), APInt(format.width, value)));
  }
  Value is(Value x, Compare predicate, double bound) {
    return make<arith::CmpFOp>(predicate, x, real(bound));
  }
  Value select(Value condition, Value a, Value b) { return make<arith::SelectOp>(condition, a, b); }
  Value toBits(Value x) { return make<arith::BitcastOp>(bitsType, x); }
  Value fromBits(Value bits) { return make<arith::BitcastOp>(type, bits); }
  Value shiftUp(Value biased) { return make<arith::ShLIOp>(biased, integer(format.mantissaBits)); }
  Value powerOfTwo(Value biased) { return fromBits(shiftUp(biased)); }

  /// These keep NaN, and are one instruction on x86, unlike `maximumf`.
  Value atLeast(Value x, double bound) { return replaceIf(x, Compare::OLT, bound, bound); }
  Value atMost(Value x, double bound) { return replaceIf(x, Compare::OGT, bound, bound); }
  Value replaceIf(Value x, Compare predicate, double bound, double replacement) {
    Value condition = is(x, predicate, bound);
    return select(condition, real(replacement), x);
  }

  /// Beyond this, exp(-x) is lost beside 1.
  double saturation() const { return (format.mantissaBits + 4) * ln2.high; }
  /// The float whose last mantissa bit has the value 1, so that a small integer can be put into its low bits.
  double exponentCarrier() const { return std::ldexp(1, format.mantissaBits); }
  /// The same constant, with a `high` whose product with any exponent is exact.
  Precise timesExponent(Precise value) const { return shorten(value, format.mantissaBits - 10); }

  Value polynomial(ArrayRef<double> coefficients, Value x, Value square) {
    return evaluatePolynomial(*this, coefficients.data(), coefficients.size(), x, square);
  }

  int registerLanes() const { return 512 / format.width; }
  Value intrinsic(const Twine &name, ValueRange operands) {
    return LLVM::CallIntrinsicOp::create(builder, loc, operands[0].getType(),
                                         builder.getStringAttr("llvm.x86.avx512." + name + ".512"), operands)
        .getResult(0);
  }
  /// An instruction of AVX-512 in its masked form, with all lanes on and the rounding as it is.
  Value masked(StringRef name, ValueRange operands, std::optional<int> option = std::nullopt) {
    auto immediate = [&](int bits, int value) { return make<arith::ConstantIntOp>(value, bits); };
    return inRegisters(builder, loc, registerLanes(), operands, [&](ValueRange pieces) {
      SmallVector<Value> all(pieces);
      if (option)
        all.push_back(immediate(32, *option));
      all.append({pieces[0], immediate(registerLanes(), -1), immediate(32, 4)});
      return intrinsic("mask." + name + (format.width == 32 ? ".ps" : ".pd"), all);
    });
  }
  Value timesPowerOfTwo(Value x, Value power) { return masked("scalef", {x, power}); }

  /// Of 16 entries, by the low bits of each lane.
  Value entryAt(Value bits, llvm::function_ref<long double(int)> entry) {
    auto from = [&](int first) {
      SmallVector<Attribute> entries;
      for (int i = first; i < first + registerLanes(); ++i)
        entries.push_back(builder.getFloatAttr(getElementTypeOrSelf(type), static_cast<double>(entry(i))));
      return make<arith::ConstantOp>(
          DenseElementsAttr::get(VectorType::get(registerLanes(), getElementTypeOrSelf(type)), entries));
    };
    Value low = from(0), high = format.width == 32 ? Value() : from(registerLanes());
    return inRegisters(builder, loc, registerLanes(), bits, [&](ValueRange piece) {
      return high ? intrinsic("vpermi2var.pd", {low, piece[0], high})
                  : intrinsic("permvar.sf", {low, piece[0]});
    });
  }

  /// x = ln2 power + r, for a power in sixteenths. Taylor's series is within rounding for so small an r, and
  /// what the table lost to rounding goes into r, which is rounded only once, since `tanh` magnifies its
  /// error.
  LookedUp lookUp(Value x) {
    constexpr int entries = 16;
    auto exact = [](int i) { return std::exp2(static_cast<long double>(i) / entries); };
    auto rounded = [&](int i) -> long double {
      return format.width == 32 ? static_cast<float>(exact(i)) : static_cast<double>(exact(i));
    };
    Value rounder = real(1.5 * exponentCarrier() / entries);
    Value shifted = fma(x, real(log2OfE.high), rounder), power = sub(shifted, rounder);
    Precise step = shorten(ln2, format.mantissaBits + 1);
    Value lost = entryAt(toBits(shifted), [&](int i) { return exact(i) / rounded(i) - 1; });
    Value r = add(fma(power, real(-step.high), x), fma(power, real(-step.low), lost)), square = mul(r, r);
    static constexpr double series[] = {1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040};
    Value higher = polynomial(ArrayRef(series).take_front(format.width == 32 ? 3 : 6), r, square);
    return {power, entryAt(toBits(shifted), rounded), fma(higher, square, r)};
  }

  Reduced reduce(Value x, int bias) {
    auto [r, shifted] = reduceByLn2(*this, x, format.mantissaBits, bias);
    return {r, toBits(shifted)};
  }

  Value reducedExpm1(Value r, ArrayRef<double> tail) {
    return cofactor::reducedExpm1(*this, tail.data(), tail.size(), r);
  }

  /// k + bias, for a positive and normal x.
  Value biasedExponent(Value x) {
    auto gap = static_cast<uint64_t>(std::ldexp(2 - std::numbers::sqrt2, format.mantissaBits));
    Value bits = toBits(x);
    Value raised = make<arith::AddIOp>(bits, integer(gap));
    return make<arith::ShRUIOp>(raised, integer(format.mantissaBits));
  }

  Value divideByPower(Value x, Value biased) {
    Value exponent = shiftUp(make<arith::SubIOp>(biased, integer(format.bias)));
    return fromBits(make<arith::SubIOp>(toBits(x), exponent));
  }

  /// `origin` is exponentCarrier() plus the bias.
  Value negatedExponent(Value biased, Value origin) {
    return sub(origin, fromBits(make<arith::OrIOp>(biased, toBits(real(exponentCarrier())))));
  }

  Decomposed decompose(Value x) {
    if (hasAvx512) {
      constexpr int positiveOrNan = 0b1100;
      Value mantissa = masked("getmant", x, positiveOrNan),
            isHigh = is(mantissa, Compare::OGT, std::numbers::sqrt2);
      return {sub(select(isHigh, real(-1), real(0)), masked("getexp", x)),
              fma(mantissa, select(isHigh, real(0.5), real(1)), real(-1))};
    }
    Value isSubnormal = is(x, Compare::OLT, std::ldexp(1, 1 - format.bias));
    Value normal = select(isSubnormal, mul(x, real(exponentCarrier())), x);
    Value origin = real(exponentCarrier() + format.bias);
    origin = select(isSubnormal, real(exponentCarrier() + format.bias + format.mantissaBits), origin);
    Value biased = biasedExponent(normal), mantissa = divideByPower(normal, biased);
    return {negatedExponent(biased, origin), sub(mantissa, real(1))};
  }

  /// f - log(1 + f) = s (f - s^2 tail(s^2))    for s = f / (2 + f), since log(1 + f) = 2 atanh(s) and 2s = f
  /// - sf
  Value logShortfall(Value f) {
    Value s = make<arith::DivFOp>(f, add(f, real(2))), square = mul(s, s);
    Value tail = polynomial(format.atanhTail, square, mul(square, square));
    return mul(s, fma(make<arith::NegFOp>(square), tail, f));
  }

  Value naturalLog(Decomposed parts) {
    Precise step = timesExponent(ln2);
    Value shortfall = logShortfall(parts.f);
    Value small = sub(parts.f, fma(parts.negatedPower, real(step.low), shortfall));
    return fma(parts.negatedPower, real(-step.high), small);
  }

  /// -inf at the pole, NaN below it, and x itself for NaN and +inf.
  Value withLogLimits(Value x, double pole, Value regular) {
    Value result = select(is(x, Compare::OLT, INFINITY), regular, x);
    for (auto [predicate, limit] : {std::pair(Compare::OEQ, -INFINITY), {Compare::OLT, NAN}}) {
      Value applies = is(x, predicate, pole);
      result = select(applies, real(limit), result);
    }
    return result;
  }

  OpBuilder &builder;
  Location loc;
  Type type, bitsType;
  bool hasFma, hasAvx512;
  const Format &format;
};

/// Whether `x` is exp(-|y|), in either spelling.
bool isFraction(Value x) {
  auto power = x.getDefiningOp<math::ExpOp>();
  if (!power)
    return false;
  if (auto negated = power.getOperand().getDefiningOp<arith::NegFOp>())
    return negated.getOperand().getDefiningOp<math::AbsFOp>();
  auto choice = power.getOperand().getDefiningOp<arith::SelectOp>();
  auto test = choice ? choice.getCondition().getDefiningOp<arith::CmpFOp>() : nullptr;
  auto negated = choice ? choice.getTrueValue().getDefiningOp<arith::NegFOp>() : nullptr;
  return test && negated && test.getPredicate() == Compare::OLT &&
         matchPattern(test.getLhs(), m_AnyZeroFloat()) &&
         llvm::all_equal<Value>({test.getRhs(), negated.getOperand(), choice.getFalseValue()});
}

} // namespace

Value expandElementary(OpBuilder &builder, Operation *op, const CpuTarget &target) {
  if (op->getNumOperands() != 1 || !isa<Float32Type, Float64Type>(getElementTypeOrSelf(op->getOperand(0))))
    return nullptr;
  Value x = op->getOperand(0);
  bool usesAvx512 = target.vectorBytes == 64 && isa<math::ExpOp, math::TanhOp, math::LogOp>(op);
  Expander expander(builder, op->getLoc(), x.getType(), target.hasFma, usesAvx512);
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](math::ExpOp) { return expander.exp(x); })
      .Case([&](math::ExpM1Op) { return expander.expm1(x); })
      .Case([&](math::TanhOp) { return expander.tanh(x); })
      .Case([&](math::LogOp) { return expander.log(x); })
      .Case([&](math::Log1pOp) {
        return isFraction(op->getOperand(0)) ? expander.log1pOfFraction(x) : expander.log1p(x);
      })
      .Case([&](math::Log2Op) { return expander.logInBase(x, {1, 0}, log2OfE); })
      .Case([&](math::Log10Op) { return expander.logInBase(x, log10Of2, log10OfE); })
      .Default([](Operation *) { return Value(); });
}

} // namespace cofactor
