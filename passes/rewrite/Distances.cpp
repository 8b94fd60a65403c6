#include "passes/rewrite/Distances.h"

#include "dialects/cof/SearchLimit.h"
#include "passes/rewrite/Matching.h"

namespace cofactor {

using namespace cof;

namespace {

/// `weight * a * b`, or a sum of such products.
struct Term {
  double weight;
  Value a, b;
};

/// Looks through views and constant factors, which go into `weight`.
Value plain(Value value, double &weight) {
  while (Operation *op = value.getDefiningOp()) {
    std::optional<double> left, right;
    if (llvm::isa<MulOp>(op))
      std::tie(left, right) = std::pair(numberOf(op->getOperand(0)), numberOf(op->getOperand(1)));
    if (!left && !right && !llvm::isa<NegOp, BroadcastOp, ReshapeOp, TransposeOp>(op))
      break;
    weight *= llvm::isa<NegOp>(op) ? -1 : left.value_or(right.value_or(1));
    value = op->getOperand(left.has_value());
  }
  return value;
}

bool collect(Value value, double weight, SmallVector<Term, 3> &terms, int depth = 0) {
  constexpr SearchLimit limit = {"a matrix of squared distances", 6};
  Operation *op = plain(value, weight).getDefiningOp();
  if (!op || limit.stopsAt(op, depth))
    return false;
  if (llvm::isa<AddOp, SubOp>(op))
    return collect(op->getOperand(0), weight, terms, depth + 1) &&
           collect(op->getOperand(1), llvm::isa<AddOp>(op) ? weight : -weight, terms, depth + 1);
  if (auto reduction = llvm::dyn_cast<ReduceOp>(op))
    return reduction.getCombiner() == Combiner::Sum &&
           collect(reduction.getInput(), weight, terms, depth + 1);
  // The diagonal of the Gram matrix holds the squares.
  if (auto gather = llvm::dyn_cast<GatherOp>(op))
    return llvm::all_equal(gather.getIndices()) && collect(gather.getInput(), weight, terms, depth + 1);
  auto contraction = llvm::dyn_cast<EinsumOp>(op);
  bool isSquare = llvm::isa<PowOp>(op) && numberOf(op->getOperand(1)) == 2;
  if (!isSquare && !llvm::isa<MulOp>(op) &&
      !(contraction && contraction.getSemiring() == Semiring::Real && op->getNumOperands() == 2))
    return false;
  Value a = plain(op->getOperand(0), weight), b = plain(op->getOperand(!isSquare), weight);
  terms.push_back({weight, a, b});
  return true;
}

} // namespace

bool isExpandedDistance(Value value) {
  double weight = 1;
  for (Operation *op; (op = plain(value, weight).getDefiningOp());) {
    bool isClamp = llvm::isa<MaximumOp>(op) && numberOf(op->getOperand(1)) == 0;
    if (!isClamp && !llvm::isa<AbsOp, DivOp>(op))
      break;
    value = op->getOperand(0);
  }
  SmallVector<Term, 3> terms;
  if (!collect(value, 1, terms) || terms.size() != 3)
    return false;
  llvm::sort(terms, [](const Term &a, const Term &b) { return a.weight < b.weight; });
  const Term &cross = terms[0], &first = terms[1], &second = terms[2];
  return first.weight == second.weight && cross.weight == -2 * first.weight && first.a == first.b &&
         second.a == second.b &&
         (std::pair(first.a, second.a) == std::pair(cross.a, cross.b) ||
          std::pair(first.a, second.a) == std::pair(cross.b, cross.a));
}

} // namespace cofactor
