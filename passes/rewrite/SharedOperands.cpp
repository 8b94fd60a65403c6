#include "passes/rewrite/SharedOperands.h"

#include "passes/RegionEdits.h"
#include "passes/rewrite/Stacker.h"

namespace cofactor {

using namespace cof;

namespace {

class SharedOperandRewriter : public Stacker {
public:
  using Stacker::Stacker;

private:
  void visit(Operation *op) override {
    auto candidate = llvm::dyn_cast<MapOp>(op);
    if (!candidate || candidate.getInputs().empty() ||
        llvm::any_of(candidate.getBatchRanks(), [](int64_t rank) { return rank != 1; }))
      return;
    begin(candidate);
    Block &body = map.getRegion().front();
    if (!anyOp(map, [&](Operation *inner) { return mayUseLargeMatrix(inner); }))
      return;

    // What comes after a check may rely on it. The stacks that nothing needs are removed afterwards.
    SmallVector<Value> worthwhile;
    bool isWhole = true;
    for (Operation &inner : body.without_terminator()) {
      if (!mlir::isMemoryEffectFree(&inner)) {
        isWhole = false;
        break;
      }
      lift(&inner);
      if (inner.getNumResults() > 0 && isStacked(inner.getResult(0)) &&
          anyOp(&inner, [&](Operation *each) { return sharesLargeMatrix(each); })) {
        reportFired(inner.getLoc(), Rule::SharedOperand);
        llvm::append_range(worthwhile, inner.getResults());
      }
    }
    if (worthwhile.empty())
      return;
    ValueRange yields = yieldsOf(map.getRegion());
    if (isWhole && llvm::all_of(yields, [&](Value value) { return isStacked(value) || sharedOf(value); }))
      return replace(map, llvm::map_to_vector<2>(yields, [&](Value value) { return stackOf(value); }));
    for (Value result : worthwhile) {
      map.getInputsMutable().append(stackOf(result).value);
      map.setBatchRanks(SmallVector<int64_t>(map.getInputs().size(), 1));
      result.replaceAllUsesWith(map.getRegion().addArgument(result.getType(), result.getLoc()));
    }
  }

  Size countOf(Value value) { return elementCount(of(value).shape()); }

  /// Small matrices are quicker inside the map, with one batch element in each vector lane.
  bool isLargeMatrix(Value value) {
    constexpr int64_t mostEntriesInLanes = 256;
    return rankOf(value) >= 2 && isFloat(dtypeOf(value)) &&
           countOf(value).constant().value_or(mostEntriesInLanes + 1) > mostEntriesInLanes;
  }

  bool mayUseLargeMatrix(Operation *op) {
    return llvm::isa<EinsumOp, LuSolveOp, TriangularSolveOp>(op) &&
           llvm::any_of(op->getOperands(), [&](Value operand) { return isLargeMatrix(operand); });
  }

  bool sharesLargeMatrix(Operation *op) {
    return mayUseLargeMatrix(op) && isStacked(op->getResult(0)) &&
           llvm::any_of(op->getOperands(),
                        [&](Value operand) { return isLargeMatrix(operand) && sharedOf(operand); });
  }

  /// Inside the map only one batch element's values exist at a time. So a stack must be of a moderate size,
  /// or not dwarf those that it is computed from.
  bool fitsInMemory(Operation *op) override {
    static constexpr int64_t mostEntries = 1 << 22, mostGrowth = 4;
    if (!op->getNumRegions() &&
        llvm::none_of(op->getOperands(), [&](Value operand) { return isStacked(operand); }))
      return true;
    return llvm::all_of(op->getResults(), [&](Value result) {
      Size count = countOf(result);
      return (batch * count).constant().value_or(mostEntries + 1) <= mostEntries || count.constant() == 1 ||
             llvm::any_of(op->getOperands(), [&](Value operand) {
               return isStacked(operand) && shapes().provablyLessEqual(count, mostGrowth * countOf(operand));
             });
    });
  }
};

} // namespace

mlir::LogicalResult batchSharedOperands(FuncOp function) { return SharedOperandRewriter(function).run(); }

} // namespace cofactor
