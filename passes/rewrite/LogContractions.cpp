// `--cof-log-contractions`. A *log contraction* is an einsum in log space, such as log_matmul(a, b) =
// log(exp(a) @ exp(b)). This pass finds them in sums of broadcasts, and turns them into ordinary contractions
// of shifted exponentials:
//
//     logsumexp(a[:, :, None] + b, axis=1) = log_matmul(a, b) = log(exp(a - s) @ exp(b - t)) + s + t
//
// The last form has plain derivatives that run at the speed of GEMM, and the exponentials of an operand that
// a loop does not change can be hoisted out of the loop.
#include "dialects/cof/SearchLimit.h"
#include "dialects/cof/formula/Derivatives.h"
#include "dialects/cof/ops/Axes.h"
#include "passes/Passes.h"
#include "passes/RegionEdits.h"
#include "passes/rewrite/ContractionOrder.h"
#include "passes/rewrite/Matching.h"
#include "passes/shape/GraphPass.h"

namespace cofactor {

#define GEN_PASS_DEF_LOGCONTRACTIONS
#include "passes/Passes.h.inc"

using namespace cof;

namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

std::string lettersWhere(StringRef letters, llvm::function_ref<bool(char)> holds) {
  std::string kept;
  llvm::copy_if(letters, std::back_inserter(kept), holds);
  return kept;
}

/// A tensor with a distinct letter for each axis.
struct Term {
  Formula value;
  std::string letters;

  bool has(char letter) const { return llvm::is_contained(letters, letter); }
  Formula as(StringRef others) const { return aligned(value, letters, others); }

  /// The largest elements over the letters that are not among `kept`.
  Term peak(StringRef kept) const {
    SmallVector<int64_t> axes;
    for (auto [axis, letter] : llvm::enumerate(letters))
      if (!kept.contains(letter))
        axes.push_back(static_cast<int64_t>(axis));
    return {axes.empty() ? stopGradient(value) : reduce(stopGradient(value), Combiner::Max, axes),
            without(letters, axes)};
  }

  Term finite() const { return {select(isFinite(value), value, value.like(0)), letters}; }
};

/// `log(total) + shift`. A total of 0 has no terms, and so no derivative.
Formula logOfTotal(Formula total, Formula shift) {
  if (total.rewriter->order() == 0)
    return log(total) + shift;
  Formula isEmpty = equal(total, 0);
  return select(isEmpty, total.like(-infinity), log(select(isEmpty, total.like(1), total)) + shift);
}

/// Whether a value is the same in all iterations of the nearest loop or map around `user`.
bool isInvariantFor(Value value, Operation *user) {
  Operation *loop = user->getParentOp();
  while (loop && !llvm::isa<LoopOp, MapOp>(loop))
    loop = loop->getParentOp();
  constexpr SearchLimit limit = {"a factor that stays the same in a loop", 5};
  auto isInvariant = [&](auto &self, Value each, int depth) -> bool {
    if (!loop->isAncestor(each.getParentRegion()->getParentOp()))
      return true;
    Operation *op = each.getDefiningOp();
    return op && op->getNumRegions() == 0 && !limit.stopsAt(op, depth) &&
           llvm::all_of(op->getOperands(), [&](Value operand) { return self(self, operand, depth + 1); });
  };
  return loop && isInvariant(isInvariant, value, 0);
}

class LogRewriter : public Traversal {
public:
  LogRewriter(FuncOp function, bool enabled) : Traversal(function), enabled(enabled) {}

private:
  void visit(Operation *op) override {
    auto contraction = llvm::dyn_cast<EinsumOp>(op);
    if (!contraction || contraction.getSemiring() == Semiring::Real)
      return;
    EinsumSpec spec = EinsumSpec::parse(contraction.getSpec());
    Formulas operands = all(contraction.getInputs());
    bool isLog = contraction.getSemiring() == Semiring::Log, isDifferentiated = order() > 0;
    if (!isLog) {
      if (isDifferentiated && operands.size() > 2)
        replace(op, contractInPairs(spec, operands, Semiring::Max));
      return;
    }
    spec.takeDiagonals(operands);
    Term whole{operands[0], spec.inputs[0]};
    Formulas regrouped;
    bool isSplit = enabled && operands.size() == 1 && splitSum(spec, operands, op, regrouped);
    dropBroadcastAxes(spec, operands);
    if (operands.size() == 1)
      return replace(op, logSumExp(Term{operands[0], spec.inputs[0]}, spec));
    Formula result;
    if (isDifferentiated || (enabled && (operands.size() > 2 || hasInvariantMatrix(operands, op))) ||
        (isSplit && sumsOneAlone(spec)))
      result = throughRealContraction(spec, operands, op);
    else if (isSplit)
      result = einsum(spec.str(), operands, Semiring::Log);
    if (!regrouped.empty())
      result = choose(
          cancelsLittle(regrouped, result), [&] { return Formulas{result}; },
          [&] { return Formulas{logSumExp(whole, spec)}; })[0];
    if (result)
      replace(op, result);
  }

  /// Whether some summed letter occurs in only one operand. The logarithm of its sum would be rounded before
  /// the other operands cancel it.
  static bool sumsOneAlone(const EinsumSpec &spec) {
    return llvm::any_of(spec.summed(), [&](char letter) { return llvm::count(spec.str(), letter) == 1; });
  }

  /// Whether no term is far larger than the result. Large terms that cancel, such as two timestamps, must be
  /// added in the order as written. Only positive terms are looked at: one of two that cancel is positive,
  /// while a mask or a log-probability is not.
  static Formula cancelsLittle(ArrayRef<Formula> terms, Formula result) {
    constexpr double harmless = 64;
    Formula peak = result.like(0);
    for (const Formula &term : terms)
      peak = maximum(peak, largest(stopGradient(term)));
    return ~(peak >
             harmless * (1 + largest(select(isFinite(result), abs(stopGradient(result)), result.like(0)))));
  }

  static bool hasInvariantMatrix(ArrayRef<Formula> operands, Operation *user) {
    return llvm::any_of(operands,
                        [&](const Formula &x) { return x.rank() > 1 && isInvariantFor(x.value, user); });
  }

  static Formula logSumExp(const Term &term, const EinsumSpec &spec) {
    Term shift = term.peak(spec.output).finite();
    SmallVector<int64_t> summed;
    for (char letter : spec.summed())
      summed.push_back(static_cast<int64_t>(term.letters.find(letter)));
    Formula total = sum(exp(term.value - shift.as(term.letters)), summed);
    return Term{logOfTotal(total, shift.value), shift.letters}.as(spec.output);
  }

  /// Adds the terms of a sum of broadcasts, whose axes have `letters`, to those with the same letters, and to
  /// `leaves`.
  void collectTerms(Value value, StringRef letters, bool negated, std::vector<Term> &terms, Formulas &leaves,
                    int depth = 0) {
    constexpr SearchLimit limit = {"the terms of a log contraction", 5};
    AxisView view = viewOf(value, shapes());
    Term term{of(view.base), ""};
    Shape shape;
    for (auto [axis, size] : llvm::zip_equal(view.axes, term.value.shape())) {
      term.letters += axis == AxisView::lost ? '.' : letters[axis];
      if (term.letters.back() != '.')
        shape.push_back(size);
    }
    Operation *op = view.base.getDefiningOp();
    if (llvm::isa_and_nonnull<AddOp, SubOp>(op) && rankOf(view.base) > 0 && !limit.stopsAt(op, depth)) {
      collectTerms(op->getOperand(0), term.letters, negated, terms, leaves, depth + 1);
      return collectTerms(op->getOperand(1), term.letters, negated != llvm::isa<SubOp>(op), terms, leaves,
                          depth + 1);
    }
    llvm::erase(term.letters, '.');
    term.value = reshape(negated ? -term.value : term.value, shape);
    leaves.push_back(term.value);
    auto same = llvm::find_if(
        terms, [&](const Term &other) { return std::ranges::is_permutation(other.letters, term.letters); });
    if (same == terms.end())
      terms.push_back(term);
    else
      same->value = same->value + term.as(same->letters);
  }

  /// logsumexp(a[:, :, None] + b, axis=1) = log_matmul(a, b). If more than two terms are added in another
  /// order, they go to `regrouped`.
  bool splitSum(EinsumSpec &spec, Formulas &operands, Operation *op, Formulas &regrouped) {
    constexpr size_t mostTerms = 8;
    std::vector<Term> terms;
    const std::string letters = spec.inputs[0];
    Formulas leaves;
    collectTerms(operands[0].value, letters, false, terms, leaves);
    auto spans = [&](const Term &term) { return term.letters.size() == letters.size(); };
    auto isUsed = [&](char letter) {
      return llvm::any_of(terms, [&](const Term &term) { return term.has(letter); });
    };
    // A term with all the letters needs all the exponentials, and nothing is gained unless they can be kept.
    auto whole = llvm::find_if(terms, spans);
    if (terms.size() < 2 || terms.size() > mostTerms || !llvm::all_of(letters, isUsed) ||
        (whole != terms.end() && !hasInvariantMatrix(whole->value, op)))
      return false;
    fired(Rule::LogContraction);
    if (leaves.size() > 2)
      regrouped = leaves;
    spec.inputs = llvm::map_to_vector(terms, [](const Term &term) { return term.letters; });
    operands = llvm::map_to_vector<2>(terms, [](const Term &term) { return term.value; });
    return true;
  }

  /// Two operands that share a summed letter may peak at opposite ends of it, as the halves of a split span
  /// do. If they differ only in summed letters, each can have a shift that varies along that one, so long as
  /// the sum of the two does not. Returns that sum.
  static std::optional<Term> balance(const Term &a, const Term &b, const EinsumSpec &spec, Term &ofA,
                                     Term &ofB) {
    auto isSummed = [&](char letter) { return !llvm::is_contained(spec.output, letter); };
    std::string common = lettersWhere(a.letters, [&](char letter) { return b.has(letter); });
    auto suits = [&](const Term &term) {
      std::string own =
          lettersWhere(term.letters, [&](char letter) { return !llvm::is_contained(common, letter); });
      return !own.empty() && llvm::all_of(own, isSummed);
    };
    if (!suits(a) || !suits(b) || llvm::none_of(common, isSummed))
      return std::nullopt;
    Formula peakOfB = b.peak(common).as(common), both = a.peak(common).value + peakOfB;
    Term total = Term{both, common}.peak(spec.output).finite();
    ofB = Term{peakOfB, common}.finite();
    ofA = {select(isFinite(both), total.as(common) - peakOfB, both.like(infinity)), common};
    return total;
  }

  /// log(sum(exp(a + b))) = log(sum(exp(a - s) * exp(b - t))) + s + t, for shifts that do not vary along the
  /// sum. Terms that underflow are lost, so each sum must come out far above them, or have no terms at all.
  Formula throughRealContraction(const EinsumSpec &spec, const Formulas &operands, Operation *op) {
    fired(Rule::ShiftedContraction);
    std::vector<Term> terms, shifts(operands.size());
    for (auto [operand, letters] : llvm::zip_equal(operands, spec.inputs))
      terms.push_back({operand, letters});
    Formula shift;
    Formulas factors;
    for (size_t i = 0; i < terms.size(); ++i) {
      for (size_t j = i + 1; j < terms.size() && !shifts[i].value; ++j)
        if (std::optional<Term> both =
                shifts[j].value ? std::nullopt : balance(terms[i], terms[j], spec, shifts[i], shifts[j]))
          shift = plus(shift, both->as(spec.output));
      if (!shifts[i].value) {
        shifts[i] = terms[i].peak(spec.output).finite();
        shift = plus(shift, shifts[i].as(spec.output));
      }
      Formula x = isInvariantFor(operands[i].value, op) ? operands[i] : stopGradient(operands[i]);
      factors.push_back(exp(x - shifts[i].as(terms[i].letters)));
    }
    auto contract = [&](const Formulas &some) {
      return enabled ? einsum(spec.str(), some) : contractInPairs(spec, some, Semiring::Real);
    };
    Formula total = contract(factors);

    // The smallest sum that is trusted. Each derivative divides by the sum once more, and the quotient must
    // still leave room to multiply by the cotangent.
    double least = std::pow(total.dtype() == DType::F32 ? 1e-30 : 1e-280, 1.0 / (order() + 1));
    Formula isSafe = (total > least) & (total < infinity), allSafe = reduce(isSafe, Combiner::Min);
    auto othersAreEmpty = [&] {
      Formula count = contract(llvm::map_to_vector<2>(
          operands, [](const Formula &x) { return cast(~equal(x, -infinity), x.dtype()); }));
      return Formulas{reduce(isSafe | (equal(total, 0) & equal(count, 0)), Combiner::Min)};
    };
    Formula trusted = choose(allSafe, [&] { return Formulas{allSafe}; }, othersAreEmpty)[0];
    // The model computes the exponentials again, so that their backward pass stays inside the branch. Those
    // that a loop does not change are reused, so that they can be hoisted.
    auto model = [&] {
      Formulas again = factors;
      for (auto [factor, term, itsShift] : llvm::zip_equal(again, terms, shifts))
        if (!isInvariantFor(term.value.value, op))
          factor = exp(term.value - itsShift.as(term.letters));
      return contract(again);
    };
    Formula result = choose(
        trusted, [&] { return Formulas{logOfTotal(withDerivative(total, model), shift)}; },
        [&] { return Formulas{contractInPairs(spec, operands, Semiring::Log)}; })[0];
    result.value.getDefiningOp()->setAttr(finiteAttr, graph().raw().getUnitAttr());
    return result;
  }

  bool enabled;
};

struct LogContractions : impl::LogContractionsBase<LogContractions> {
  using Base::Base;

  void runOnModule() override {
    FuncOp function = entryIn(getOperation(), GraphState::Fixed);
    if (!function)
      return signalPassFailure();
    auto isOurs = [](Operation *op) {
      return llvm::isa<EinsumOp>(op) && llvm::cast<EinsumOp>(op).getSemiring() != Semiring::Real;
    };
    if (anyOp(function, isOurs) && mlir::failed(LogRewriter(function, enable).run()))
      signalPassFailure();
  }
};

} // namespace
} // namespace cofactor
