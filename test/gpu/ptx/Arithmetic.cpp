// The instructions that compute one register from others, as NVIDIA's "Parallel Thread Execution ISA" defines
// them. A register may hold anything above the bits of its type.
#include "test/gpu/ptx/Machine.h"

#include <cfenv>

namespace cofactor::ptx {
namespace {

using Table = std::map<std::string_view, Semantics>;

/// What a formula for integers sees: `a`, `b` and `c` are the sources, extended from the instruction's type.
struct Integers {
  Thread &thread;
  const Instruction &in;
  uint64_t a = thread.integer(in, 1), b = thread.integer(in, 2), c = thread.integer(in, 3);

  unsigned width() const { return in.type.bits; }
  uint64_t bits(uint64_t value) const { return Type{'b', in.type.bits}.extended(value); }
  /// A shift or a bit position, which is 32 bits wide whatever the type.
  uint32_t count(size_t i) const { return thread.raw(in, i); }
  __int128_t value(uint64_t x) const { return in.type.isSigned() ? __int128_t{static_cast<int64_t>(x)} : x; }

  /// Sets the carry flag if the instruction asks for that. A difference that borrows wraps around to it.
  uint64_t carrying(__uint128_t total) const {
    if (in.has("cc"))
      thread.carry = total >> width() & 1;
    return total;
  }
  uint64_t sum(uint64_t x, uint64_t y, bool carry) const {
    return carrying(__uint128_t{bits(x)} + bits(y) + carry);
  }
  uint64_t difference(bool borrow) const { return carrying(__uint128_t{bits(a)} - bits(b) - borrow); }
  /// `mul` has no third source, which makes that Zero.
  uint64_t productPlusC(bool carry) const {
    __uint128_t product = static_cast<__uint128_t>(value(a)) * static_cast<__uint128_t>(value(b));
    if (in.has("wide"))
      return product + thread.raw(in, 3);
    return sum(in.has("hi") ? product >> width() : product, c, carry);
  }
};

template <typename Formula>
Semantics integral(Formula) {
  return [](Thread &thread, const Instruction &in) { thread.set(in, 0, Formula{}(Integers{thread, in})); };
}

uint64_t extractField(const Integers &x) {
  unsigned start = x.count(2) & 255, length = x.count(3) & 255;
  uint64_t sign = x.in.type.isSigned() && length ? x.a >> std::min(start + length - 1, x.width() - 1) & 1 : 0;
  uint64_t field = 0;
  for (unsigned i = 0; i < x.width(); ++i)
    field |= (i < length && start + i < x.width() ? x.a >> (start + i) & 1 : sign) << i;
  return field;
}

uint64_t insertField(const Integers &x) {
  unsigned start = x.count(3) & 255, length = x.count(4) & 255;
  uint64_t result = x.b;
  for (unsigned i = 0; i < length && start + i < x.width(); ++i)
    result = (result & ~(uint64_t{1} << (start + i))) | (x.a >> i & 1) << (start + i);
  return result;
}

/// Each digit of c picks a byte of b and a, or with its high bit set that byte's sign.
uint64_t permuteBytes(const Integers &x) {
  uint64_t result = 0;
  for (int i = 0; i < 4; ++i) {
    uint64_t digit = x.c >> 4 * i, byte = (x.b << 32 | x.a) >> 8 * (digit & 7) & 255;
    result |= (digit & 8 ? (byte >> 7) * 255 : byte) << 8 * i;
  }
  return result;
}

uint64_t funnelShift(const Integers &x) {
  uint64_t shift = x.in.has("wrap") ? x.c % 32 : std::min<uint64_t>(x.c, 32), both = x.b << 32 | x.a;
  return x.in.has("l") ? both << shift >> 32 : both >> shift;
}

template <typename Number>
bool compare(const Instruction &in, Number a, Number b, bool isUnordered) {
  if (isUnordered)
    return in.has("equ") || in.has("neu") || in.has("ltu") || in.has("leu") || in.has("gtu") ||
           in.has("geu") || in.has("nan");
  return in.has("eq") || in.has("equ")                   ? a == b
         : in.has("ne") || in.has("neu")                 ? a != b
         : in.has("lt") || in.has("ltu") || in.has("lo") ? a < b
         : in.has("le") || in.has("leu") || in.has("ls") ? a <= b
         : in.has("gt") || in.has("gtu") || in.has("hi") ? a > b
         : in.has("ge") || in.has("geu") || in.has("hs") ? a >= b
                                                         : in.has("num");
}

const Table &integerTable() {
  using X = const Integers &;
  static const Table table = {
      {"add", integral([](X x) { return x.sum(x.a, x.b, false); })},
      {"addc", integral([](X x) { return x.sum(x.a, x.b, x.thread.carry); })},
      {"sub", integral([](X x) { return x.difference(false); })},
      {"subc", integral([](X x) { return x.difference(x.thread.carry); })},
      {"mul", integral([](X x) { return x.productPlusC(false); })},
      {"mad", integral([](X x) { return x.productPlusC(false); })},
      {"madc", integral([](X x) { return x.productPlusC(x.thread.carry); })},
      // PTX leaves the result of a division by 0 open.
      {"div", integral([](X x) { return x.b ? x.value(x.a) / x.value(x.b) : -1; })},
      {"rem", integral([](X x) { return x.b ? x.value(x.a) % x.value(x.b) : -1; })},
      {"neg", integral([](X x) { return -x.a; })},
      {"abs", integral([](X x) { return x.value(x.a) < 0 ? -x.a : x.a; })},
      {"min", integral([](X x) { return std::min(x.value(x.a), x.value(x.b)); })},
      {"max", integral([](X x) { return std::max(x.value(x.a), x.value(x.b)); })},
      {"and", integral([](X x) { return x.a & x.b; })},
      {"or", integral([](X x) { return x.a | x.b; })},
      {"xor", integral([](X x) { return x.a ^ x.b; })},
      {"not", integral([](X x) { return ~x.a; })},
      {"shl", integral([](X x) { return x.count(2) < x.width() ? x.a << x.count(2) : 0; })},
      {"shr", integral([](X x) { return x.value(x.a) >> std::min(x.count(2), x.width()); })},
      {"clz", integral([](X x) { return std::countl_zero(x.a) + x.width() - 64; })},
      {"popc", integral([](X x) { return std::popcount(x.a); })},
      {"shf", integral([](X x) { return funnelShift(x); })},
      {"bfe", integral([](X x) { return extractField(x); })},
      {"bfi", integral([](X x) { return insertField(x); })},
      {"prmt", integral([](X x) { return permuteBytes(x); })},
      {"setp", integral([](X x) { return compare(x.in, x.value(x.a), x.value(x.b), false); })},
  };
  return table;
}

template <typename Real>
struct Reals {
  Reals(const Thread &thread, const Instruction &in) : in(in) {
    auto source = [&](size_t i) { return flushedIf(in.has("ftz"), realOf<Real>(thread.raw(in, i))); };
    a = source(1);
    b = source(2);
    c = source(3);
  }

  /// -0 is less than 0, and a NaN loses unless the instruction says otherwise.
  Real extreme(bool wantsLeast) const {
    if (std::isunordered(a, b))
      return in.has("NaN") ? Real(NAN) : std::isnan(a) ? b : a;
    return (a == b ? std::signbit(a) : a < b) == wantsLeast ? a : b;
  }

  const Instruction &in;
  Real a, b, c;
};

/// An approximate instruction gives the rounded true value in f32, where a GPU may be 2 ulps off. In f64 with
/// `.ftz` it reads and writes only the upper 32 bits.
template <typename Real, typename Formula>
Semantics real(Formula) {
  return [](Thread &thread, const Instruction &in) {
    Reals<Real> x(thread, in);
    uint64_t kept =
        sizeof(Real) == 8 && in.has("approx") && in.has("ftz") ? ~uint64_t{0} << 32 : ~uint64_t{0};
    x.a = realOf<Real>(bitsOf(x.a) & kept);
    int rounding = in.has("rz")   ? FE_TOWARDZERO
                   : in.has("rm") ? FE_DOWNWARD
                   : in.has("rp") ? FE_UPWARD
                                  : FE_TONEAREST;
    if (rounding != FE_TONEAREST)
      std::fesetround(rounding);
    // A volatile is written before the rounding changes back.
    volatile auto rounded = static_cast<Real>(Formula{}(x));
    if (rounding != FE_TONEAREST)
      std::fesetround(FE_TONEAREST);
    Real result = flushedIf<Real>(in.has("ftz"), rounded);
    if (in.has("sat"))
      result = result > 0 ? std::min<Real>(result, 1) : 0;
    thread.set(in, 0, bitsOf(result) & kept);
  };
}

template <typename Real>
const Table &realTable() {
  using X = const Reals<Real> &;
  static const Table table = {
      {"add", real<Real>([](X x) { return x.a + x.b; })},
      {"sub", real<Real>([](X x) { return x.a - x.b; })},
      {"mul", real<Real>([](X x) { return x.a * x.b; })},
      {"fma", real<Real>([](X x) { return std::fma(x.a, x.b, x.c); })},
      {"div", real<Real>([](X x) { return x.in.has("approx") ? x.a * (1 / x.b) : x.a / x.b; })},
      {"neg", real<Real>([](X x) { return -x.a; })},
      {"abs", real<Real>([](X x) { return std::abs(x.a); })},
      {"min", real<Real>([](X x) { return x.extreme(true); })},
      {"max", real<Real>([](X x) { return x.extreme(false); })},
      {"copysign", real<Real>([](X x) { return std::copysign(x.b, x.a); })},
      {"sqrt", real<Real>([](X x) { return std::sqrt(x.a); })},
      {"rcp", real<Real>([](X x) { return 1 / x.a; })},
      {"rsqrt", real<Real>([](X x) { return 1 / std::sqrt(double{x.a}); })},
      {"ex2", real<Real>([](X x) { return std::exp2(double{x.a}); })},
      {"lg2", real<Real>([](X x) { return std::log2(double{x.a}); })},
      {"setp", [](Thread &thread, const Instruction &in) {
         Reals<Real> x(thread, in);
         thread.set(in, 0, compare(in, x.a, x.b, std::isunordered(x.a, x.b)));
       }}};
  return table;
}

template <typename Number>
uint64_t toFloat(const Instruction &in, Number value) {
  return in.type.bits == 32 ? bitsOf(flushedIf(in.has("ftz"), static_cast<float>(value)))
                            : bitsOf(static_cast<double>(value));
}

void convertInteger(Thread &thread, const Instruction &in) {
  uint64_t value = in.source.extended(thread.raw(in, 1));
  thread.set(in, 0,
             !in.type.isFloat()     ? in.type.extended(value)
             : in.source.isSigned() ? toFloat(in, static_cast<int64_t>(value))
                                    : toFloat(in, value));
}

/// An integer result saturates, and NaN gives 0.
void convertFloat(Thread &thread, const Instruction &in) {
  uint64_t bits = thread.raw(in, 1);
  double x = in.source.bits == 32 ? flushedIf(in.has("ftz"), realOf<float>(bits)) : realOf<double>(bits);
  x = in.has("rni")   ? std::nearbyint(x)
      : in.has("rzi") ? std::trunc(x)
      : in.has("rmi") ? std::floor(x)
      : in.has("rpi") ? std::ceil(x)
                      : x;
  if (in.type.isFloat())
    return thread.set(in, 0, toFloat(in, !in.has("sat") ? x : x > 0 ? std::min(x, 1.0) : 0));
  __int128_t end = __int128_t{1} << (in.type.bits - in.type.isSigned()),
             least = in.type.isSigned() ? -end : 0;
  __int128_t whole = std::isnan(x) ? 0 : static_cast<__int128_t>(std::clamp(x, -0x1p64, 0x1p64));
  thread.set(in, 0, std::clamp(whole, least, end - 1));
}

} // namespace

Semantics arithmeticOf(std::string_view opcode, const Instruction &in) {
  if (opcode == "selp")
    return [](Thread &thread, const Instruction &in) {
      thread.set(in, 0, thread.raw(in, thread.raw(in, 3) & 1 ? 1 : 2));
    };
  bool isHalf = (in.type.isFloat() && in.type.bits < 32) || (in.source.isFloat() && in.source.bits < 32);
  if (isHalf || (in.has("sat") && !in.type.isFloat()) || (opcode == "setp" && in.operandCount > 3))
    return nullptr;
  if (opcode == "cvt")
    return in.has("rz") || in.has("rm") || in.has("rp") ? nullptr
           : in.source.isFloat()                        ? convertFloat
                                                        : convertInteger;
  const Table &table = !in.type.isFloat()   ? integerTable()
                       : in.type.bits == 32 ? realTable<float>()
                                            : realTable<double>();
  auto found = table.find(opcode);
  return found == table.end() ? nullptr : found->second;
}

} // namespace cofactor::ptx
