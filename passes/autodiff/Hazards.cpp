#include "passes/autodiff/Hazards.h"

#include "dialects/cof/ops/Regions.h"
#include "passes/RegionEdits.h"
#include "passes/autodiff/Norms.h"
#include "passes/autodiff/OpKinds.h"
#include "passes/rewrite/Matching.h"
#include "passes/rewrite/Signs.h"

namespace cofactor {

using namespace cof;

namespace {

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
    ValueRange seen = around.beforeSelection ? ValueRange() : sinks;
    llvm::DenseSet<Value> shown = valuesWhoseNanReaches(seen);
    // If a NaN in a quotient would reach the result anyway, no later zero has to cancel its pole. Ignoring
    // such poles spares most models with a scale parameter the cost of signed derivatives.
    if (derivatives.mode == Derivatives::Mode::Reverse && derivatives.isOnlyOrder)
      llvm::erase_if(poleResults, [unhidden = notWeightedAway(seen)](Value result) {
        return result.getDefiningOp<DivOp>() && unhidden.contains(result);
      });
    auto isActive = [&](Value value) { return derivatives.isActive(value); };
    mark(flows.after(poleResults, isActive), &Hazards::afterPole);
    mark(flows.after(steepResults, isActive), &Hazards::afterSteepPole);
    mark(flows.after(kinkResults, isActive), &Hazards::afterKink);
    mark(flows.before(poleOperands, isActive), &Hazards::beforePole);
    for (Value value : flows.before(selected, isActive))
      derivatives.hazards[value].beforeSelection = !shown.contains(value) && !isKnownFinite(value);
    markSquaresUnderRoots(derivatives, flows, radicands, steep);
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

  /// Adds an active op's operands and results to the lists from which finish() spreads the hazards.
  void study(Operation *op) {
    if (auto branch = llvm::dyn_cast<IfOp>(op); branch && !branch->hasAttr(guardAttr))
      llvm::append_range(selected, capturesOf(op->getRegions()));
    if (isControl(op))
      return;
    SmallVector<Value, 2> operands = activeIn(op->getOperands()), results = activeIn(op->getResults());
    bool isNorm =
        isRoot(op) && !signOf(operands[0]).nonzero && isSumOfSquares(derivatives, flows, operands[0]);
    if (isNorm)
      derivatives.hazards[results[0]].isNorm = true;
    if (SmallVector<Value, 2> singular = activeIn(operandsAtPole(op)); !singular.empty()) {
      for (Value result : results)
        derivatives.hazards[result].atPole = true;
      poleOperands.append(singular);
      poleResults.append(results);
      if (!llvm::isa<DivOp>(op))
        (hasKink(op) || isNorm ? kinkResults : steepResults).append(results);
      if (hasKink(op) || isNorm || llvm::isa<JumpOp>(op) || isPower(op, -1, 0.49) || dividesByRoot(op))
        steep.append(singular);
      else if (isRoot(op) || isPower(op, 0.5, 1))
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
    if (!has<MovesEntries>(op))
      (isLinear ? arithmetic : curved).append(results);
  }

  /// Whether `op` divides by a square root, as the slope of a root does. `Link::withPositiveZero` may have
  /// added 0 to the divisor.
  static bool dividesByRoot(Operation *op) {
    Operation *divisor = llvm::isa<DivOp>(op) ? op->getOperand(1).getDefiningOp() : nullptr;
    if (llvm::isa_and_nonnull<AddOp>(divisor) && numberOf(divisor->getOperand(1)) == 0)
      divisor = divisor->getOperand(0).getDefiningOp();
    return divisor && isRoot(divisor);
  }

  /// The operands in which `op` has a pole that they may reach. Empty if there is none.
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
    return isSmoothPower(op) || (isAtZero && signOf(operands[0]).nonzero) ? ValueRange() : operands;
  }

  /// Whether `op` is a power with no pole at the orders that are taken. The slope of `x ** 1.5` is finite,
  /// but has a pole of its own. In the next derivative any zero of this one cancels that pole, as the slope
  /// is continuous. In the derivative after that, only a lasting zero does.
  bool isSmoothPower(Operation *op) const {
    if (!isPower(op, 0))
      return false;
    double exponent = *numberOf(op->getOperand(1));
    return exponent == std::floor(exponent) || exponent > std::max<int>(1, derivatives.rewriter.order());
  }

  /// Sets `mayStayZero`. It repeats until nothing changes, since a loop passes its values back to its start.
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
    // An exponential is held at 0 where a constant mask of -inf is added to its exponent.
    if (Operation *sum = llvm::isa<ExpOp>(op) ? op->getOperand(0).getDefiningOp() : nullptr)
      return llvm::isa<AddOp, SubOp, SelectOp>(sum) && activeIn(sum->getOperands()).size() == 1;
    if (isProduct(op) || has<MovesEntries>(op) || hasKink(op))
      return llvm::any_of(op->getOperands(), may);
    return (isSum(op) || llvm::isa<DivOp, PowOp, SqrtOp, SinOp, TanhOp, Expm1Op, Log1pOp>(op)) &&
           may(op->getOperand(0));
  }

  /// The values in which a NaN would reach one of `sinks`, whatever the selections choose. A value that both
  /// sides of a selection use counts, as in `softplus`. The search does not look behind an op for which
  /// `hides` holds.
  llvm::DenseSet<Value> valuesWhoseNanReaches(ValueRange sinks,
                                              llvm::function_ref<bool(Operation *)> hides = nullptr) const {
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
      if (!shown.insert(value).second || (llvm::isa_and_nonnull<IfOp>(op) && !op->hasAttr(guardAttr)) ||
          (op && hides && hides(op)))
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

  /// Those values of valuesWhoseNanReaches() that a constant weight of 0 cannot hide either. Such a weight
  /// turns inf into NaN, which shows. So it hides an inf only if an op in between may make that finite, as
  /// `exp` does in `w * exp(-1 / x)`.
  llvm::DenseSet<Value> notWeightedAway(ValueRange sinks) const {
    auto isWeighted = [&](Operation *op) {
      ValueRange factors =
          op->getOperands().take_front(isProduct(op) ? op->getNumOperands() : llvm::isa<DivOp>(op));
      return llvm::any_of(factors, [&](Value x) { return !derivatives.isActive(x) && !signOf(x).nonzero; });
    };
    llvm::DenseSet<Value> unweighted = valuesWhoseNanReaches(sinks, isWeighted);
    return valuesWhoseNanReaches(llvm::to_vector(unweighted), [&](Operation *op) {
      bool dividesByConstant = llvm::isa<DivOp>(op) && !derivatives.isActive(op->getOperand(1));
      return !isControl(op) && !has<MovesEntries>(op) && !isSum(op) && !isProduct(op) && !isPower(op, 0.5) &&
             !dividesByConstant;
    });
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

  Derivatives &derivatives;
  Flows flows;
  bool isDifferentiatedAgain;
  SmallVector<Value> poleOperands, poleResults, steepResults, kinkResults, radicands, steep, selected,
      overflowing, arithmetic, curved;
};

} // namespace

bool analyze(Derivatives &derivatives, ArrayRef<Operation *> ops, ValueRange sources, ValueRange sinks,
             Hazards around) {
  return Analysis(derivatives, ops, sources, sinks).finish(sources, sinks, around);
}

} // namespace cofactor
