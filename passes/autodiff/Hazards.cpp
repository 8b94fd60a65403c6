#include "passes/autodiff/Hazards.h"

#include "dialects/cof/ops/EinsumSpec.h"
#include "dialects/cof/ops/Regions.h"
#include "passes/Surgery.h"
#include "passes/autodiff/Activity.h"
#include "passes/rewrite/Matching.h"
#include "passes/rewrite/Signs.h"

namespace cofactor {

using namespace cof;

namespace {

bool isSum(Operation *op) {
  auto reduction = llvm::dyn_cast<ReduceOp>(op);
  auto running = llvm::dyn_cast<CumulateOp>(op);
  return (reduction && reduction.getCombiner() == Combiner::Sum) ||
         (running && running.getCombiner() == Combiner::Sum) || llvm::isa<AddOp, SubOp, NegOp>(op);
}

bool isProduct(Operation *op) {
  auto contraction = llvm::dyn_cast<EinsumOp>(op);
  return contraction ? contraction.getSemiring() == Semiring::Real : llvm::isa<MulOp>(op);
}

/// Whether an op only moves entries, or picks among them.
bool isMove(Operation *op) {
  return llvm::isa<BroadcastOp, ReshapeOp, TransposeOp, SliceOp, UpdateOp, ConcatOp, GatherOp, ScatterOp,
                   SelectOp, CastOp, BarrierOp, WithDerivativeOp>(op);
}

bool hasKink(Operation *op) {
  auto reduction = llvm::dyn_cast<ReduceOp>(op);
  auto contraction = llvm::dyn_cast<EinsumOp>(op);
  return (reduction && llvm::is_contained({Combiner::Max, Combiner::Min}, reduction.getCombiner())) ||
         (contraction && contraction.getSemiring() == Semiring::Max) ||
         llvm::isa<AbsOp, MaximumOp, MinimumOp>(op);
}

/// Whether the power of a constant exponent is in [least, most].
bool isPower(Operation *op, double least, double most = std::numeric_limits<double>::infinity()) {
  std::optional<double> exponent = llvm::isa<PowOp>(op) ? numberOf(op->getOperand(1)) : std::nullopt;
  return exponent && *exponent >= least && *exponent <= most;
}

/// Whether an op gives `x * x`, an even power, or a sum of those.
bool isPlainSquare(Operation *op) {
  if (isPower(op, 2))
    return std::fmod(*numberOf(op->getOperand(1)), 2) == 0;
  if (!isProduct(op) || op->getNumOperands() != 2 || op->getOperand(0) != op->getOperand(1))
    return false;
  auto contraction = llvm::dyn_cast<EinsumOp>(op);
  return !contraction || llvm::all_equal(EinsumSpec::parse(contraction.getSpec()).inputs);
}

class Analysis {
public:
  Analysis(Derivatives &derivatives, ArrayRef<Operation *> ops, ValueRange sources, ValueRange sinks)
      : derivatives(derivatives), flows(ops), isDifferentiatedAgain(derivatives.rewriter.order() > 0) {
    derivatives.active = flows.active(sources, sinks);
    derivatives.isOnlyOrder = !isDifferentiatedAgain;
    for (Operation *op : flows.ops)
      if (!activeIn(op->getResults()).empty())
        study(op);
  }

  bool finish(ValueRange sources, ValueRange sinks, Hazards around) {
    if (around.afterPole)
      llvm::append_range(poleResults, sources);
    if (around.beforePole)
      llvm::append_range(poleOperands, sinks);
    if (around.beforeSelection)
      llvm::append_range(selected, sinks);
    llvm::DenseSet<Value> shown = shownIfNan(around.beforeSelection ? ValueRange() : sinks);
    // A quotient that no selection hides is infinite at its pole. No later zero need cancel that, which
    // spares most models with a scale parameter the signs.
    if (derivatives.mode == Derivatives::Mode::Reverse && derivatives.isOnlyOrder)
      llvm::erase_if(poleResults,
                     [&](Value result) { return result.getDefiningOp<DivOp>() && shown.contains(result); });
    auto isActive = [&](Value value) { return derivatives.isActive(value); };
    mark(flows.after(poleResults, isActive), &Hazards::afterPole);
    mark(flows.after(roughResults, isActive), &Hazards::rough);
    mark(flows.before(poleOperands, isActive), &Hazards::beforePole);
    for (Value value : flows.before(selected, isActive))
      derivatives.hazards[value].beforeSelection = !shown.contains(value) && !isKnownFinite(value);
    markNorms();
    if (!poleOperands.empty() || !poleResults.empty())
      markZerosThatMayStay();
    if (derivatives.mode == Derivatives::Mode::Forward) {
      mark(flows.after(overflowing, isActive), &Hazards::afterOverflow);
      llvm::DenseSet<Value> bent = flows.after(curved, isActive);
      for (Value value : arithmetic)
        derivatives.hazards[value].linear = !bent.contains(value);
    }
    return !poleResults.empty();
  }

private:
  SmallVector<Value, 2> activeIn(ValueRange values) const {
    return llvm::filter_to_vector<2>(values, [&](Value value) { return derivatives.isActive(value); });
  }

  void mark(const llvm::DenseSet<Value> &values, bool Hazards::*hazard) {
    for (Value value : values)
      derivatives.hazards[value].*hazard = true;
  }

  void study(Operation *op) {
    if (auto branch = llvm::dyn_cast<IfOp>(op); branch && !branch->hasAttr(guardAttr))
      llvm::append_range(selected, capturesOf(op->getRegions()));
    if (isControl(op))
      return;
    SmallVector<Value, 2> operands = activeIn(op->getOperands()), results = activeIn(op->getResults());
    bool isRoot = llvm::isa<SqrtOp>(op) || isPower(op, 0.5, 0.5);
    bool isNorm = isRoot && !signOf(operands[0]).nonzero && isSumOfSquares(operands[0]);
    if (isNorm)
      derivatives.hazards[results[0]].isNorm = true;
    if (SmallVector<Value, 2> singular = activeIn(operandsAtPole(op)); !singular.empty()) {
      for (Value result : results)
        derivatives.hazards[result].atPole = true;
      poleOperands.append(singular);
      poleResults.append(results);
      if (!llvm::isa<DivOp>(op) && !hasKink(op) && !isNorm)
        roughResults.append(results);
      if (hasKink(op) || isNorm || llvm::isa<JumpOp>(op) || isPower(op, 0, 0.49))
        steep.append(singular);
      else if (isRoot || isPower(op, 0.5, 1))
        radicands.push_back(op->getOperand(0));
    }
    if (selects(op))
      selected.append(operands);
    if (llvm::isa<ScaleOp>(op) || op->hasAttr("zeros"))
      derivatives.isOnlyOrder = false;
    if (llvm::isa<ExpOp, Expm1Op, SinhOp, CoshOp>(op) || (llvm::isa<PowOp>(op) && !isPower(op, 0, 2)))
      overflowing.append(results);
    bool isLinear = isSum(op) || (isProduct(op) && operands.size() == 1) ||
                    (llvm::isa<DivOp>(op) && !derivatives.isActive(op->getOperand(1)));
    if (!isMove(op))
      (isLinear ? arithmetic : curved).append(results);
  }

  ValueRange operandsAtPole(Operation *op) const {
    ValueRange operands = op->getOperands();
    if (hasKink(op) || derivatives.hazards.lookup(op->getResult(0)).isNorm)
      return isDifferentiatedAgain ? operands : ValueRange();
    if (llvm::isa<EighOp, SvdOp>(op))
      return activeIn(op->getResults().drop_front()).empty() ? ValueRange() : operands;
    auto isAtPole = [](Operation *product) {
      return llvm::isa<ScaleOp>(product) && (ZeroRules::of(product).factors[1] & ZeroRules::Pole);
    };
    if (llvm::isa<ScaleOp, CustomOp>(op))
      return anyOp(op, isAtPole) ? operands : ValueRange();
    if (!op->hasTrait<Pole>())
      return {};
    if (llvm::isa<DivOp>(op))
      return signOf(operands[1]).nonzero ? ValueRange() : operands.drop_front();
    if (llvm::isa<Log1pOp>(op))
      return signOf(operands[0]).nonnegative ? ValueRange() : operands;
    bool isAtZero = llvm::isa<SqrtOp, LogOp, Log2Op, Log10Op, PowOp>(op);
    return isPower(op, 1) || isPower(op, 0, 0) || (isAtZero && signOf(operands[0]).nonzero) ? ValueRange()
                                                                                            : operands;
  }

  /// Goes round until nothing changes, since a loop passes its values back to its start.
  void markZerosThatMayStay() {
    auto may = [&](Value source) { return derivatives.mayStayZero(source); };
    for (bool changed = true; std::exchange(changed, false);) {
      for (Operation *op : flows.ops) {
        SmallVector<Value> values(op->getResults());
        for (Region &region : isControl(op) ? op->getRegions() : llvm::MutableArrayRef<Region>())
          llvm::append_range(values, region.getArguments());
        for (Value value : activeIn(values))
          if (!may(value) && (isControl(op) ? llvm::any_of(flows.sourcesOf(value), may) : mayStayZero(op)))
            changed = derivatives.hazards[value].mayStayZero = true;
      }
    }
  }

  bool mayStayZero(Operation *op) const {
    auto may = [&](Value operand) { return isFloat(dtypeOf(operand)) && derivatives.mayStayZero(operand); };
    if (llvm::isa<AddOp, SubOp>(op))
      return llvm::all_of(op->getOperands(), may);
    // A mask of -inf is added to the exponent.
    if (Operation *sum = llvm::isa<ExpOp>(op) ? op->getOperand(0).getDefiningOp() : nullptr)
      return llvm::isa<AddOp, SubOp, SelectOp>(sum) && activeIn(sum->getOperands()).size() == 1;
    if (isProduct(op) || isMove(op) || hasKink(op))
      return llvm::any_of(op->getOperands(), may);
    return (isSum(op) || llvm::isa<DivOp, PowOp, SqrtOp, SinOp, TanhOp, Expm1Op, Log1pOp>(op)) &&
           may(op->getOperand(0));
  }

  /// The values in which a NaN would reach one of `sinks` whatever is selected. Both sides of `softplus` show
  /// one.
  llvm::DenseSet<Value> shownIfNan(ValueRange sinks) const {
    auto withOperands = [](Value side) {
      SmallVector<Value, 3> values = {side};
      if (llvm::isa_and_nonnull<NegOp, AddOp, SubOp, MulOp>(side.getDefiningOp()))
        llvm::append_range(values, side.getDefiningOp()->getOperands());
      return values;
    };
    llvm::DenseSet<Value> shown;
    for (SmallVector<Value> pending(sinks); !pending.empty();) {
      Value value = pending.pop_back_val();
      Operation *op = value.getDefiningOp();
      if (!shown.insert(value).second || (llvm::isa_and_nonnull<IfOp>(op) && !op->hasAttr(guardAttr)))
        continue;
      if (auto select = llvm::dyn_cast_if_present<SelectOp>(op))
        llvm::copy_if(withOperands(select.getOnTrue()), std::back_inserter(pending), [&](Value each) {
          return llvm::is_contained(withOperands(select.getOnFalse()), each);
        });
      else if (!op || !selects(op))
        pending.append(flows.sourcesOf(value));
    }
    return shown;
  }

  static bool isKnownFinite(Value value) {
    for (Region *region = value.getParentRegion(); region; region = region->getParentRegion())
      if (region->getParentOp()->hasAttr(finiteAttr) && region->getRegionNumber() == 0)
        return true;
    return false;
  }

  static bool selects(Operation *op) {
    auto scatter = llvm::dyn_cast<ScatterOp>(op);
    if (llvm::isa<ScaleOp, EinsumOp>(op) &&
        llvm::any_of(ZeroRules::of(op).factors, [](int flags) { return flags & ZeroRules::Selected; }))
      return true;
    return llvm::isa<SelectOp, SliceOp, UpdateOp, GatherOp>(op) || (scatter && !scatter.getAccumulate()) ||
           (hasKink(op) && !llvm::isa<AbsOp>(op));
  }

  /// Whether the value is 0 only where all its squares are, and so has no slope there.
  bool isSumOfSquares(Value radicand) const {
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
      else if (op && !isControl(op) && !isMove(op) && !hasKink(op) &&
               (!isSum(op) || llvm::isa<SubOp, NegOp>(op)))
        return false;
      if (sources.empty() || i == most)
        return false;
      terms.insert_range(sources);
    }
    return true;
  }

  /// Adds the active values of which `value` is a multiple.
  void addFactors(Value value, llvm::SmallPtrSetImpl<Value> &factors) const {
    constexpr size_t most = 32;
    Operation *op = value.getDefiningOp();
    if (!derivatives.isActive(value) || factors.size() == most || !factors.insert(value).second || !op)
      return;
    if (isMove(op) || isProduct(op) || llvm::isa<NegOp, AbsOp, DivOp, LuSolveOp, TriangularSolveOp>(op))
      for (Value operand : op->getOperands())
        addFactors(operand, factors);
  }

  bool isSquare(Operation *op) const {
    if (!llvm::isa<MulOp>(op))
      return isPower(op, 2) || (isProduct(op) && activeIn(op->getOperands()).size() > 1);
    llvm::SmallPtrSet<Value, 8> left, right;
    addFactors(op->getOperand(0), left);
    addFactors(op->getOperand(1), right);
    return llvm::any_of(left, [&](Value factor) { return right.contains(factor); });
  }

  /// For the roots of other quadratic forms, such as `d @ a @ d`. Where a term of a radicand is a product of
  /// two zeros, it changes only in the second order. If one factor is not 0, the other's term still gives the
  /// infinite slope.
  void markNorms() {
    auto isTerm = [&](Value value) {
      Operation *op = value.getDefiningOp();
      return derivatives.isActive(value) &&
             (!op || isControl(op) || isMove(op) || isSum(op) || isProduct(op) || hasKink(op) ||
              llvm::isa<DivOp>(op) || isPower(op, 1));
    };
    llvm::DenseSet<Value> terms = flows.before(radicands, isTerm);
    // A zero of the second order cancels no steeper power than a root, and no kink.
    llvm::DenseSet<Value> beforeSteep = flows.before(radicands.empty() ? ValueRange() : ValueRange(steep));
    SmallVector<Value> squares;
    for (Value term : llvm::make_filter_range(terms, isTerm)) {
      derivatives.hazards[term].mayStayZero = true;
      if (Operation *op = term.getDefiningOp(); op && isSquare(op) && !beforeSteep.contains(term))
        squares.push_back(term);
    }
    for (Value value : flows.after(squares, [&](Value each) { return terms.contains(each); }))
      derivatives.hazards[value].inNorm = terms.contains(value);
    for (Value square : squares)
      derivatives.hazards[square].underRoot = true;
  }

  Derivatives &derivatives;
  Flows flows;
  bool isDifferentiatedAgain;
  SmallVector<Value> poleOperands, poleResults, roughResults, radicands, steep, selected, overflowing,
      arithmetic, curved;
};

} // namespace

bool analyze(Derivatives &derivatives, ArrayRef<Operation *> ops, ValueRange sources, ValueRange sinks,
             Hazards around) {
  return Analysis(derivatives, ops, sources, sinks).finish(sources, sinks, around);
}

} // namespace cofactor
