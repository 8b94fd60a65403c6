#include "passes/rewrite/ContractionOrder.h"

#include "passes/rewrite/Alternatives.h"
#include "passes/rewrite/Matching.h"
#include "passes/rewrite/Range.h"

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

Formula contractInPairs(const EinsumSpec &spec, const Formulas &operands, cof::Semiring semiring,
                        bool guardsOverflow) {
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
        auto contract = [=](Rescale rescale) {
          Formulas left = operands;
          for (const Step &step : steps) {
            left[step.first] =
                einsum(step.spec.str(), {rescale(left[step.first]), rescale(left[step.second])}, semiring);
            left.erase(left.begin() + step.second);
          }
          return left[0];
        };
        bool isGuarded = guardsOverflow && !way.isAsWritten;
        way.emit = [=] {
          return isGuarded ? withOverflowFallback(contract) : contract([](Formula x) { return x; });
        };
        return way;
      });
}

bool dropBroadcastAxes(EinsumSpec &spec, Formulas &operands) {
  bool changed = false;
  for (auto [term, operand] : llvm::zip_equal(spec.inputs, operands)) {
    if (!operand.value.getDefiningOp<cof::BroadcastOp>())
      continue;
    AxisView view = viewOf(operand.value, operand.rewriter->shapes());
    std::string shown;
    Shape shape;
    for (auto [axis, size] : llvm::zip_equal(view.axes, operand.with(view.base).shape())) {
      if (axis != AxisView::lost) {
        shown += term[axis];
        shape.push_back(size);
      }
    }
    auto canDoWithout = [&, &own = term](char letter) {
      return llvm::count(own, letter) == 1 &&
             (llvm::is_contained(shown, letter) || llvm::any_of(spec.inputs, [&](const std::string &other) {
                return &other != &own && llvm::is_contained(other, letter);
              }));
    };
    if (shown.size() < term.size() && llvm::all_of(term, canDoWithout)) {
      term = shown;
      operand = reshape(operand.with(view.base), shape);
      changed = true;
    }
  }
  return changed;
}

} // namespace cofactor
