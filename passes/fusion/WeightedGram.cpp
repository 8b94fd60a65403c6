#include "passes/fusion/WeightedGram.h"

#include "dialects/cof/ops/EinsumSpec.h"

namespace cofactor {

using namespace cof;

namespace {

/// A tensor, with a letter for each axis.
struct Factor {
  Value value;
  std::string letters;
};
using Factors = SmallVector<Factor, 2>;

/// What an op multiplies without summing, in the letters of its result. Nothing if it is no such product.
Factors factorsOf(const Factor &product) {
  Operation *op = product.value.getDefiningOp();
  if (llvm::isa_and_present<MulOp, ScaleOp, DivOp, NegOp>(op))
    return llvm::map_to_vector<2>(op->getOperands(), [&](Value x) { return Factor{x, product.letters}; });
  if (auto transpose = llvm::dyn_cast_if_present<TransposeOp>(op)) {
    Factor input{transpose.getInput(), product.letters};
    for (auto [axis, source] : llvm::enumerate(transpose.getPermutation()))
      input.letters[source] = product.letters[axis];
    return {input};
  }
  auto einsum = llvm::dyn_cast_if_present<EinsumOp>(op);
  if (!einsum || einsum.getSemiring() != Semiring::Real)
    return {};
  EinsumSpec spec = EinsumSpec::parse(einsum.getSpec());
  if (!spec.summed().empty())
    return {};
  Factors factors;
  for (auto [letters, input] : llvm::zip_equal(spec.inputs, einsum.getInputs())) {
    for (char &letter : letters)
      letter = product.letters[spec.output.find(letter)];
    factors.push_back({input, letters});
  }
  return factors;
}

/// Drops the weights: the factors that are the same all along `row` and `column`.
Factors withoutWeights(Factors factors, char row, char column, const Lowering &lowering) {
  llvm::erase_if(factors, [&](const Factor &factor) {
    kernel::AxisMask varies = lowering.array(factor.value).varies;
    for (auto [axis, letter] : llvm::enumerate(factor.letters))
      if ((letter == row || letter == column) && (varies & kernel::axisBit(axis)))
        return false;
    return true;
  });
  return factors;
}

Factor unweighted(Factor factor, char row, char column, const Lowering &lowering) {
  while (true) {
    Factors rest = withoutWeights(factorsOf(factor), row, column, lowering);
    auto quotient = factor.value.getDefiningOp<DivOp>();
    if (rest.size() != 1 || (quotient && rest[0].value != quotient.getLhs()))
      return factor;
    factor = rest[0];
  }
}

} // namespace

bool isWeightedGram(EinsumOp op, char row, char column, const Lowering &lowering) {
  EinsumSpec spec = EinsumSpec::parse(op.getSpec());
  Factors operands;
  for (auto [letters, input] : llvm::zip_equal(spec.inputs, op.getInputs()))
    operands.push_back({input, letters});
  Factors sides = withoutWeights(operands, row, column, lowering);
  if (op.getSemiring() != Semiring::Real || sides.size() != 2)
    return false;
  Factor left = unweighted(sides[0], row, column, lowering),
         right = unweighted(sides[1], row, column, lowering);
  // Exchanging the two letters must only exchange the two factors.
  for (char &letter : left.letters)
    letter = letter == row ? column : letter == column ? row : letter;
  return left.value == right.value && left.letters == right.letters;
}

} // namespace cofactor
