// `--cof-hoist` moves expensive ops that are the same in every iteration out of loops and maps. In
// `for _ in range(k): x = solve(a, x)`, the factorization of `a` moves before the loop, and the substitution
// stays.
//
// An op may rely on the checks before it, so those move along. If the loop may not run at all, and the moved
// ops could fail, they go with the loop into a branch that tests whether it runs.
#include "passes/rewrite/Hoist.h"

#include "passes/Passes.h"
#include "passes/RegionEdits.h"
#include "passes/rewrite/LateGathers.h"
#include "passes/rewrite/Matching.h"
#include "passes/rewrite/Rules.h"
#include "passes/rewrite/SharedOperands.h"
#include "passes/rewrite/Tidy.h"
#include "passes/shape/GraphPass.h"

#include "mlir/Transforms/RegionUtils.h"

namespace cofactor {

#define GEN_PASS_DEF_HOIST
#include "passes/Passes.h.inc"

using namespace cof;

namespace {

/// A cheap op is fused into its users, where it costs little and takes no memory.
bool isExpensive(Operation *op) { return costOf(op) != CostClass::Cheap; }

/// Whether an elementwise op takes many instructions, as `exp` does.
bool isFunction(Operation *op) { return !has<ExactlyRounded>(op) && rankOf(op->getResult(0)) > 0; }

bool isScaling(Operation *op) {
  return llvm::isa<MulOp, NegOp>(op) &&
         (op->getNumOperands() == 1 || llvm::any_of(op->getOperands(), splatOf));
}

/// Whether an op that is the same in every iteration should leave its loop.
bool isWorthMoving(Operation *op) {
  // A tensor of indices is checked in a pass of its own.
  if (isExpensive(op) || (llvm::isa<IndexOp>(op) && rankOf(op->getResult(0)) > 0))
    return true;
  if (op->getNumResults() != 1 || !isFloat(dtypeOf(op->getResult(0))) ||
      llvm::isa<ConstantOp, BroadcastOp>(op))
    return false;
  // A product reads each element many times. And a backward pass would go through all of an op in each
  // iteration, where outside it does so once, for the sum of the cotangents.
  if (derivativeOrder(op->getBlock()) > 0)
    return true;
  if (!op->hasTrait<Elementwise>())
    return false;
  // A product with a vector only waits for memory, so a second copy of its matrix would cost more than
  // scaling it.
  auto repeatsReads = [&](Operation *user) {
    return llvm::isa<EinsumOp>(user) && (rankOf(user->getResult(0)) > 1 || !isScaling(op));
  };
  return isFunction(op) || llvm::any_of(op->getUsers(), repeatsReads);
}

bool hasVisibleEffect(Operation *op) { return anyOp(op, has<Observable>); }

/// Nothing is known of what a callback does, so it counts too.
bool mayNeverEnd(Operation *op) {
  return anyOp(op, [](Operation *inner) {
    return llvm::isa<CallbackOp>(inner) ||
           (llvm::isa<LoopOp>(inner) && !llvm::cast<LoopOp>(inner).getCount());
  });
}

llvm::SetVector<Value> inputsOf(Operation *op) {
  llvm::SetVector<Value> inputs(op->operand_begin(), op->operand_end());
  mlir::getUsedValuesDefinedAbove(op->getRegions(), inputs);
  return inputs;
}

class Hoister {
public:
  explicit Hoister(const ShapeAnalysis &shapes) : shapes(shapes) {}

  void hoistFrom(Operation *loop) {
    auto counted = llvm::dyn_cast<LoopOp>(loop);
    bool mayBeSkipped = counted && !counted.getScan();
    SmallVector<Operation *> moved = chooseOps(loop->getRegion(0).front(), mayBeSkipped);
    if (moved.empty())
      return;
    if (mayBeSkipped && reliesOnRunning(counted, moved)) {
      // A loop that saves values for a backward pass has already been through this pass, before it had those
      // tapes.
      if (counted.getNumResults() > counted.getInits().size())
        return;
      encloseInTest(counted);
    }
    for (Operation *op : moved) {
      if (isExpensive(op) && !llvm::isa<IfOp>(op))
        reportFired(op->getLoc(), Rule::Hoist);
      op->moveBefore(loop);
    }
  }

private:
  /// Whether an op may be in bounds only because of an earlier check. Once the check of `x[i + 5]` has
  /// passed, x is known to be long enough for a later `x[0]` or `x[:5]`, which then has no check and no clamp
  /// of its own.
  bool mayRelyOnCheck(Operation *op) const {
    auto slice = llvm::dyn_cast<SliceOp>(op);
    if (!slice)
      return llvm::isa<UpdateOp>(op);
    if (!slice.getDropped().empty() ||
        llvm::any_of(op->getOperands(), [&](Value each) { return added.contains(each); }))
      return true;
    SizeFacts none;
    for (auto [i, axis] : llvm::enumerate(slice.getRanged())) {
      Size first = shapes.sizeAtDefinition(slice.getFirsts()[i]),
           length = shapes.sizeAtDefinition(slice.getLengths()[i]);
      if (shapes.sizeAtDefinition(slice.getSteps()[i]) != Size(1) ||
          none.isLessEqual(0, min(first, length)) != Truth::True ||
          none.isLessEqual(first + length, shapes.shapeAtDefinition(slice.getInput())[axis]) != Truth::True)
        return true;
    }
    return false;
  }

  /// The invariant ops that are worth moving, with all that they need, in order.
  SmallVector<Operation *> chooseOps(Block &body, bool mayBeSkipped) const {
    bool movesChecks = mayBeSkipped;
    llvm::SetVector<Operation *> invariant;
    bool afterVaryingCheck = false;
    for (Operation &op : body.without_terminator()) {
      // A moved check must not fail before an assertion of the user's, or before a line that should be
      // printed.
      movesChecks = movesChecks && !hasVisibleEffect(&op);
      bool isCheck = has<Precondition>(&op);
      auto isFixed = [&](Value value) {
        return value.getParentBlock() != &body || invariant.contains(value.getDefiningOp());
      };
      bool isInvariant = llvm::all_of(inputsOf(&op), isFixed);
      // Any later op may rely on a check of invariant sizes, so none passes one that has to stay.
      if (llvm::isa<RequireOp>(op) && isFixed(op.getOperand(0)) && !(isInvariant && movesChecks))
        break;
      bool stays = !isInvariant || (!mayBeSkipped && mayNeverEnd(&op)) ||
                   (afterVaryingCheck && anyOp(&op, [&](Operation *inner) { return mayRelyOnCheck(inner); }));
      if (!stays && (isCheck ? movesChecks : mlir::isMemoryEffectFree(&op)))
        invariant.insert(&op);
      else
        afterVaryingCheck |= llvm::isa<RequireOp>(op);
    }
    llvm::DenseSet<Operation *> needed;
    SmallVector<Operation *> chosen;
    for (Operation *op : llvm::reverse(invariant)) {
      if (!isWorthMoving(op) && !needed.contains(op) && !(llvm::isa<RequireOp>(op) && !chosen.empty()))
        continue;
      chosen.push_back(op);
      for (Value input : inputsOf(op))
        needed.insert(input.getDefiningOp());
    }
    std::reverse(chosen.begin(), chosen.end());
    return chosen;
  }

  /// Whether the ops might fail or never end, or have been simplified by knowing that the count is positive.
  /// If not, they may run even when the loop does not, and can go on to leave the loops around it.
  bool reliesOnRunning(LoopOp loop, ArrayRef<Operation *> ops) const {
    if (!loop.getCondition() && numberOf(loop.getCount()) > 0)
      return false;
    if (!llvm::all_of(ops, mlir::isMemoryEffectFree) || llvm::any_of(ops, mayNeverEnd))
      return true;
    // A product that nothing uses would still put its NaN into a gradient.
    if (derivativeOrder(loop->getBlock()) > 0 &&
        llvm::any_of(ops, [](Operation *op) { return anyOp(op, llvm::IsaPred<EinsumOp>); }))
      return true;
    if (!loop.getCount())
      return false;
    if (added.contains(loop.getCount()))
      return true;
    Size count = shapes.sizeAtDefinition(loop.getCount());
    auto isRelated = [&](const Size &size) {
      return size.anySymbol(
          [&](SymbolId id) { return count.anySymbol([&](SymbolId other) { return id == other; }); });
    };
    return count.constant().value_or(1) <= 0 || llvm::any_of(ops, [&](Operation *op) {
             return llvm::isa<SliceOp, UpdateOp>(op) || llvm::any_of(inputsOf(op), [&](Value input) {
                      return added.contains(input) || isRelated(shapes.sizeAtDefinition(input)) ||
                             llvm::any_of(shapes.shapeAtDefinition(input), isRelated);
                    });
           });
  }

  /// Puts the loop into `if it runs at all`.
  void encloseInTest(LoopOp loop) {
    SizeWriter writer(shapes, loop, loop.getLoc());
    mlir::OpBuilder &builder = writer.builder;
    Location loc = loop.getLoc();
    Operation *last = loop->getPrevNode();
    Value runs = loop.getCondition(), zero = writer.size(0);
    if (loop.getCount()) {
      Value isPositive = LtOp::create(builder, loc, mlir::RankedTensorType::get({}, builder.getI1Type()),
                                      zero, loop.getCount());
      runs = runs ? AndOp::create(builder, loc, runs.getType(), runs, isPositive) : isPositive;
    }
    SmallVector<Value> sizes;
    for (Value init : loop.getInits())
      for (int64_t axis = 0; axis < rankOf(init); ++axis)
        sizes.push_back(DimOp::create(builder, loc, zero.getType(), init, axis, nullptr));
    auto test = IfOp::create(builder, loc, loop.getResultTypes(), runs, sizes, loop.getNames(), nullptr);
    for (Operation *op = test; op != last; op = op->getPrevNode())
      added.insert_range(op->getResults());
    loop->replaceAllUsesWith(test);
    builder.createBlock(&test.getOnFalse());
    YieldOp::create(builder, loc, loop.getInits());
    builder.createBlock(&test.getOnTrue());
    loop->moveBefore(YieldOp::create(builder, loc, loop.getResults()));
  }

  const ShapeAnalysis &shapes;
  /// The values that the analysis has not seen.
  llvm::DenseSet<Value> added;
};

struct Hoist : impl::HoistBase<Hoist> {
  void runOnModule() override {
    FuncOp function = entryIn(getOperation(), GraphState::Fixed);
    if (!function || mlir::failed(hoistInvariants(function)) || mlir::failed(gatherLate(function)))
      return signalPassFailure();
    // Equal factorizations have been merged by now. Each solve and each determinant reads the pivots once.
    function.walk([](LuOp lu) {
      if (lu.getPivots().hasNUsesOrMore(2))
        reportFired(lu.getLoc(), Rule::ShareFactorization);
    });
  }
};

} // namespace

mlir::LogicalResult hoistInvariants(FuncOp function) {
  SmallVector<Operation *> loops;
  function.walk([&](Operation *op) {
    if (llvm::isa<LoopOp, MapOp>(op))
      loops.push_back(op);
  });
  if (loops.empty())
    return mlir::success();
  bool hasMaps = llvm::any_of(loops, llvm::IsaPred<MapOp>);
  ShapeAnalysis shapes;
  if (mlir::failed(shapes.run(function)))
    return mlir::failure();
  Hoister hoister(shapes);
  for (Operation *loop : loops)
    hoister.hoistFrom(loop);
  tidy(function);
  return hasMaps ? batchSharedOperands(function) : mlir::success();
}

} // namespace cofactor
