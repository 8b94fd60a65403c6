#include "passes/loops/Affine.h"

#include "passes/LoopEstimates.h"
#include "passes/LoopNests.h"

namespace cofactor {

namespace arith = mlir::arith;

/// Like the code that it describes, this wraps around.
static int64_t multiplyAdd(int64_t a, int64_t b, int64_t c) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b) + static_cast<uint64_t>(c));
}

Affine &Affine::add(const Affine &other, int64_t times) {
  constant = multiplyAdd(other.constant, times, constant);
  for (const Term &term : other.terms) {
    auto *same = llvm::find_if(terms, [&](const Term &own) {
      return (own.value == term.value && own.factor == term.factor) ||
             (own.value == term.factor && own.factor == term.value);
    });
    if (same == terms.end())
      same = &terms.emplace_back(Term{term.value, term.factor, 0});
    same->coefficient = multiplyAdd(term.coefficient, times, same->coefficient);
    if (same->coefficient == 0)
      terms.erase(same);
  }
  return *this;
}

static std::optional<Affine> productOf(const Affine &a, const Affine &b) {
  Affine product = Affine().add(a, b.constant);
  for (const Affine::Term &right : b.terms) {
    product.add({0, {right}}, a.constant);
    for (const Affine::Term &left : a.terms) {
      if (left.factor || right.factor)
        return std::nullopt;
      product.add({0, {{left.value, right.value, left.coefficient}}}, right.coefficient);
    }
  }
  return product;
}

/// `budget` bounds the search, which could otherwise visit a shared value exponentially often.
static Affine decompose(Value value, const llvm::DenseMap<Value, Affine> &substitutes, int &budget) {
  if (auto found = substitutes.find(value); found != substitutes.end())
    return found->second;
  if (std::optional<int64_t> constant = kernel::constantOf(value))
    return {*constant, {}};
  Operation *op = value.getDefiningOp();
  if (!llvm::isa_and_present<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op) || --budget < 0)
    return Affine::ofAtom(value);
  Affine a = decompose(op->getOperand(0), substitutes, budget),
         b = decompose(op->getOperand(1), substitutes, budget);
  if (llvm::isa<arith::MulIOp>(op))
    return productOf(a, b).value_or(Affine::ofAtom(value));
  return a.add(b, llvm::isa<arith::AddIOp>(op) ? 1 : -1);
}

Affine Affine::of(Value value, const llvm::DenseMap<Value, Affine> &substitutes) {
  int budget = 64;
  return decompose(value, substitutes, budget);
}

Affine Affine::of(Value value) { return of(value, llvm::DenseMap<Value, Affine>()); }

int64_t Affine::coefficientOf(Value value) const {
  const Term *found =
      llvm::find_if(terms, [&](const Term &term) { return term.value == value && !term.factor; });
  return found == terms.end() ? 0 : found->coefficient;
}

Value Affine::emit(mlir::OpBuilder &builder, Location loc) const {
  Value sum = emitIndex(builder, loc, 0);
  for (const Term &term : terms) {
    Value product =
        builder.createOrFold<arith::MulIOp>(loc, term.value, emitIndex(builder, loc, term.coefficient));
    if (term.factor)
      product = builder.createOrFold<arith::MulIOp>(loc, product, term.factor);
    sum = builder.createOrFold<arith::AddIOp>(loc, product, sum);
  }
  return builder.createOrFold<arith::AddIOp>(loc, sum, emitIndex(builder, loc, constant));
}

std::optional<int64_t> extentOf(Value index) {
  auto argument = llvm::dyn_cast<mlir::BlockArgument>(index);
  Operation *loop = argument ? argument.getOwner()->getParentOp() : nullptr;
  if (llvm::isa_and_present<kernel::ParallelOp, kernel::ReduceOp>(loop))
    return upperBound(loop->getOperand(argument.getArgNumber()));
  auto counted = llvm::dyn_cast_if_present<mlir::scf::ForOp>(loop);
  if (counted && index == counted.getInductionVar() && kernel::constantOf(counted.getLowerBound()) >= 0)
    return upperBound(counted.getUpperBound());
  return std::nullopt;
}

} // namespace cofactor
