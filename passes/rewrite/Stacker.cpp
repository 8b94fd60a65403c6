#include "passes/rewrite/Stacker.h"

#include "dialects/cof/formula/Derivatives.h"
#include "dialects/cof/ops/EinsumSpec.h"
#include "passes/RegionEdits.h"
#include "passes/rewrite/Matching.h"

namespace cofactor {

using namespace cof;

static SmallVector<int64_t> shifted(ArrayRef<int64_t> axes) {
  return llvm::map_to_vector(axes, [](int64_t axis) { return axis + 1; });
}

void Stacker::begin(MapOp op) {
  map = op;
  stacks.clear();
  copies.clear();
  chains.clear();
  for (auto [input, argument] : llvm::zip_equal(map.getInputs(), map.getRegion().getArguments()))
    stacks[argument] = of(input);
  batch = of(map.getInputs()[0]).dim(0);
}

Formula Stacker::sharedOf(Value value) { return isOutside(value, map) ? of(value) : copies.lookup(value); }

Formula Stacker::stackOf(Value value) {
  Formula shared = sharedOf(value);
  return shared ? broadcast(shared, stacked(value)) : stacks.lookup(value);
}

Shape Stacker::stacked(Value value) {
  Shape shape = of(value).shape();
  shape.insert(shape.begin(), batch);
  return shape;
}

void Stacker::lift(Operation *op) {
  auto isOwnSize = [&](const Size &size) { return shapes().dependsOn(size, map.getRegion()); };
  if (llvm::any_of(op->getResults(), [&](Value each) { return llvm::any_of(of(each).shape(), isOwnSize); }) ||
      !fitsInMemory(op))
    return;
  if (auto counted = llvm::dyn_cast<LoopOp>(op))
    return liftLoop(counted);
  if (op->getNumResults() != 1 || op->getNumRegions() > 0)
    return;
  Value result = op->getResult(0);
  // The size of an axis is the same for all elements, although it is read from one.
  if (llvm::isa<DimOp>(op)) {
    if (!isOwnSize(shapes().sizeOf(result)))
      copies[result] = size(shapes().sizeOf(result));
    return;
  }
  if (!llvm::all_of(op->getOperands(),
                    [&](Value operand) { return isStacked(operand) || sharedOf(operand); }))
    return;
  if (llvm::none_of(op->getOperands(), [&](Value operand) { return isStacked(operand); })) {
    Formula copy = copyOf(
        op, llvm::map_to_vector<2>(op->getOperands(), [&](Value operand) { return sharedOf(operand); }));
    copies[result] = copy;
  } else if (Formula stack = liftVarying(op)) {
    stacks[result] = stack;
  }
}

/// One loop carries the stacks. If some op of its body has no rule, it is left without users.
void Stacker::liftLoop(LoopOp old) {
  Formula count = old.getCondition() ? Formula() : sharedOf(old.getCount());
  auto inits = llvm::map_to_vector<2>(old.getInits(), [&](Value init) { return stackOf(init); });
  auto exists = [](const Formula &formula) { return bool(formula); };
  if (!count || !llvm::all_of(inits, exists) || llvm::any_of(old.getResults(), hasOwnLength))
    return;
  Block &body = old.getRegion().front();
  bool isWhole = false;
  auto step = [&](Formula number, ArrayRef<Formula> carried) {
    copies[body.getArgument(0)] = number;
    for (auto [argument, stack] : llvm::zip_equal(body.getArguments().drop_front(), carried))
      stacks[argument] = stack;
    for (Operation &op : body.without_terminator())
      lift(&op);
    auto next =
        llvm::map_to_vector<2>(yieldsOf(old.getRegion()), [&](Value value) { return stackOf(value); });
    isWhole = llvm::all_of(next, exists);
    return isWhole ? next : Formulas(carried);
  };
  Formulas results = loop(count, inits, step, old.getScan());
  for (size_t i = 0; isWhole && i < results.size(); ++i) {
    Formula stack = i < inits.size() ? results[i] : moveAxis(results[i], 1, 0);
    stacks[old.getResult(i)] = stack;
  }
}

Formula Stacker::liftVarying(Operation *op) {
  Value result = op->getResult(0);
  auto input = [&] { return stackOf(op->getOperand(0)); };
  return llvm::TypeSwitch<Operation *, Formula>(op)
      .Case([&](ReshapeOp) { return reshape(input(), stacked(result)); })
      .Case([&](BroadcastOp broadcastOp) {
        int64_t added = rankOf(result) - rankOf(broadcastOp.getInput());
        return broadcast(insertAxes(input(), llvm::to_vector(llvm::seq<int64_t>(1, 1 + added))),
                         stacked(result));
      })
      .Case([&](TransposeOp transposeOp) {
        SmallVector<int64_t> order = shifted(transposeOp.getPermutation());
        order.insert(order.begin(), 0);
        return transpose(input(), order);
      })
      .Case([&](ReduceOp reduction) {
        SmallVector<int64_t> axes = shifted(reduction.getAxes());
        return reduction.getCombiner() == Combiner::Sum ? sum(input(), axes, reduction.getSigns())
                                                        : reduce(input(), reduction.getCombiner(), axes);
      })
      .Case([&](ConcatOp concat) {
        return concatenate(
            llvm::map_to_vector<2>(concat.getInputs(), [&](Value part) { return stackOf(part); }),
            static_cast<int64_t>(concat.getAxis()) + 1);
      })
      .Case<SliceOp, UpdateOp>([&](auto windowed) { return liftWindow(op, Window::of(windowed)); })
      .Case([&](EinsumOp product) { return liftProduct(product); })
      .Case<LuSolveOp, TriangularSolveOp>([&](Operation *) { return liftSolve(op); })
      .Default([&](Operation *) {
        if (!op->hasTrait<Elementwise>())
          return Formula();
        Formula whole = liftLink(op);
        return whole ? whole : liftElementwise(op);
      });
}

Formula Stacker::liftElementwise(Operation *op) {
  Value result = op->getResult(0);
  Formulas operands;
  for (Value operand : op->getOperands()) {
    Formula shared = sharedOf(operand);
    auto added = llvm::to_vector(llvm::seq<int64_t>(1, 1 + rankOf(result) - rankOf(operand)));
    operands.push_back(
        shared && shared.rank() == 0
            ? shared
            : broadcast(shared ? shared : insertAxes(stacks[operand], added), stacked(result)));
  }
  return copyOf(op, operands);
}

/// Whether the op is linear in those of its operands that `isDerivative`, and gives 0 where they are.
static bool isLinkOfChain(Operation *op, llvm::function_ref<bool(Value)> isDerivative) {
  auto isZero = [&](Value operand) { return isDerivative(operand) || numberOf(operand) == 0; };
  if (llvm::isa<NegOp, AddOp, SubOp>(op))
    return llvm::all_of(op->getOperands(), isDerivative);
  if (auto choice = llvm::dyn_cast<SelectOp>(op))
    return !isDerivative(choice.getCondition()) && llvm::all_of(op->getOperands().drop_front(), isZero) &&
           llvm::none_of(op->getOperands(), [](Value x) { return std::signbit(numberOf(x).value_or(0)); });
  if (!llvm::isa<ScaleOp>(op) || llvm::count_if(op->getOperands(), isDerivative) != 1)
    return false;
  ZeroRules rules = ZeroRules::of(op);
  return !rules.keepsSigns && (rules.factors[!isDerivative(op->getOperand(0))] & ZeroRules::Beats);
}

/// The directions of a Jacobian all go through the same elementwise slopes. So those are multiplied with each
/// other once, by running the ops on the direction 1, and each direction then takes one product. Gives null
/// unless that saves work.
Formula Stacker::liftLink(Operation *op) {
  Value result = op->getResult(0);
  auto isDerivative = [&](Value operand) { return isStacked(operand); };
  if (order() > 0 || !isFloat(dtypeOf(result)) || !isLinkOfChain(op, isDerivative))
    return {};
  Chain chain{nullptr, {}, {}, llvm::isa<ScaleOp>(op)};
  Formulas slopes, nans;
  for (Value operand : op->getOperands()) {
    if (!isDerivative(operand)) {
      slopes.push_back(sharedOf(operand));
      nans.push_back(sharedOf(operand));
      continue;
    }
    Chain own = chains.lookup_or(operand, Chain{operand, of(result).like(1), notANumberLike(of(result)), 0});
    if ((chain.base && chain.base != own.base) || rankOf(own.base) != rankOf(result))
      return {};
    chain.base = own.base;
    chain.links = std::min(chain.links + own.links, 2);
    slopes.push_back(broadcast(own.slope, of(result).shape()));
    nans.push_back(broadcast(own.ofNan, of(result).shape()));
  }
  chain.slope = copyOf(op, slopes);
  chain.ofNan = copyOf(op, nans);
  chains[result] = chain;
  if (chain.links < 2)
    return {};
  return scale(stacks[chain.base], signZeros(equal(chain.ofNan, 0), chain.slope),
               {{ZeroRules::Beats | ZeroRules::Lasts, ZeroRules::Signed}});
}

Formula Stacker::liftWindow(Operation *op, const Window &window) {
  Window outside = window;
  outside.ranged = shifted(window.ranged);
  outside.dropped = shifted(window.dropped);
  for (SmallVector<Value> *values : {&outside.firsts, &outside.lengths, &outside.steps, &outside.positions})
    for (Value &value : *values)
      if (value = sharedOf(value).value; !value)
        return {};
  Value input = stackOf(op->getOperand(0)).value;
  return of(llvm::isa<SliceOp>(op) ? graph().slice(input, outside)
                                   : graph().update(input, outside, stackOf(op->getOperand(1)).value));
}

/// The batch elements' right-hand sides stand side by side.
Formula Stacker::liftSolve(Operation *op) {
  auto operands =
      llvm::map_to_vector<2>(op->getOperands().drop_back(), [&](Value operand) { return sharedOf(operand); });
  if (!llvm::all_of(operands, [](const Formula &operand) { return bool(operand); }))
    return {};
  Formula sides = stacks[op->getOperands().back()];
  Size rows = sides.dim(1), columns = sides.dim(2);
  operands.push_back(reshape(transpose(sides, {1, 0, 2}), {rows, batch * columns}));
  return transpose(reshape(copyOf(op, operands), {rows, batch, columns}), {1, 0, 2});
}

/// Whether a stack is an identity matrix, as the directions of a Jacobian are.
static bool isIdentity(Formula stack) {
  const ShapeAnalysis &shapes = stack.rewriter->shapes();
  auto ones = stack.value.getDefiningOp<CastOp>();
  return stack.rank() == 2 && ones && dtypeOf(ones.getInput()) == DType::Bool &&
         stack.rewriter->same(stack.dim(0), stack.dim(1)) &&
         maskOf(ones.getInput(), shapes) == Mask::Diagonal;
}

Formula Stacker::liftProduct(EinsumOp op) {
  EinsumSpec spec = EinsumSpec::parse(op.getSpec());
  size_t unused = EinsumSpec::alphabet.find_first_not_of(op.getSpec());
  if (unused == StringRef::npos)
    return {};
  char letter = EinsumSpec::alphabet[unused];
  Formulas operands;
  for (auto [letters, input] : llvm::zip_equal(spec.inputs, op.getInputs())) {
    operands.push_back(isStacked(input) ? stacks[input] : sharedOf(input));
    letters.insert(0, isStacked(input), letter);
  }
  spec.output.insert(0, 1, letter);
  if (op.getSemiring() != Semiring::Real)
    return einsum(spec.str(), operands, op.getSemiring());
  ZeroRules rules = ZeroRules::of(op);
  // A product with all the unit vectors is the other operand.
  for (size_t own : {0, 1})
    if (operands.size() == 2 && !rules.keepsSigns && isStacked(op.getInputs()[own]) &&
        isIdentity(operands[own]) && !isStacked(op.getInputs()[1 - own]) &&
        spec.summed() == spec.inputs[own].substr(1) && spec.inputs[1 - own].size() == spec.output.size() &&
        llvm::count(spec.inputs[1 - own], spec.inputs[own][1]) == 1) {
      llvm::replace(spec.inputs[1 - own], spec.inputs[own][1], letter);
      return aligned(operands[1 - own], spec.inputs[1 - own], spec.output);
    }
  return einsum(spec.str(), operands, rules);
}

} // namespace cofactor
