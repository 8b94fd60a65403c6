// `--cof-merge-contractions` makes one `cof.einsum` of a batched product and the sum, diagonal or further
// product that uses it, so that it can be evaluated in its cheapest order:
//
//     sum(a @ b, axis=1) = einsum("nik,nkj->nj", a, b)
//
// Products of plain matrices are left to `--cof-structure`, which can compare their orders at run time.
#include "dialects/cof/ops/Axes.h"
#include "dialects/cof/ops/EinsumSpec.h"
#include "passes/Passes.h"
#include "passes/RegionEdits.h"
#include "passes/rewrite/Matching.h"
#include "passes/rewrite/Traversal.h"
#include "passes/shape/GraphPass.h"

namespace cofactor {

#define GEN_PASS_DEF_MERGECONTRACTIONS
#include "passes/Passes.h.inc"

using namespace cof;

namespace {

class ContractionMerger : public Traversal {
public:
  using Traversal::Traversal;

private:
  /// The batched product that gives `value`, unless it is better built once for all its users.
  EinsumOp productFor(Value value) {
    auto product = value.getDefiningOp<EinsumOp>();
    if (!product || product.getSemiring() != Semiring::Real || !isFloat(dtypeOf(value)) || rankOf(value) <= 2)
      return nullptr;
    auto [known, isNew] = mergeable.try_emplace(product, false);
    if (isNew) {
      auto contracts = [&](Operation *user) {
        return user->getBlock() == product->getBlock() && llvm::isa<EinsumOp, ReduceOp, GatherOp>(user);
      };
      auto mayBeSmaller = [&](Value input) {
        return !shapes().provablyLessEqual(elementCount(of(value).shape()),
                                           2 * elementCount(of(input).shape()));
      };
      known->second = llvm::all_of(value.getUsers(), contracts) &&
                      (value.hasOneUse() || llvm::all_of(product.getInputs(), mayBeSmaller));
    }
    return known->second ? product : nullptr;
  }

  /// `op` as a contraction of its operands.
  std::optional<EinsumSpec> specOf(Operation *op) {
    if (auto product = llvm::dyn_cast<EinsumOp>(op))
      return product.getSemiring() == Semiring::Real ? std::optional(EinsumSpec::parse(product.getSpec()))
                                                     : std::nullopt;
    if (!llvm::isa<ReduceOp, GatherOp>(op) ||
        rankOf(op->getOperand(0)) > static_cast<int64_t>(EinsumSpec::alphabet.size()))
      return std::nullopt;
    std::string letters = EinsumSpec::alphabet.take_front(rankOf(op->getOperand(0))).str();
    if (auto reduction = llvm::dyn_cast<ReduceOp>(op))
      return reduction.getCombiner() == Combiner::Sum
                 ? std::optional(EinsumSpec{{letters}, without(letters, reduction.getAxes())})
                 : std::nullopt;
    auto gather = llvm::cast<GatherOp>(op);
    ArrayRef<int64_t> axes = gather.getAxes();
    Formula input = of(gather.getInput());
    if (axes.size() != 2 || !llvm::all_of(llvm::zip_equal(gather.getIndices(), axes), [&](auto pair) {
          auto [index, axis] = pair;
          return isIota(index, shapes()) && same(of(index).dim(0), input.dim(axis));
        }))
      return std::nullopt;
    letters[axes[1]] = letters[axes[0]];
    return EinsumSpec{{letters}, letters[axes[0]] + without(letters, axes)};
  }

  /// Puts the operands of `inner` in the place of operand `at`. Fails if the letters run out.
  bool splice(EinsumSpec &spec, Formulas &operands, size_t at, EinsumOp inner) {
    constexpr size_t mostOperands = 8;
    EinsumSpec part = EinsumSpec::parse(inner.getSpec());
    std::string from = part.output + part.summed(), to = spec.inputs[at], used = spec.str();
    for (char letter : EinsumSpec::alphabet)
      if (to.size() < from.size() && !llvm::is_contained(used, letter))
        to += letter;
    if (to.size() < from.size() || operands.size() + part.inputs.size() > mostOperands + 1)
      return false;
    for (std::string &term : part.inputs)
      for (char &letter : term)
        letter = to[from.find(letter)];
    spec.inputs.insert(spec.inputs.erase(spec.inputs.begin() + at), part.inputs.begin(), part.inputs.end());
    auto inputs = llvm::map_to_vector(inner.getInputs(), [&](Value input) { return of(input); });
    operands.insert(operands.erase(operands.begin() + at), inputs.begin(), inputs.end());
    return true;
  }

  void visit(Operation *op) override {
    if (llvm::none_of(op->getOperands(), [&](Value operand) { return productFor(operand); }))
      return;
    std::optional<EinsumSpec> spec = specOf(op);
    if (!spec)
      return;
    auto operands = llvm::map_to_vector<2>(op->getOperands().take_front(spec->inputs.size()),
                                           [&](Value input) { return of(input); });
    bool merged = false;
    for (size_t i = operands.size(); i-- > 0;)
      if (EinsumOp inner = productFor(operands[i].value))
        merged |= splice(*spec, operands, i, inner);
    if (!merged)
      return;
    fired(Rule::MergeContractions);
    replace(op, einsum(spec->str(), operands));
  }

  llvm::DenseMap<Operation *, bool> mergeable;
};

struct MergeContractions : impl::MergeContractionsBase<MergeContractions> {
  void runOnModule() override {
    FuncOp function = entryIn(getOperation(), GraphState::Fixed);
    if (!function)
      return signalPassFailure();
    auto isBatched = [](Operation *op) { return llvm::isa<EinsumOp>(op) && rankOf(op->getResult(0)) > 2; };
    if (anyOp(function, isBatched) && mlir::failed(ContractionMerger(function).run()))
      signalPassFailure();
  }
};

} // namespace
} // namespace cofactor
