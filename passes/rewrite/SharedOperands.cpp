#include "passes/rewrite/SharedOperands.h"

#include "dialects/cof/ops/EinsumSpec.h"
#include "passes/rewrite/Traversal.h"

namespace cofactor {

using namespace cof;

namespace {

class SharedOperandRewriter : public Traversal {
public:
  using Traversal::Traversal;

private:
  void visit(Operation *op) override {
    map = llvm::dyn_cast<MapOp>(op);
    if (!map || map.getInputs().empty() ||
        llvm::any_of(map.getBatchRanks(), [](int64_t rank) { return rank != 1; }))
      return;
    stacks.clear();
    for (auto [input, argument] : llvm::zip_equal(map.getInputs(), map.getRegion().getArguments()))
      stacks[argument] = of(input);
    batch = of(map.getInputs()[0]).dim(0);

    // What comes after a check may rely on it. The stacks that nothing needs are removed afterwards.
    SmallVector<Value> worthwhile;
    for (Operation &inner : map.getRegion().front().without_terminator()) {
      if (!mlir::isMemoryEffectFree(&inner))
        break;
      if (inner.getNumResults() != 1 || !isLiftable(&inner))
        continue;
      Value result = inner.getResult(0);
      if (Formula stack = liftPlain(&inner)) {
        stacks[result] = stack;
      } else if ((stack = liftShared(&inner))) {
        reportFired(inner.getLoc(), Rule::SharedOperand);
        stacks[result] = stack;
        worthwhile.push_back(result);
      }
    }
    for (Value result : worthwhile) {
      map.getInputsMutable().append(stacks[result].value);
      map.setBatchRanks(SmallVector<int64_t>(map.getInputs().size(), 1));
      result.replaceAllUsesWith(map.getRegion().addArgument(result.getType(), result.getLoc()));
    }
  }

  bool isShared(Value value) { return value.getParentRegion() != &map.getRegion(); }

  /// Whether the op's stack can be computed outside the map. Its sizes and constants need not be available
  /// there, since they can be written again.
  bool isLiftable(Operation *op) {
    bool isView = llvm::isa<ReshapeOp, TransposeOp, BroadcastOp>(op);
    return llvm::none_of(of(op->getResult(0)).shape(),
                         [&](const Size &size) { return shapes().dependsOn(size, map.getRegion()); }) &&
           llvm::all_of(op->getOperands().take_front(isView ? 1 : op->getNumOperands()),
                        [&](Value operand) {
                          return stacks.contains(operand) || isShared(operand) ||
                                 (rankOf(operand) == 0 && operand.getDefiningOp<ConstantOp>());
                        }) &&
           llvm::any_of(op->getOperands(), [&](Value operand) { return stacks.contains(operand); });
  }

  Shape stacked(Value value) {
    Shape shape = of(value).shape();
    shape.insert(shape.begin(), batch);
    return shape;
  }

  /// The stack of an elementwise op or a reshape, which fuses into whatever reads it.
  Formula liftPlain(Operation *op) {
    Value result = op->getResult(0);
    if (llvm::isa<ReshapeOp>(op) && stacks.contains(op->getOperand(0)))
      return reshape(stacks[op->getOperand(0)], stacked(result));
    if (!op->hasTrait<Elementwise>() || llvm::isa<CastOp>(op))
      return {};
    Formulas operands;
    for (Value operand : op->getOperands()) {
      if (isShared(operand))
        operands.push_back(of(operand));
      else if (!stacks.contains(operand))
        operands.push_back(of(graph().constant(
            llvm::cast<mlir::DenseElementsAttr>(operand.getDefiningOp<ConstantOp>().getValue()))));
      else
        operands.push_back(insertAxes(
            stacks[operand], llvm::to_vector(llvm::seq<int64_t>(1, 1 + rankOf(result) - rankOf(operand)))));
    }
    return llvm::isa<ScaleOp>(op) ? scale(operands[0], operands[1], ZeroRules::of(op))
                                  : apply(op->getName().stripDialect(), operands);
  }

  /// Small matrices are quicker inside the map, with one batch element in each vector lane.
  bool isLargeMatrix(Value value) {
    constexpr int64_t mostEntriesInLanes = 256;
    return isShared(value) && rankOf(value) == 2 && isFloat(dtypeOf(value)) &&
           elementCount(of(value).shape()).constant().value_or(mostEntriesInLanes + 1) > mostEntriesInLanes;
  }

  Formula liftShared(Operation *op) {
    if (auto product = llvm::dyn_cast<EinsumOp>(op))
      return liftProduct(product);
    if (!llvm::isa<LuSolveOp, TriangularSolveOp>(op) || !isLargeMatrix(op->getOperand(0)) ||
        !llvm::all_of(op->getOperands().drop_back(), [&](Value operand) { return isShared(operand); }))
      return {};
    // The batch elements' right-hand sides stand side by side.
    Formula sides = stacks[op->getOperands().back()];
    Size rows = sides.dim(1), columns = sides.dim(2);
    Formula all = reshape(transpose(sides, {1, 0, 2}), {rows, batch * columns});
    Operation *solve = graph().raw().clone(*op);
    solve->setOperand(solve->getNumOperands() - 1, all.value);
    infer(solve);
    return transpose(reshape(of(solve->getResult(0)), {rows, batch, columns}), {1, 0, 2});
  }

  Formula liftProduct(EinsumOp op) {
    if (op.getInputs().size() != 2)
      return {};
    size_t own = stacks.contains(op.getInputs()[1]);
    Value element = op.getInputs()[own], matrix = op.getInputs()[1 - own];
    // Inside the map only one batch element's result exists at a time, so the stack must not dwarf the input.
    constexpr int64_t mostGrowth = 4;
    if (!isLargeMatrix(matrix) || !shapes().provablyLessEqual(elementCount(of(op).shape()),
                                                              mostGrowth * elementCount(of(element).shape())))
      return {};
    EinsumSpec spec = EinsumSpec::parse(op.getSpec());
    size_t unused = EinsumSpec::alphabet.find_first_not_of(op.getSpec());
    if (unused == StringRef::npos)
      return {};
    spec.inputs[own].insert(0, 1, EinsumSpec::alphabet[unused]);
    spec.output.insert(0, 1, EinsumSpec::alphabet[unused]);
    Formulas operands(2, of(matrix));
    operands[own] = stacks[element];
    return op.getSemiring() == Semiring::Real ? einsum(spec.str(), operands, ZeroRules::of(op))
                                              : einsum(spec.str(), operands, op.getSemiring());
  }

  MapOp map;
  Size batch;
  /// For values of the body, all the batch elements' together.
  llvm::DenseMap<Value, Formula> stacks;
};

} // namespace

mlir::LogicalResult batchSharedOperands(FuncOp function) { return SharedOperandRewriter(function).run(); }

} // namespace cofactor
