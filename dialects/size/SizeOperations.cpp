// Canonical forms of `//`, `%`, `min` and `max`.
#include "dialects/size/SizeAccess.h"

#include <algorithm>
#include <numeric>

namespace cofactor {
namespace {

using Kind = SizeAtom::Kind;

/// Past this many operands, a nested `min` or `max` is left nested.
constexpr size_t maxFlattenedOperands = 8;

Size makeAtom(Kind kind, std::vector<Size> operands) {
  if (!std::ranges::all_of(operands, &Size::isValid))
    return SizeAccess::invalid();
  SizeAtom atom{kind, 0, false, std::move(operands)};
  if (Interval bounds = boundsOf(atom); bounds.low && bounds.low == bounds.high)
    return *bounds.low;
  return SizeAccess::fromAtom(std::move(atom));
}

Kind opposite(Kind kind) { return kind == Kind::Min ? Kind::Max : Kind::Min; }

/// The `min` or `max` that is the only factor of `term`, if there is one.
const SizeAtom *loneExtremum(const SizeTerm &term) {
  return term.factors.size() == 1 && isExtremum(term.factors[0]) ? &term.factors[0] : nullptr;
}

Size without(const Size &sum, size_t index) {
  std::vector<SizeTerm> terms = sum.terms();
  terms.erase(terms.begin() + static_cast<ptrdiff_t>(index));
  return SizeAccess::collect(std::move(terms), sum.offset());
}

/// a = divisor * quotient + rest, where the coefficients of rest are smaller than the divisor.
struct Division {
  Size quotient, rest;
};

Division divideCoefficients(const Size &a, int64_t divisor) {
  std::vector<SizeTerm> quotient = a.terms(), rest = a.terms();
  for (size_t i = 0; i < rest.size(); ++i) {
    quotient[i].coefficient /= divisor;
    rest[i].coefficient %= divisor;
  }
  return {SizeAccess::collect(std::move(quotient), floorDivide(a.offset(), divisor)),
          SizeAccess::collect(std::move(rest), floorModulo(a.offset(), divisor))};
}

int64_t commonFactor(const Size &a, int64_t divisor) {
  for (const SizeTerm &term : a.terms())
    divisor = std::gcd(divisor, term.coefficient);
  return divisor;
}

Size floorDivByPositive(const Size &a, int64_t divisor) {
  auto [quotient, rest] = divideCoefficients(a, divisor);
  if (rest.constant())
    return quotient;
  // (g*p + r) // (g*d) = (p + r // g) // d
  if (int64_t factor = commonFactor(rest, divisor); factor > 1)
    return quotient + floorDiv(divideCoefficients(rest, factor).quotient, divisor / factor);
  // (p // c + r) // d = (p + c*r) // (c*d)    if c > 0
  if (const SizeTerm &term = rest.terms()[0];
      rest.terms().size() == 1 && term.coefficient == 1 && term.factors.size() == 1)
    if (const SizeAtom &inner = term.factors[0]; inner.kind == Kind::FloorDiv && inner.operands[1].constant())
      return quotient +
             floorDiv(inner.operands[0] + inner.operands[1] * rest.offset(), inner.operands[1] * divisor);
  return quotient + makeAtom(Kind::FloorDiv, {rest, divisor});
}

/// Whether 0 <= a < b follows from the signs.
bool isReduced(const Size &a, const Size &b) {
  return SizeAccess::bounds(a).atLeast(0) && SizeAccess::bounds(b - a).atLeast(1);
}

/// max(p + max(a, b), c) = max(p + a, p + b, c), and likewise for p - min(a, b).
void flattenOperands(Kind kind, std::vector<Size> &operands) {
  for (size_t i = 0, steps = 0; i < operands.size() && steps < maxFlattenedOperands;) {
    Size operand = operands[i];
    auto nested = std::ranges::find_if(operand.terms(), [&](const SizeTerm &term) {
      const SizeAtom *atom = loneExtremum(term);
      return atom && term.coefficient == (atom->kind == kind ? 1 : -1) &&
             operands.size() + atom->operands.size() <= maxFlattenedOperands;
    });
    if (nested == operand.terms().end()) {
      ++i;
      continue;
    }
    Size rest = without(operand, nested - operand.terms().begin());
    operands.erase(operands.begin() + static_cast<ptrdiff_t>(i));
    for (const Size &inner : nested->factors[0].operands)
      operands.push_back(rest + inner * nested->coefficient);
    ++steps;
  }
}

void dropDominated(Kind kind, std::vector<Size> &operands) {
  for (size_t i = operands.size(); i-- > 0;)
    for (size_t j = 0; j < operands.size(); ++j) {
      if (i == j)
        continue;
      Interval excess = SizeAccess::bounds(operands[i] - operands[j]);
      if (kind == Kind::Min ? excess.atLeast(0) : excess.atMost(0)) {
        operands.erase(operands.begin() + static_cast<ptrdiff_t>(i));
        break;
      }
    }
}

Size extremum(Kind kind, std::vector<Size> operands) {
  if (!std::ranges::all_of(operands, &Size::isValid))
    return SizeAccess::invalid();
  dropDominated(kind, operands);
  if (operands.size() > 1) {
    flattenOperands(kind, operands);
    dropDominated(kind, operands);
  }
  if (operands.size() == 1)
    return operands[0];
  std::ranges::sort(operands, [](const Size &a, const Size &b) { return compare(a, b) < 0; });
  return makeAtom(kind, std::move(operands));
}

/// p - min(p + c, q) = max(-c, p - q), and its mirror images: the form in which slices give their lengths.
std::optional<Size> absorbIntoExtremum(const Size &sum, size_t index) {
  const SizeAtom &atom = sum.terms()[index].factors[0];
  int64_t sign = sum.terms()[index].coefficient;
  if (sign != 1 && sign != -1)
    return std::nullopt;
  Size rest = SizeAccess::withOffset(without(sum, index), 0);
  Size first = SizeAccess::addScaled(rest, sign, atom.operands[0]);
  Size second = SizeAccess::addScaled(rest, sign, atom.operands[1]);
  if (!first.constant() && !second.constant())
    return std::nullopt;
  Kind kind = sign > 0 ? atom.kind : opposite(atom.kind);
  return extremum(kind, {cancelExtrema(first), cancelExtrema(second)}) + sum.offset();
}

/// `atom` as a sum that holds `other`, if their operands lie the same distance apart.
std::optional<Size> writeWith(const SizeAtom &atom, const SizeAtom &other) {
  for (size_t side = 0; side < 2; ++side) {
    Size shift = SizeAccess::addScaled(atom.operands[0], -1, other.operands[side]);
    if (shift != SizeAccess::addScaled(atom.operands[1], -1, other.operands[1 - side]))
      continue;
    if (atom.kind == other.kind)
      return SizeAccess::addScaled(shift, 1, SizeAccess::fromAtom(other));
    // min(a, b) + max(a, b) = a + b
    Size both = SizeAccess::addScaled(atom.operands[0], 1, other.operands[1 - side]);
    return SizeAccess::addScaled(both, -1, SizeAccess::fromAtom(other));
  }
  return std::nullopt;
}

} // namespace

Size cancelExtrema(const Size &sum) {
  const std::vector<SizeTerm> &terms = sum.terms();
  if (terms.size() < 2)
    return sum;
  auto pairAt = [&](size_t i) {
    const SizeAtom *atom = loneExtremum(terms[i]);
    return atom && atom->operands.size() == 2 ? atom : nullptr;
  };
  for (size_t i = 0; i < terms.size(); ++i) {
    if (!pairAt(i))
      continue;
    if (std::optional<Size> absorbed = absorbIntoExtremum(sum, i))
      return *absorbed;
    for (size_t j = i + 1; j < terms.size(); ++j)
      if (std::optional<Size> form = pairAt(j) ? writeWith(*pairAt(i), *pairAt(j)) : std::nullopt) {
        Size shorter = SizeAccess::addScaled(without(sum, i), terms[i].coefficient, *form);
        if (shorter.isValid() && shorter.terms().size() < terms.size())
          return cancelExtrema(shorter);
      }
  }
  return sum;
}

Size floorDiv(const Size &a, const Size &b) {
  if (!a.isValid() || !b.isValid())
    return SizeAccess::invalid();
  if (auto divisor = b.constant()) {
    if (*divisor == 0 || *divisor == 1 || *divisor == -1)
      return a * b;
    if (auto dividend = a.constant())
      return floorDivide(*dividend, *divisor);
    return *divisor > 0 ? floorDivByPositive(a, *divisor) : floorDiv(-a, -b);
  }
  if (a == 0 || isReduced(a, b))
    return 0;
  if (SizeAccess::bounds(b).atLeast(1))
    if (std::optional<Size> quotient = exactQuotient(a, b))
      return *quotient;
  return makeAtom(Kind::FloorDiv, {a, b});
}

Size mod(const Size &a, const Size &b) {
  if (!a.isValid() || !b.isValid())
    return SizeAccess::invalid();
  auto divisor = b.constant();
  if (!divisor) {
    if (exactQuotient(a, b))
      return 0;
    return isReduced(a, b) ? a : makeAtom(Kind::Mod, {a, b});
  }
  if (*divisor == 0 || a.constant())
    return floorModulo(a.offset(), *divisor);
  if (*divisor < 0)
    return -mod(-a, -b);
  Size rest = divideCoefficients(a, *divisor).rest;
  return isReduced(rest, b) ? rest : makeAtom(Kind::Mod, {rest, b});
}

Size min(const Size &a, const Size &b) {
  return a.constant() && b.constant() ? std::min(a.offset(), b.offset()) : extremum(Kind::Min, {a, b});
}

Size max(const Size &a, const Size &b) {
  return a.constant() && b.constant() ? std::max(a.offset(), b.offset()) : extremum(Kind::Max, {a, b});
}

Size applyOperation(Kind kind, const std::vector<Size> &operands) {
  if (kind == Kind::FloorDiv)
    return floorDiv(operands[0], operands[1]);
  return kind == Kind::Mod ? mod(operands[0], operands[1]) : extremum(kind, operands);
}

} // namespace cofactor
