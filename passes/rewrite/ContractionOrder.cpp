#include "passes/rewrite/ContractionOrder.h"

#include "passes/rewrite/Alternatives.h"

namespace cofactor {

using cof::EinsumSpec;

namespace {

/// Operands `first` and `second` are contracted by `spec`, and the result takes the place of the first.
struct Step {
  size_t first, second;
  EinsumSpec spec;
};

std::vector<Step> planSteps(EinsumSpec spec, llvm::function_ref<double(StringRef)> count) {
  std::vector<Step> steps;
  while (spec.inputs.size() > 1) {
    auto [a, b] = spec.firstPair(count);
    std::string result =
        spec.inputs.size() == 2 ? spec.output : spec.lettersOf([&](size_t i) { return i == a || i == b; });
    steps.push_back({a, b, {{spec.inputs[a], spec.inputs[b]}, result}});
    spec.inputs[a] = result;
    spec.inputs.erase(spec.inputs.begin() + b);
  }
  return steps;
}

} // namespace

Expr contractInPairs(const EinsumSpec &spec, const Exprs &operands, cof::Semiring semiring) {
  if (operands.size() <= 2)
    return spec.inputs.size() == 1 && spec.inputs[0] == spec.output ? operands[0]
                                                                    : einsum(spec.str(), operands, semiring);
  std::map<char, Size> sizes;
  for (auto [term, operand] : llvm::zip_equal(spec.inputs, operands))
    for (auto [letter, size] : llvm::zip_equal(term, operand.shape()))
      sizes.try_emplace(letter, size);
  auto shapeOf = [&](StringRef letters) {
    return llvm::map_to_vector<4>(letters, [&](char letter) { return sizes.at(letter); });
  };

  return emitCheapest(
      *operands[0].rewriter, llvm::to_vector(llvm::make_second_range(sizes)), [&](const Guess &guess) {
        std::map<char, double> guessed;
        for (auto &[letter, size] : sizes)
          guessed[letter] = guessSize(size, guess);
        std::vector<Step> steps = planSteps(spec, [&](StringRef letters) {
          double count = 1;
          for (char letter : letters)
            count *= guessed[letter];
          return count;
        });
        Alternative way;
        for (const Step &step : steps) {
          way.cost.append({shapeOf(step.spec.output + step.spec.summed()), shapeOf(step.spec.output)});
          way.isAsWritten &= step.second == 1;
        }
        way.emit = [=] {
          Exprs left = operands;
          for (const Step &step : steps) {
            left[step.first] = einsum(step.spec.str(), {left[step.first], left[step.second]}, semiring);
            left.erase(left.begin() + step.second);
          }
          return left[0];
        };
        return way;
      });
}

void dropBroadcastAxes(EinsumSpec &spec, Exprs &operands) {
  for (auto [term, operand] : llvm::zip_equal(spec.inputs, operands)) {
    auto view = operand.value.getDefiningOp<cof::BroadcastOp>();
    if (!view || !view.getStretched().value_or(ArrayRef<int64_t>()).empty())
      continue;
    size_t added = operand.rank() - rankOf(view.getInput());
    auto isElsewhere = [&, &own = term](char letter) {
      return llvm::count(own, letter) == 1 && llvm::any_of(spec.inputs, [&](const std::string &other) {
               return &other != &own && llvm::is_contained(other, letter);
             });
    };
    if (llvm::all_of(StringRef(term).take_front(added), isElsewhere)) {
      term.erase(0, added);
      operand.value = view.getInput();
    }
  }
}

} // namespace cofactor
