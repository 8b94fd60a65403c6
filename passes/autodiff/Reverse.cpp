#include "passes/autodiff/Reverse.h"

#include "dialects/cof/ops/Regions.h"
#include "passes/autodiff/Activity.h"
#include "passes/autodiff/Hazards.h"
#include "passes/autodiff/Rewinding.h"
#include "passes/autodiff/Sweep.h"

namespace cofactor {

using namespace cof;

void refuseDerivative(Operation *op, Derivatives &derivatives) {
  derivatives.refuse("`" + op->getName().stripDialect() + "` has no derivative here");
}

void Sweep::restore(Value tensor, Value again) {
  restored[tensor] = again;
  recording.versions[tensor].push_back(again);
}

void Sweep::run(ArrayRef<Operation *> ops) {
  Location around = graph.location();
  for (Operation *op : llvm::reverse(ops)) {
    graph.setLocation(op->getLoc());
    auto anyResult = [&](auto has) { return llvm::any_of(op->getResults(), has); };
    bool isReached = anyResult([&](Value result) { return bool(cotangents.of(result)); });
    bool isRewound = anyResult([&](Value result) { return restored.contains(result); });
    if (isControl(op) && (isReached || isRewound)) {
      llvm::TypeSwitch<Operation *>(op).Case<IfOp, LoopOp, MapOp, CheckpointOp>(
          [&](auto control) { reverse(control); });
      continue;
    }
    if (isRewound)
      restore(op->getOperand(0), undoWrite(op, restored.at(op->getResult(0)), graph));
    if (isReached)
      has<Fallible>(op) ? reverseFallible(op) : reversePlain(op);
  }
  graph.setLocation(around);
  recording.refused |= cotangents.refused;
}

/// The backward pass of a factorization or a solve, which holds NaN if it failed. If its cotangents are all
/// 0, as when a sampler has rejected the step, it must add nothing. Only the NaN entries are replaced by 0
/// then, since replacing the whole term would make a second derivative wrong.
void Sweep::reverseFallible(Operation *op) {
  Formula isUsed;
  for (Value result : op->getResults())
    if (Formula seed = cotangents.of(result))
      isUsed = isUsed ? isUsed | any(~equal(seed, 0)) : any(~equal(seed, 0));
  llvm::SetVector<Value> operands(op->operand_begin(), op->operand_end());
  auto sums = llvm::map_to_vector<2>(operands, [&](Value operand) { return cotangents.of(operand); });
  for (Value operand : operands)
    cotangents.set(operand, {});
  reversePlain(op);
  for (auto [operand, before] : llvm::zip_equal(operands, sums)) {
    Formula term = cotangents.of(operand);
    if (term)
      term = select(~isUsed & isNan(term), cotangents.zero(operand, term), term);
    cotangents.set(operand, plus(before, term));
  }
}

/// Uses the op's own backward rule if it has one. Otherwise it writes the forward rule, and transposes that.
void Sweep::reversePlain(Operation *op) {
  auto rule = llvm::dyn_cast<DerivativeRule>(op);
  if (!rule)
    return refuseDerivative(op, cotangents);
  if (rule.pullBack(cotangents))
    return;

  llvm::SetVector<Value> operands;
  for (Value operand : op->getOperands())
    if (cotangents.isActive(operand))
      operands.insert(operand);
  auto seeds = llvm::map_to_vector<2>(op->getResults(), [&](Value result) { return cotangents.of(result); });
  auto linear = [&](ArrayRef<Formula> changes) {
    Derivatives tangents(rewriter, Derivatives::Mode::Forward);
    tangents.isInRule = true;
    tangents.active.insert_range(operands);
    for (Value captured : capturesOf(op->getRegions()))
      if (cotangents.isActive(captured))
        tangents.active.insert(captured);
    for (auto [result, seed] : llvm::zip_equal(op->getResults(), seeds))
      if (seed)
        tangents.active.insert(result);
    for (auto [operand, change] : llvm::zip_equal(operands, changes))
      tangents.set(operand, change);
    rule.pushForward(tangents);
    recording.refused |= tangents.refused;
    return llvm::map_to_vector<2>(op->getResults(), [&](Value result) { return tangents.of(result); });
  };
  auto isSigned = [&](Value value) { return cotangents.isSigned(value); };
  Hazards around = cotangents.hazards.lookup(op->getResult(0));
  for (Value result : op->getResults().drop_front()) {
    around.beforePole |= cotangents.hazards.lookup(result).beforePole;
    around.beforeSelection |= cotangents.hazards.lookup(result).beforeSelection;
  }
  // The pole may be the op's own, as the kink of a maximum is to a second derivative.
  around.afterPole =
      !has<MixesEntries>(op) && (llvm::any_of(operands, isSigned) || isSigned(op->getResult(0)));
  // A vector that is not used may have NaN for its derivative, at a tie.
  around.beforeSelection &= !has<MixesEntries>(op) || llvm::isa<EighOp, SvdOp>(op);
  around.beforePole &= !has<MixesEntries>(op);
  for (auto [operand, term] :
       llvm::zip_equal(operands, transposed(recording, operands.getArrayRef(), linear, seeds, around)))
    cotangents.add(operand, term && has<MixesEntries>(op) && isSigned(operand)
                                ? cotangents.restoreZeroSigns(term, op->getResults())
                                : term);
}

Formulas Sweep::runFrom(ArrayRef<Operation *> ops, ValueRange sources, ValueRange sinks,
                        ArrayRef<Formula> seeds) {
  for (auto [sink, seed] : llvm::zip_equal(sinks, seeds))
    cotangents.add(sink, seed);
  run(ops);
  return llvm::map_to_vector<2>(sources, [&](Value source) { return cotangents.of(source); });
}

Formulas pullBack(Recording &recording, ArrayRef<Operation *> ops, ValueRange sources, ValueRange sinks,
                  ArrayRef<Formula> cotangents) {
  Sweep sweep(recording);
  // The seed of a gradient is the constant 1. That of a Jacobian has zeros, which act as a selection.
  bool selects = llvm::any_of(cotangents, [](const Formula &seed) { return !scalarConstant(seed.value); });
  bool hasPoles = analyze(sweep.cotangents, ops, sources, sinks, {.beforeSelection = selects});
  auto seeds = llvm::map_to_vector<2>(llvm::zip_equal(sinks, cotangents), [&](auto pair) {
    return sweep.cotangents.seed(std::get<0>(pair), std::get<1>(pair));
  });
  Formulas results = sweep.runFrom(ops, sources, sinks, seeds);
  // Adding 0 turns the -0 of a selection into 0.
  for (auto [source, result] : llvm::zip_equal(sources, results))
    if (result && hasPoles && sweep.cotangents.hazards.lookup(source).beforeSelection)
      result = result + 0;
  return results;
}

/// The transpose of a linear function is its backward pass, at any point. So we write the function at the
/// point 0, and run a backward pass over it. Nothing reads the forward values, so they are removed later.
Formulas transposed(Recording &recording, ValueRange like,
                    llvm::function_ref<Formulas(ArrayRef<Formula>)> linear, ArrayRef<Formula> seeds,
                    Hazards around) {
  Rewriter &rewriter = recording.rewriter;
  auto zeros = llvm::map_to_vector<2>(like, [&](Value value) { return zerosLike(rewriter.of(value)); });
  mlir::OpBuilder &builder = rewriter.graph().raw();
  Operation *last = rewriter.graph().integer(0).getDefiningOp();
  Formulas results = linear(zeros), cotangents;
  auto ops = llvm::to_vector(llvm::make_pointer_range(
      llvm::make_range(std::next(last->getIterator()), builder.getInsertionPoint())));
  SmallVector<Value> sinks;
  for (auto [result, seed] : llvm::zip_equal(results, seeds)) {
    if (result && seed) {
      sinks.push_back(result.value);
      cotangents.push_back(seed);
    }
  }
  Sweep sweep(recording);
  SmallVector<Value> sources = valuesOf(zeros);
  sweep.cotangents.isInRule = true;
  analyze(sweep.cotangents, ops, sources, sinks, around);
  return sweep.runFrom(ops, sources, sinks, cotangents);
}

} // namespace cofactor
