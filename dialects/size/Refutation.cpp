// Reduces a question about polynomials to linear inequalities, which LinearSystem.h decides. Each product of
// atoms becomes one variable. The definition of an atom becomes inequalities, or a choice among cases of
// them: z = min(a, b) gives z <= a and z <= b, and either z >= a or z >= b. Pairs of inequalities are
// multiplied to relate a product to its factors.
#include "dialects/size/Refutation.h"

#include "dialects/size/LinearSystem.h"
#include "dialects/size/SizeAccess.h"

#include <algorithm>
#include <map>

namespace cofactor {
namespace {

using Kind = SizeAtom::Kind;

/// Counted in inequalities visited, which take some tens of nanoseconds each.
constexpr int64_t workLimit = 30000;
constexpr size_t maxAtoms = 64;

class Refutation {
public:
  explicit Refutation(std::span<const Size> nonNegatives) {
    for (const Size &size : nonNegatives) {
      require(system, size);
      for (; definedAtoms < std::min(atoms.size(), maxAtoms); ++definedAtoms)
        define(SizeAtom(atoms[definedAtoms]));
    }
  }

  /// Refutes the system in every combination of the choices from `next` on.
  bool refute(size_t next = 0) {
    if (isInfeasible(withProducts(), monomials.size(), budget))
      return true;
    if (next == choices.size() || budget <= 0)
      return false;
    size_t shared = system.size();
    return std::ranges::all_of(choices[next], [&](const Case &alternative) {
      system.insert(system.end(), alternative.begin(), alternative.end());
      bool refuted = refute(next + 1);
      system.resize(shared);
      return refuted;
    });
  }

private:
  using Case = std::vector<Inequality>;
  /// Sorted indices into `atoms`.
  using Monomial = std::vector<uint32_t>;

  uint32_t indexOf(const SizeAtom &atom) {
    auto known =
        std::ranges::find_if(atoms, [&](const SizeAtom &other) { return compare(atom, other) == 0; });
    if (known != atoms.end())
      return known - atoms.begin();
    atoms.push_back(atom);
    return atoms.size() - 1;
  }

  uint32_t variableOf(const std::vector<SizeAtom> &factors) {
    Monomial monomial;
    for (const SizeAtom &atom : factors)
      monomial.push_back(indexOf(atom));
    std::ranges::sort(monomial);
    auto [entry, isNew] = variables.try_emplace(monomial, monomials.size());
    uint32_t variable = entry->second;
    if (!isNew)
      return variable;
    monomials.push_back(monomial);
    Interval bounds = boundsOf(std::vector<SizeTerm>{{1, factors}});
    if (bounds.low && *bounds.low != INT64_MIN)
      system.push_back({{{variable, 1}}, -*bounds.low});
    if (bounds.high)
      system.push_back({{{variable, -1}}, *bounds.high});
    if (factors.size() > 1) {
      isLinear = false;
      for (size_t i = 0; i < factors.size(); ++i) {
        std::vector<SizeAtom> others = factors;
        others.erase(others.begin() + static_cast<ptrdiff_t>(i));
        if (factors.size() <= 4)
          variableOf(others);
        variableOf({factors[i]});
      }
      if (monomial.size() == 2 && monomial[0] == monomial[1])
        system.push_back({{{variable, 1}}, 0});
    }
    return variable;
  }

  /// Adds `size >= 0` to `target`. Leaving out what is invalid only weakens it.
  void require(Case &target, const Size &size) {
    if (!size.isValid())
      return;
    Inequality inequality{{}, size.offset()};
    for (const SizeTerm &term : size.terms())
      inequality.entries.push_back({variableOf(term.factors), term.coefficient});
    std::ranges::sort(inequality.entries);
    target.push_back(std::move(inequality));
  }

  /// The difference is taken term by term: `-` could absorb the very atom that is being defined.
  void requireLessEqual(Case &target, const Size &a, const Size &b) {
    require(target, SizeAccess::addScaled(b, -1, a));
  }

  void requireEqual(Case &target, const Size &a, const Size &b) {
    requireLessEqual(target, a, b);
    requireLessEqual(target, b, a);
  }

  void define(const SizeAtom &atom) {
    if (isExtremum(atom))
      defineExtremum(atom);
    else if (atom.kind != Kind::Symbol)
      defineDivision(atom);
  }

  void defineExtremum(const SizeAtom &atom) {
    Size value = SizeAccess::fromAtom(atom);
    std::vector<Case> cases;
    for (const Size &operand : atom.operands) {
      const Size &low = atom.kind == Kind::Min ? value : operand,
                 &high = atom.kind == Kind::Min ? operand : value;
      requireLessEqual(system, low, high);
      requireLessEqual(cases.emplace_back(), high, low);
    }
    choices.push_back(std::move(cases));
  }

  void defineDivision(const SizeAtom &atom) {
    const Size &a = atom.operands[0], &b = atom.operands[1];
    Size value = SizeAccess::fromAtom(atom);
    bool isRemainder = atom.kind == Kind::Mod;
    Size multiple = b * (isRemainder ? floorDiv(a, b) : value);
    Size remainder = isRemainder ? value : SizeAccess::addScaled(a, -1, multiple);
    auto nonZeroDivisor = [&](int64_t sign) {
      Case result;
      requireLessEqual(result, 1, b * sign);
      requireLessEqual(result, 0, remainder * sign);
      requireLessEqual(result, SizeAccess::addScaled(1, sign, remainder), b * sign);
      if (isRemainder)
        requireEqual(result, a, SizeAccess::addScaled(multiple, 1, remainder));
      return result;
    };
    Interval divisor = SizeAccess::bounds(b);
    std::vector<Case> cases = {nonZeroDivisor(1)};
    if (divisor.atLeast(1)) {
      system.insert(system.end(), cases[0].begin(), cases[0].end());
      return;
    }
    requireEqual(cases.emplace_back(), b, 0);
    requireEqual(cases.back(), value, 0);
    if (!divisor.atLeast(0))
      cases.push_back(nonZeroDivisor(-1));
    choices.push_back(std::move(cases));
  }

  /// `a * b >= 0`, if that holds only products which the system already has.
  std::optional<Inequality> multiply(const Inequality &a, const Inequality &b) const {
    std::optional<Inequality> product = combine(a.constant, b, b.constant, {a.entries, 0});
    Monomial monomial;
    for (auto left : a.entries)
      for (auto right : b.entries) {
        monomial.clear();
        std::ranges::merge(monomials[left.variable], monomials[right.variable], std::back_inserter(monomial));
        auto known = variables.find(monomial);
        if (known == variables.end() || !product)
          return std::nullopt;
        product = combine(1, *product, left.coefficient, {{{known->second, right.coefficient}}, 0});
      }
    return product;
  }

  std::vector<Inequality> withProducts() {
    std::vector<Inequality> extended = system;
    if (isLinear)
      return extended;
    // Which pairs of variables have a product, as a quick filter.
    size_t count = monomials.size();
    std::vector<bool> multiplies(count * count);
    for (const Monomial &whole : monomials)
      for (size_t part = 0; part < count && whole.size() > 1; ++part) {
        if (monomials[part].size() >= whole.size() || !std::ranges::includes(whole, monomials[part]))
          continue;
        Monomial rest;
        std::ranges::set_difference(whole, monomials[part], std::back_inserter(rest));
        if (auto other = variables.find(rest); other != variables.end())
          multiplies[part * count + other->second] = true;
      }
    for (size_t i = 0; i < system.size() && budget > 0; ++i)
      for (size_t j = i; j < system.size(); ++j) {
        const auto &left = system[i].entries, &right = system[j].entries;
        if (left.empty() || right.empty() ||
            !multiplies[left.back().variable * count + right.back().variable])
          continue;
        --budget;
        if (std::optional<Inequality> product = multiply(system[i], system[j]))
          extended.push_back(std::move(*product));
      }
    return extended;
  }

  std::vector<SizeAtom> atoms;
  size_t definedAtoms = 0;
  std::vector<Monomial> monomials;
  std::map<Monomial, uint32_t> variables;
  bool isLinear = true;
  Case system;
  /// At least one case of each holds.
  std::vector<std::vector<Case>> choices;
  int64_t budget = workLimit;
};

} // namespace

bool isContradictory(std::span<const Size> nonNegatives) { return Refutation(nonNegatives).refute(); }

} // namespace cofactor
