// Interval arithmetic on sizes, from the signs of their symbols alone.
#include "dialects/size/SizeAccess.h"

#include <algorithm>

namespace cofactor {
namespace {

using Bound = std::optional<int64_t>;

Bound add(Bound a, Bound b) {
  int64_t sum = 0;
  return !a || !b || __builtin_add_overflow(*a, *b, &sum) ? Bound() : sum;
}

Bound multiply(Bound a, Bound b) {
  int64_t product = 0;
  return !a || !b || __builtin_mul_overflow(*a, *b, &product) ? Bound() : product;
}

Interval scale(const Interval &a, int64_t factor) {
  Bound low = multiply(a.low, factor), high = multiply(a.high, factor);
  return factor < 0 ? Interval{high, low} : Interval{low, high};
}

Interval multiply(const Interval &a, const Interval &b) {
  if (a.atLeast(0) && b.atLeast(0))
    return {multiply(a.low, b.low).value_or(0), multiply(a.high, b.high)};
  if (a.atLeast(0) && b.atMost(0))
    return scale(multiply(a, scale(b, -1)), -1);
  if (a.atMost(0) && b.atLeast(0))
    return multiply(b, a);
  return {};
}

Interval minimum(const Interval &a, const Interval &b) {
  Interval result{{}, a.high ? a.high : b.high};
  if (a.low && b.low)
    result.low = std::min(*a.low, *b.low);
  if (a.high && b.high)
    result.high = std::min(*a.high, *b.high);
  return result;
}

Interval quotient(const Interval &a, const Size &divisor) {
  if (auto constant = divisor.constant(); constant && *constant > 0)
    return {a.low ? floorDivide(*a.low, *constant) : Bound(),
            a.high ? floorDivide(*a.high, *constant) : Bound()};
  return a.atLeast(0) && SizeAccess::bounds(divisor).atLeast(0) ? Interval{0, a.high} : Interval{};
}

} // namespace

Interval boundsOf(const SizeAtom &atom) {
  switch (atom.kind) {
  case SizeAtom::Kind::Symbol:
    return atom.nonNegative ? Interval{0, {}} : Interval{};
  case SizeAtom::Kind::FloorDiv:
    return quotient(SizeAccess::bounds(atom.operands[0]), atom.operands[1]);
  case SizeAtom::Kind::Mod: {
    Interval divisor = SizeAccess::bounds(atom.operands[1]);
    if (!divisor.atLeast(0))
      return {};
    return {0, divisor.high ? std::max<int64_t>(*divisor.high - 1, 0) : Bound()};
  }
  case SizeAtom::Kind::Min:
  case SizeAtom::Kind::Max:
    break;
  }
  int64_t sign = atom.kind == SizeAtom::Kind::Min ? 1 : -1;
  Interval result = scale(SizeAccess::bounds(atom.operands[0]), sign);
  for (const Size &operand : atom.operands)
    result = minimum(result, scale(SizeAccess::bounds(operand), sign));
  return scale(result, sign);
}

Interval boundsOf(const std::vector<SizeTerm> &terms) {
  Interval sum{0, 0};
  for (const SizeTerm &term : terms) {
    Interval product = boundsOf(term.factors[0]);
    for (size_t i = 1; i < term.factors.size(); ++i)
      product = multiply(product, boundsOf(term.factors[i]));
    product = scale(product, term.coefficient);
    sum = {add(sum.low, product.low), add(sum.high, product.high)};
  }
  return sum;
}

Interval SizeAccess::bounds(const Size &size) {
  if (!size.polynomial)
    return {size.offset(), size.offset()};
  const Interval &terms = size.polynomial->bounds;
  return {add(terms.low, size.offset()), add(terms.high, size.offset())};
}

} // namespace cofactor
