#include "dialects/cof/ops/EinsumSpec.h"

#include "llvm/ADT/StringExtras.h"

namespace cofactor::cof {

EinsumSpec EinsumSpec::parse(StringRef text) {
  auto [left, right] = text.split("->");
  SmallVector<StringRef> terms;
  left.split(terms, ',');
  return {llvm::map_to_vector(terms, [](StringRef term) { return term.str(); }), right.str()};
}

std::string EinsumSpec::str() const { return llvm::join(inputs, ",") + "->" + output; }

bool EinsumSpec::describes(ValueRange operands) const {
  auto fits = [](const std::string &term, Value operand) { return std::ssize(term) == rankOf(operand); };
  return llvm::equal(inputs, operands, fits) && llvm::all_of(output, [&](char letter) {
           return llvm::count(output, letter) == 1 &&
                  llvm::any_of(inputs, [&](StringRef term) { return term.contains(letter); });
         });
}

std::string EinsumSpec::summed() const {
  std::string letters;
  for (const std::string &input : inputs)
    for (char letter : input)
      if (!llvm::is_contained(output, letter) && !llvm::is_contained(letters, letter))
        letters += letter;
  return letters;
}

std::string EinsumSpec::lettersOf(llvm::function_ref<bool(size_t)> isIncluded) const {
  std::string inside, outside = output, kept;
  for (auto [i, term] : llvm::enumerate(inputs))
    (isIncluded(i) ? inside : outside) += term;
  for (char letter : inside)
    if (llvm::is_contained(outside, letter) && !llvm::is_contained(kept, letter))
      kept += letter;
  return kept;
}

namespace {

/// A set of operands.
using Group = uint64_t;

double costOfStep(std::string left, StringRef right, StringRef result,
                  llvm::function_ref<double(StringRef)> count) {
  // An element that is stored costs more than one that is only summed.
  constexpr double storeCost = 4;
  for (char letter : right)
    if (!llvm::is_contained(left, letter))
      left += letter;
  return count(left) + storeCost * count(result);
}

std::pair<size_t, size_t> greedyPair(const EinsumSpec &spec, llvm::function_ref<double(StringRef)> count) {
  std::pair<size_t, size_t> best = {0, 1};
  double least = std::numeric_limits<double>::infinity();
  for (size_t a = 0; a < spec.inputs.size(); ++a) {
    for (size_t b = a + 1; b < spec.inputs.size(); ++b) {
      if (spec.inputs[a].find_first_of(spec.inputs[b]) == std::string::npos)
        continue;
      std::string result = spec.lettersOf([&](size_t i) { return i == a || i == b; });
      if (double cost = costOfStep(spec.inputs[a], spec.inputs[b], result, count); cost < least)
        std::tie(least, best) = std::pair(cost, std::pair(a, b));
    }
  }
  return best;
}

} // namespace

std::pair<size_t, size_t> EinsumSpec::firstPair(llvm::function_ref<double(StringRef)> count) const {
  // The search over all orders takes 3^n steps.
  constexpr size_t mostSearched = 8;
  if (inputs.size() > mostSearched)
    return greedyPair(*this, count);
  struct Best {
    std::string letters;
    double cost = 0;
    Group left = 0;
  };
  std::vector<Best> best(Group{1} << inputs.size());
  for (Group group = 1; group < best.size(); ++group) {
    Best &own = best[group];
    own.letters = lettersOf([&](size_t i) { return group >> i & 1; });
    Group last = llvm::bit_floor(group), others = group ^ last;
    for (Group left = others; left; left = (left - 1) & others) {
      const Best &a = best[left], &b = best[group ^ left];
      double cost = a.cost + b.cost + costOfStep(a.letters, b.letters, own.letters, count);
      if (!own.left || cost < own.cost)
        std::tie(own.cost, own.left) = std::pair(cost, left);
    }
  }
  Group group = best.size() - 1;
  while (llvm::popcount(group) > 2)
    group = llvm::popcount(best[group].left) > 1 ? best[group].left : group ^ best[group].left;
  return {llvm::countr_zero(group), llvm::Log2_64(group)};
}

} // namespace cofactor::cof
