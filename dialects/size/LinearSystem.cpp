#include "dialects/size/LinearSystem.h"

#include "dialects/size/SizeAccess.h"

#include <algorithm>
#include <numeric>

namespace cofactor {
namespace {

constexpr size_t maxInequalities = 600;

/// Divides by the gcd of the coefficients, and rounds the constant down. That rounding is how the method uses
/// the fact that the variables are integers: 2x - 1 >= 0 becomes x - 1 >= 0.
void tighten(Inequality &inequality) {
  int64_t factor = 0;
  for (auto [variable, coefficient] : inequality.entries)
    factor = std::gcd(factor, coefficient);
  if (factor <= 1)
    return;
  for (auto &entry : inequality.entries)
    entry.coefficient /= factor;
  inequality.constant = floorDivide(inequality.constant, factor);
}

/// Keeps the strongest of each set of parallel inequalities. Returns false if one is plainly false.
bool normalize(std::vector<Inequality> &system) {
  for (Inequality &inequality : system) {
    tighten(inequality);
    if (inequality.entries.empty() && inequality.constant < 0)
      return false;
  }
  std::erase_if(system, [](const Inequality &inequality) { return inequality.entries.empty(); });
  std::ranges::sort(system, [](const Inequality &a, const Inequality &b) {
    return std::tie(a.entries, a.constant) < std::tie(b.entries, b.constant);
  });
  auto repeats = std::ranges::unique(system, {}, &Inequality::entries);
  system.erase(repeats.begin(), repeats.end());
  return true;
}

struct Uses {
  int64_t lower = 0, upper = 0;
  bool unitLower = true, unitUpper = true;

  bool isOneSided() const { return lower == 0 || upper == 0; }
  /// Elimination loses no integer information if one side has only unit coefficients, so those go first.
  int64_t cost() const { return lower * upper - lower - upper + (unitLower || unitUpper ? 0 : 1000); }
};

std::vector<Uses> countUses(const std::vector<Inequality> &system, uint32_t variableCount) {
  std::vector<Uses> uses(variableCount);
  for (const Inequality &inequality : system)
    for (auto [variable, coefficient] : inequality.entries) {
      Uses &use = uses[variable];
      ++(coefficient > 0 ? use.lower : use.upper);
      use.unitLower &= coefficient <= 1;
      use.unitUpper &= coefficient >= -1;
    }
  return uses;
}

int64_t coefficientOf(const Inequality &inequality, uint32_t variable) {
  auto entry = std::ranges::find(inequality.entries, variable, &Inequality::Entry::variable);
  return entry == inequality.entries.end() ? 0 : entry->coefficient;
}

/// Leaving a consequence out, on overflow or past the limit, only weakens the system.
void eliminate(std::vector<Inequality> &system, uint32_t variable) {
  std::vector<Inequality> kept, lowers, uppers;
  for (Inequality &inequality : system) {
    int64_t coefficient = coefficientOf(inequality, variable);
    (coefficient == 0 ? kept : coefficient > 0 ? lowers : uppers).push_back(std::move(inequality));
  }
  for (const Inequality &lower : lowers)
    for (size_t i = 0; i < uppers.size() && kept.size() < maxInequalities; ++i)
      if (auto sum =
              combine(-coefficientOf(uppers[i], variable), lower, coefficientOf(lower, variable), uppers[i]))
        kept.push_back(std::move(*sum));
  system = std::move(kept);
}

} // namespace

std::optional<Inequality> combine(int64_t scaleA, const Inequality &a, int64_t scaleB, const Inequality &b) {
  bool overflows = false;
  auto weighted = [&](int64_t x, int64_t y) {
    __int128_t sum = __int128_t{scaleA} * x + __int128_t{scaleB} * y;
    overflows |= sum > INT64_MAX || sum < -INT64_MAX;
    return static_cast<int64_t>(sum);
  };
  Inequality result{{}, weighted(a.constant, b.constant)};
  result.entries.reserve(a.entries.size() + b.entries.size());
  auto left = a.entries.begin(), right = b.entries.begin();
  while (left != a.entries.end() || right != b.entries.end()) {
    uint32_t inLeft = left == a.entries.end() ? UINT32_MAX : left->variable;
    uint32_t inRight = right == b.entries.end() ? UINT32_MAX : right->variable;
    int64_t x = inLeft <= inRight ? (left++)->coefficient : 0,
            y = inRight <= inLeft ? (right++)->coefficient : 0;
    if (int64_t coefficient = weighted(x, y))
      result.entries.push_back({std::min(inLeft, inRight), coefficient});
  }
  return overflows ? std::nullopt : std::optional(std::move(result));
}

bool isInfeasible(std::vector<Inequality> system, uint32_t variableCount, int64_t &budget) {
  while (normalize(system)) {
    budget -= static_cast<int64_t>(system.size());
    // A variable that is bounded on one side only can satisfy all its inequalities.
    std::vector<Uses> uses;
    do
      uses = countUses(system, variableCount);
    while (std::erase_if(system, [&](const Inequality &inequality) {
      return std::ranges::any_of(inequality.entries,
                                 [&](auto entry) { return uses[entry.variable].isOneSided(); });
    }));
    if (system.empty() || budget <= 0)
      return false;
    uint32_t best = system[0].entries[0].variable;
    for (uint32_t variable = 0; variable < variableCount; ++variable)
      if (!uses[variable].isOneSided() && uses[variable].cost() < uses[best].cost())
        best = variable;
    eliminate(system, best);
  }
  return true;
}

} // namespace cofactor
