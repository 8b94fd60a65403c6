#include "passes/autodiff/Norms.h"

#include "dialects/cof/ops/EinsumSpec.h"
#include "dialects/cof/ops/Regions.h"
#include "passes/autodiff/OpKinds.h"
#include "passes/rewrite/Matching.h"
#include "passes/rewrite/Signs.h"

namespace cofactor {

using namespace cof;

/// Whether an op gives `x * x`, an even power, or a sum of those.
static bool isPlainSquare(Operation *op) {
  if (isPower(op, 2))
    return std::fmod(*numberOf(op->getOperand(1)), 2) == 0;
  if (!isProduct(op) || op->getNumOperands() != 2 || op->getOperand(0) != op->getOperand(1))
    return false;
  auto contraction = llvm::dyn_cast<EinsumOp>(op);
  return !contraction || llvm::all_equal(EinsumSpec::parse(contraction.getSpec()).inputs);
}

bool isSumOfSquares(const Derivatives &derivatives, const Flows &flows, Value radicand) {
  constexpr size_t most = 256;
  llvm::SetVector<Value> terms;
  terms.insert(radicand);
  for (size_t i = 0; i < terms.size(); ++i) {
    Value term = terms[i];
    Operation *op = term.getDefiningOp();
    SmallVector<Value, 2> sources = flows.sourcesOf(term);
    if (!derivatives.isActive(term)) {
      if (!signOf(term).nonnegative)
        return false;
      continue;
    }
    if (op && isPlainSquare(op))
      continue;
    if (op && isProduct(op))
      llvm::erase_if(sources, [](Value weight) { return signOf(weight).isPositive(); });
    else if (llvm::isa_and_nonnull<DivOp>(op) &&
             (!derivatives.isActive(op->getOperand(1)) || signOf(op->getOperand(1)).nonnegative))
      sources = {op->getOperand(0)};
    else if (op && !isControl(op) && !has<MovesEntries>(op) && !hasKink(op) &&
             (!isSum(op) || llvm::isa<SubOp, NegOp>(op)))
      return false;
    if (sources.empty() || i == most)
      return false;
    terms.insert_range(sources);
  }
  return true;
}

/// Adds the active values of which `value` is a multiple.
static void addFactors(const Derivatives &derivatives, Value value, llvm::SmallPtrSetImpl<Value> &factors) {
  constexpr size_t most = 32;
  Operation *op = value.getDefiningOp();
  if (!derivatives.isActive(value) || factors.size() == most || !factors.insert(value).second || !op)
    return;
  if (has<MovesEntries>(op) || isProduct(op) ||
      llvm::isa<NegOp, AbsOp, DivOp, LuSolveOp, TriangularSolveOp>(op))
    for (Value operand : op->getOperands())
      addFactors(derivatives, operand, factors);
}

static bool isSquare(const Derivatives &derivatives, Operation *op) {
  if (!llvm::isa<MulOp>(op))
    return isPower(op, 2) || (isProduct(op) && llvm::count_if(op->getOperands(), [&](Value x) {
                                                 return derivatives.isActive(x);
                                               }) > 1);
  llvm::SmallPtrSet<Value, 8> left, right;
  addFactors(derivatives, op->getOperand(0), left);
  addFactors(derivatives, op->getOperand(1), right);
  return llvm::any_of(left, [&](Value factor) { return right.contains(factor); });
}

void markSquaresUnderRoots(Derivatives &derivatives, const Flows &flows, ValueRange radicands,
                           ValueRange steep) {
  auto isTerm = [&](Value value) {
    Operation *op = value.getDefiningOp();
    return derivatives.isActive(value) &&
           (!op || isControl(op) || has<MovesEntries>(op) || isSum(op) || isProduct(op) || hasKink(op) ||
            llvm::isa<DivOp>(op) || isPower(op, 1));
  };
  llvm::DenseSet<Value> terms = flows.before(radicands, isTerm);
  // A zero of the second order cancels no steeper power than a root, and no kink.
  llvm::DenseSet<Value> beforeSteep = flows.before(radicands.empty() ? ValueRange() : steep);
  SmallVector<Value> squares;
  for (Value term : llvm::make_filter_range(terms, isTerm)) {
    derivatives.hazards[term].mayStayZero = true;
    if (Operation *op = term.getDefiningOp(); op && isSquare(derivatives, op) && !beforeSteep.contains(term))
      squares.push_back(term);
  }
  for (Value value : flows.after(squares, [&](Value each) { return terms.contains(each); }))
    derivatives.hazards[value].inNorm = terms.contains(value);
  for (Value square : squares)
    derivatives.hazards[square].underRoot = true;
}

} // namespace cofactor
