// The ring of sizes: sums and products in canonical form, substitution and evaluation.
#include "dialects/size/SizeAccess.h"

#include <algorithm>

namespace cofactor {
namespace {

/// Keeps every operation cheap, whatever a program does with its integers.
constexpr size_t maxWeight = 400;

size_t mix(size_t seed, size_t value) { return (seed ^ value) * 0x9e3779b97f4a7c15 + (seed >> 29); }

/// Orders terms by degree, the highest first, and then by their factors. Multiplying two terms by the same
/// factor keeps their order, which exactQuotient() relies on.
std::strong_ordering compareFactors(const SizeTerm &a, const SizeTerm &b) {
  if (a.factors.size() != b.factors.size())
    return b.factors.size() <=> a.factors.size();
  for (size_t i = 0; i < a.factors.size(); ++i)
    if (auto order = compare(a.factors[i], b.factors[i]); order != 0)
      return order;
  return std::strong_ordering::equal;
}

bool atomBefore(const SizeAtom &a, const SizeAtom &b) { return compare(a, b) < 0; }

/// The terms of `size`, then its offset as a term with no factors.
std::vector<SizeTerm> allTerms(const Size &size) {
  std::vector<SizeTerm> terms = size.terms();
  if (size.offset() != 0)
    terms.push_back({size.offset(), {}});
  return terms;
}

int64_t evaluateAtom(const SizeAtom &atom, const std::function<int64_t(SymbolId)> &valueOf) {
  if (atom.kind == SizeAtom::Kind::Symbol)
    return valueOf(atom.symbol);
  int64_t result = atom.operands[0].evaluate(valueOf);
  for (size_t i = 1; i < atom.operands.size(); ++i) {
    int64_t next = atom.operands[i].evaluate(valueOf);
    if (atom.kind == SizeAtom::Kind::FloorDiv)
      result = floorDivide(result, next);
    else if (atom.kind == SizeAtom::Kind::Mod)
      result = floorModulo(result, next);
    else
      result = atom.kind == SizeAtom::Kind::Min ? std::min(result, next) : std::max(result, next);
  }
  return result;
}

} // namespace

int64_t floorDivide(int64_t a, int64_t b) {
  if (b == 0 || b == -1)
    return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

int64_t floorModulo(int64_t a, int64_t b) {
  if (b == 0 || b == -1)
    return 0;
  return a % b != 0 && (a < 0) != (b < 0) ? a % b + b : a % b;
}

std::strong_ordering compare(const SizeAtom &a, const SizeAtom &b) {
  if (auto order =
          std::tuple(a.kind, a.symbol, a.operands.size()) <=> std::tuple(b.kind, b.symbol, b.operands.size());
      order != 0)
    return order;
  for (size_t i = 0; i < a.operands.size(); ++i)
    if (auto order = compare(a.operands[i], b.operands[i]); order != 0)
      return order;
  return std::strong_ordering::equal;
}

std::strong_ordering compare(const Size &a, const Size &b) {
  const auto &left = a.terms(), &right = b.terms();
  if (&left != &right) {
    if (left.size() != right.size())
      return right.size() <=> left.size();
    for (size_t i = 0; i < left.size(); ++i) {
      if (auto order = compareFactors(left[i], right[i]); order != 0)
        return order;
      if (left[i].coefficient != right[i].coefficient)
        return left[i].coefficient <=> right[i].coefficient;
    }
  }
  return a.offset() <=> b.offset();
}

Size SizeAccess::invalid() {
  static const auto empty = std::make_shared<const Size::Polynomial>();
  Size size;
  size.polynomial = empty;
  return size;
}

Size SizeAccess::collect(std::vector<SizeTerm> terms, int64_t offset) {
  std::ranges::sort(terms, [](const SizeTerm &a, const SizeTerm &b) { return compareFactors(a, b) < 0; });
  Size::Polynomial polynomial;
  for (SizeTerm &term : terms) {
    bool repeats = !polynomial.terms.empty() && compareFactors(polynomial.terms.back(), term) == 0;
    if (!repeats && !term.factors.empty()) {
      polynomial.terms.push_back(std::move(term));
      continue;
    }
    int64_t &total = repeats ? polynomial.terms.back().coefficient : offset;
    if (__builtin_add_overflow(total, term.coefficient, &total))
      return invalid();
  }
  std::erase_if(polynomial.terms, [](const SizeTerm &term) { return term.coefficient == 0; });
  Size size(offset);
  if (polynomial.terms.empty())
    return size;

  for (const SizeTerm &term : polynomial.terms) {
    // So that a coefficient can always be negated.
    if (term.coefficient == INT64_MIN)
      return invalid();
    polynomial.hash = mix(polynomial.hash, term.coefficient);
    for (const SizeAtom &atom : term.factors) {
      polynomial.hash = mix(polynomial.hash, size_t{atom.symbol} << 3 | static_cast<size_t>(atom.kind));
      ++polynomial.weight;
      for (const Size &operand : atom.operands) {
        polynomial.hash = mix(polynomial.hash, operand.hash());
        polynomial.weight += weight(operand);
      }
    }
  }
  if (polynomial.weight > maxWeight)
    return invalid();
  polynomial.bounds = boundsOf(polynomial.terms);
  size.polynomial = std::make_shared<const Size::Polynomial>(std::move(polynomial));
  return size;
}

Size SizeAccess::addScaled(const Size &a, int64_t scale, const Size &b) {
  int64_t offset = 0;
  if (!a.isValid() || !b.isValid() || __builtin_mul_overflow(scale, b.offset(), &offset) ||
      __builtin_add_overflow(offset, a.offset(), &offset))
    return invalid();
  if (!b.polynomial)
    return withOffset(a, offset);
  if (!a.polynomial && scale == 1)
    return withOffset(b, offset);
  if (a.polynomial == b.polynomial && scale == -1)
    return offset;
  std::vector<SizeTerm> terms = a.terms();
  for (SizeTerm term : b.terms()) {
    if (__builtin_mul_overflow(term.coefficient, scale, &term.coefficient))
      return invalid();
    terms.push_back(std::move(term));
  }
  return collect(std::move(terms), offset);
}

Size::Size(int64_t value) : constantPart(value) {}

Size Size::symbol(SymbolId id, bool nonNegative) {
  return SizeAccess::fromAtom({SizeAtom::Kind::Symbol, id, nonNegative, {}});
}

bool Size::isValid() const { return !polynomial || !polynomial->terms.empty(); }

std::optional<int64_t> Size::constant() const {
  return polynomial ? std::nullopt : std::optional(constantPart);
}

std::optional<SymbolId> Size::asSymbol() const {
  if (constantPart != 0 || terms().size() != 1)
    return std::nullopt;
  const SizeTerm &term = terms()[0];
  if (term.coefficient != 1 || term.factors.size() != 1 || term.factors[0].kind != SizeAtom::Kind::Symbol)
    return std::nullopt;
  return term.factors[0].symbol;
}

int64_t Size::offset() const { return constantPart; }

const std::vector<SizeTerm> &Size::terms() const {
  static const std::vector<SizeTerm> none;
  return polynomial ? polynomial->terms : none;
}

bool Size::anySymbol(const std::function<bool(SymbolId)> &predicate) const {
  for (const SizeTerm &term : terms())
    for (const SizeAtom &atom : term.factors) {
      if (atom.kind == SizeAtom::Kind::Symbol && predicate(atom.symbol))
        return true;
      for (const Size &operand : atom.operands)
        if (operand.anySymbol(predicate))
          return true;
    }
  return false;
}

Size mapAtoms(const Size &size, const std::function<Size(const SizeAtom &)> &replacement) {
  if (size.terms().empty())
    return size;
  Size sum = size.offset();
  for (const SizeTerm &term : size.terms()) {
    Size product = replacement(term.factors[0]);
    for (size_t i = 1; i < term.factors.size(); ++i)
      product = product * replacement(term.factors[i]);
    sum = SizeAccess::addScaled(sum, term.coefficient, product);
  }
  return cancelExtrema(sum);
}

Size Size::substitute(const std::function<std::optional<Size>(SymbolId)> &replacement) const {
  if (!anySymbol([&](SymbolId id) { return replacement(id).has_value(); }))
    return *this;
  return mapAtoms(*this, [&](const SizeAtom &atom) {
    if (atom.kind == SizeAtom::Kind::Symbol) {
      std::optional<Size> value = replacement(atom.symbol);
      return value ? *value : SizeAccess::fromAtom(atom);
    }
    std::vector<Size> operands;
    operands.reserve(atom.operands.size());
    for (const Size &operand : atom.operands)
      operands.push_back(operand.substitute(replacement));
    return applyOperation(atom.kind, operands);
  });
}

int64_t Size::evaluate(const std::function<int64_t(SymbolId)> &valueOf) const {
  auto sum = static_cast<uint64_t>(constantPart);
  for (const SizeTerm &term : terms()) {
    auto product = static_cast<uint64_t>(term.coefficient);
    for (const SizeAtom &atom : term.factors)
      product *= static_cast<uint64_t>(evaluateAtom(atom, valueOf));
    sum += product;
  }
  return static_cast<int64_t>(sum);
}

size_t Size::hash() const { return mix(polynomial ? polynomial->hash : 0, constantPart); }

bool operator==(const Size &a, const Size &b) {
  return a.isValid() && b.isValid() && a.hash() == b.hash() && compare(a, b) == 0;
}

Size operator+(const Size &a, const Size &b) { return cancelExtrema(SizeAccess::addScaled(a, 1, b)); }
Size operator-(const Size &a, const Size &b) { return cancelExtrema(SizeAccess::addScaled(a, -1, b)); }
Size operator-(const Size &a) { return SizeAccess::addScaled(0, -1, a); }

Size operator*(const Size &a, const Size &b) {
  if (auto scale = a.constant())
    return SizeAccess::addScaled(0, *scale, b);
  if (auto scale = b.constant())
    return SizeAccess::addScaled(0, *scale, a);
  if (!a.isValid() || !b.isValid() || a.terms().size() * b.terms().size() > maxWeight)
    return SizeAccess::invalid();
  std::vector<SizeTerm> products, rightTerms = allTerms(b);
  for (const SizeTerm &left : allTerms(a))
    for (const SizeTerm &right : rightTerms) {
      SizeTerm &product = products.emplace_back();
      if (__builtin_mul_overflow(left.coefficient, right.coefficient, &product.coefficient))
        return SizeAccess::invalid();
      std::ranges::merge(left.factors, right.factors, std::back_inserter(product.factors), atomBefore);
    }
  return SizeAccess::collect(std::move(products), 0);
}

std::optional<Size> exactQuotient(const Size &a, const Size &b) {
  if (!a.isValid() || !b.isValid() || b == 0)
    return std::nullopt;
  auto leadingTerm = [](const Size &size) {
    return size.terms().empty() ? SizeTerm{size.offset(), {}} : size.terms()[0];
  };
  SizeTerm divisor = leadingTerm(b);
  Size quotient, rest = a;
  while (rest != 0) {
    SizeTerm leading = leadingTerm(rest);
    if (!rest.isValid() || !quotient.isValid() || leading.coefficient == INT64_MIN ||
        leading.coefficient % divisor.coefficient != 0 ||
        !std::ranges::includes(leading.factors, divisor.factors, atomBefore))
      return std::nullopt;
    SizeTerm term{leading.coefficient / divisor.coefficient, {}};
    std::ranges::set_difference(leading.factors, divisor.factors, std::back_inserter(term.factors),
                                atomBefore);
    Size step = SizeAccess::collect({std::move(term)}, 0);
    quotient = SizeAccess::addScaled(quotient, 1, step);
    rest = SizeAccess::addScaled(rest, -1, step * b);
  }
  return quotient.isValid() ? std::optional(quotient) : std::nullopt;
}

} // namespace cofactor
