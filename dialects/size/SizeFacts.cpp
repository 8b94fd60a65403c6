#include "dialects/size/SizeFacts.h"

#include "dialects/size/Refutation.h"
#include "dialects/size/SizeAccess.h"

#include <algorithm>
#include <cassert>
#include <map>
#include <unordered_map>
#include <utility>

namespace cofactor {
namespace {

using Kind = SizeAtom::Kind;

/// The facts nearest to a question are the ones that a proof may use.
constexpr size_t maxRelevantFacts = 32;

void addSymbols(const Size &size, std::vector<SymbolId> &symbols) {
  size.anySymbol([&](SymbolId id) {
    if (std::ranges::find(symbols, id) == symbols.end())
      symbols.push_back(id);
    return false;
  });
}

/// What `id` must be for `difference` to be 0, if it occurs once, linearly, and that takes no fraction.
std::optional<Size> solveFor(SymbolId id, const Size &difference) {
  for (const SizeTerm &term : difference.terms()) {
    if (term.factors.size() != 1 || term.factors[0].kind != Kind::Symbol || term.factors[0].symbol != id)
      continue;
    Size rest = SizeAccess::addScaled(difference, -term.coefficient, SizeAccess::fromAtom(term.factors[0]));
    if (!rest.anySymbol([&](SymbolId other) { return other == id; }))
      return exactQuotient(rest, -term.coefficient);
  }
  return std::nullopt;
}

bool hasNonNegativeTerm(SymbolId id, const Size &size) {
  return std::ranges::any_of(size.terms(), [&](const SizeTerm &term) {
    return term.factors[0].kind == Kind::Symbol && term.factors[0].symbol == id &&
           term.factors[0].nonNegative;
  });
}

/// All that is known in one scope. No replaced symbol occurs in `nonNegatives` or in a solution.
class Knowledge {
public:
  Knowledge() = default;
  Knowledge(const Knowledge &outer) : nonNegatives(outer.nonNegatives), solutions(outer.solutions) {}

  Size substitute(const Size &size) const {
    if (solutions.empty())
      return size;
    return size.substitute([&](SymbolId id) {
      auto solution = solutions.find(id);
      return solution == solutions.end() ? std::nullopt : std::optional(solution->second);
    });
  }

  void assumeNonNegative(const Size &size) {
    if (!size.isValid() || size.constant() || SizeAccess::bounds(size).atLeast(0) ||
        std::ranges::find(nonNegatives, size) != nonNegatives.end())
      return;
    nonNegatives.push_back(size);
    forgetAnswers();
  }

  void replace(SymbolId id, const Size &solution) {
    solutions[id] = solution;
    for (auto &[other, value] : solutions)
      value = substitute(value);
    for (const Size &fact : std::exchange(nonNegatives, {}))
      assumeNonNegative(substitute(fact));
    forgetAnswers();
  }

  bool provesNonNegative(const Size &size) {
    Interval bounds = SizeAccess::bounds(size);
    if (bounds.atLeast(0) || bounds.atMost(-1) || !size.isValid())
      return bounds.atLeast(0);
    auto [answer, isNew] = provedNonNegative.try_emplace(size, false);
    if (isNew)
      answer->second = refutes({-size - 1});
    return answer->second;
  }

  bool provesLessEqual(const Size &a, const Size &b) { return provesNonNegative(b - a); }

  Truth isZero(const Size &size) {
    Interval bounds = SizeAccess::bounds(size);
    if (bounds.atLeast(1) || bounds.atMost(-1))
      return Truth::False;
    if (provesNonNegative(size) && provesNonNegative(-size))
      return Truth::True;
    if (!size.isValid())
      return Truth::Unknown;
    auto [answer, isNew] = provedNonZero.try_emplace(size, false);
    if (isNew)
      answer->second = refutes({size, -size});
    return answer->second ? Truth::False : Truth::Unknown;
  }

  /// Removes the decided operations from a size that is already substituted.
  Size simplify(const Size &size) {
    if (std::ranges::all_of(size.terms(),
                            [](const SizeTerm &term) { return term.factors.back().kind == Kind::Symbol; }))
      return size;
    if (auto known = simplified.find(size); known != simplified.end())
      return known->second;
    Size result = undoExactDivisions(mapAtoms(size, [&](const SizeAtom &atom) { return simplify(atom); }));
    return simplified[size] = result.isValid() ? result : size;
  }

private:
  void forgetAnswers() {
    provedNonNegative.clear();
    provedNonZero.clear();
    simplified.clear();
  }

  /// Tries the sizes in `goal` together with the facts that share symbols with them, directly or not.
  bool refutes(std::vector<Size> goal) const {
    if (!std::ranges::all_of(goal, &Size::isValid))
      return false;
    std::vector<SymbolId> symbols;
    std::vector<bool> taken(nonNegatives.size());
    for (size_t reached = 0; reached < goal.size();) {
      for (; reached < goal.size(); ++reached)
        addSymbols(goal[reached], symbols);
      auto isReached = [&](SymbolId id) { return std::ranges::find(symbols, id) != symbols.end(); };
      for (size_t i = nonNegatives.size(); i-- > 0 && goal.size() < maxRelevantFacts;)
        if (!taken[i] && nonNegatives[i].anySymbol(isReached)) {
          taken[i] = true;
          goal.push_back(nonNegatives[i]);
        }
    }
    return isContradictory(goal);
  }

  Size simplify(const SizeAtom &atom) {
    if (atom.kind == Kind::Symbol)
      return SizeAccess::fromAtom(atom);
    std::vector<Size> operands;
    operands.reserve(atom.operands.size());
    for (const Size &operand : atom.operands)
      operands.push_back(simplify(operand));
    if (!isExtremum(atom))
      return simplifyDivision(atom.kind, operands[0], operands[1]);
    for (size_t i = 0; i < operands.size() && operands.size() > 1;) {
      std::vector<Size> others = operands;
      others.erase(others.begin() + static_cast<ptrdiff_t>(i));
      Size best = applyOperation(atom.kind, others);
      if (atom.kind == Kind::Min ? provesLessEqual(best, operands[i]) : provesLessEqual(operands[i], best))
        operands = std::move(others);
      else
        ++i;
    }
    return applyOperation(atom.kind, operands);
  }

  Size simplifyDivision(Kind kind, const Size &a, const Size &b) {
    if (provesLessEqual(1, b)) {
      // a = b * quotient + rest, where the quotient takes the terms that b divides.
      Size quotient = exactQuotient(a, b).value_or(0);
      if (quotient == 0)
        for (const SizeTerm &term : a.terms())
          quotient = quotient + exactQuotient(SizeAccess::collect({term}, 0), b).value_or(0);
      for (int64_t carry : {0, 1}) {
        Size rest = a - b * (quotient + carry);
        if (!provesLessEqual(0, rest))
          break;
        if (provesLessEqual(rest, b - 1))
          return kind == Kind::Mod ? rest : quotient + carry;
      }
    }
    if (kind == Kind::FloorDiv)
      return floorDiv(a, b);
    Size remainder = mod(a, b);
    return provesLessEqual(remainder, 0) && provesLessEqual(0, remainder) ? 0 : remainder;
  }

  /// b * (a // b) = a    if b is a constant that divides a
  Size undoExactDivisions(const Size &size) {
    Size result = size;
    for (const SizeTerm &term : size.terms())
      for (const SizeAtom &atom : term.factors) {
        std::optional<int64_t> divisor =
            atom.kind == Kind::FloorDiv ? atom.operands[1].constant() : std::nullopt;
        if (!divisor || term.coefficient % *divisor != 0 ||
            !provesLessEqual(mod(atom.operands[0], *divisor), 0))
          continue;
        Size whole = SizeAccess::collect({term}, 0);
        if (std::optional<Size> others = exactQuotient(whole, SizeAccess::fromAtom(atom) * *divisor))
          result = result - whole + *others * atom.operands[0];
        break;
      }
    return result;
  }

  std::vector<Size> nonNegatives;
  std::map<SymbolId, Size> solutions;
  std::unordered_map<Size, bool, SizeHash> provedNonNegative, provedNonZero;
  std::unordered_map<Size, Size, SizeHash> simplified;
};

} // namespace

struct SizeFacts::State {
  /// A scope shares its parent's knowledge, remembered answers included, until it assumes something.
  std::vector<std::shared_ptr<Knowledge>> scopes = {std::make_shared<Knowledge>()};
  SymbolId interchangeableEnd = 0;

  Knowledge &current() const { return *scopes.back(); }
  Knowledge &ownScope() {
    if (scopes.back().use_count() > 1)
      scopes.back() = std::make_shared<Knowledge>(current());
    return current();
  }
};

SizeFacts::SizeFacts() : state(std::make_unique<State>()) {}
SizeFacts::~SizeFacts() = default;

void SizeFacts::pushScope() { state->scopes.push_back(state->scopes.back()); }

void SizeFacts::popScope() {
  assert(state->scopes.size() > 1 && "no scope to pop");
  state->scopes.pop_back();
}

void SizeFacts::setInterchangeable(SymbolId end) { state->interchangeableEnd = end; }

void SizeFacts::assumeLessEqual(const Size &a, const Size &b) {
  Size slack = state->current().substitute(b - a);
  if (!SizeAccess::bounds(slack).atLeast(0))
    state->ownScope().assumeNonNegative(slack);
}

void SizeFacts::assumeEqual(const Size &a, const Size &b) {
  Size written = state->current().substitute(a - b), difference = state->current().simplify(written);
  if (!difference.isValid() || difference.constant())
    return;
  Knowledge &knowledge = state->ownScope();
  knowledge.assumeNonNegative(written);
  knowledge.assumeNonNegative(-written);

  std::vector<SymbolId> candidates;
  addSymbols(difference, candidates);
  std::ranges::sort(candidates, std::greater());
  if (candidates[0] >= state->interchangeableEnd)
    candidates.resize(1);
  // A solution that is plainly non-negative reads best: m = n + 1 rather than n = m - 1.
  for (bool plainOnly : {true, false})
    for (SymbolId id : candidates) {
      std::optional<Size> solution = solveFor(id, difference);
      if (!solution || (plainOnly && !SizeAccess::bounds(*solution).atLeast(0)))
        continue;
      knowledge.replace(id, *solution);
      if (hasNonNegativeTerm(id, difference))
        knowledge.assumeNonNegative(*solution);
      return;
    }
}

Size SizeFacts::simplify(const Size &size) const {
  if (size.constant())
    return size;
  Size result = state->current().simplify(state->current().substitute(size));
  return result.isValid() ? result : size;
}

Truth SizeFacts::isEqual(const Size &a, const Size &b) const {
  if (a == b)
    return Truth::True;
  Knowledge &knowledge = state->current();
  Size difference = knowledge.substitute(a - b);
  Truth truth = knowledge.isZero(difference);
  // Deciding the operations one by one reaches inside products and divisions, where one proof does not.
  return truth == Truth::Unknown ? knowledge.isZero(knowledge.simplify(difference)) : truth;
}

Truth SizeFacts::isLessEqual(const Size &a, const Size &b) const {
  Knowledge &knowledge = state->current();
  auto decide = [&](const Size &slack) {
    if (knowledge.provesNonNegative(slack))
      return Truth::True;
    return knowledge.provesNonNegative(-slack - 1) ? Truth::False : Truth::Unknown;
  };
  Size slack = knowledge.substitute(b - a);
  Truth truth = decide(slack);
  return truth == Truth::Unknown ? decide(knowledge.simplify(slack)) : truth;
}

} // namespace cofactor
