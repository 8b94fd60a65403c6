#include "dialects/cof/ops/Regions.h"

namespace cofactor {

ValueRange yieldsOf(Region &region) {
  auto loop = llvm::dyn_cast<cof::LoopOp>(region.getParentOp());
  return region.front().getTerminator()->getOperands().drop_front(loop && loop.getCondition());
}

bool hasOwnLength(Value result) {
  size_t number = llvm::cast<mlir::OpResult>(result).getResultNumber();
  if (auto loop = result.getDefiningOp<cof::LoopOp>())
    return loop.isJoined(number);
  std::optional<ArrayRef<bool>> flags = result.getDefiningOp<cof::IfOp>().getOwnLengths();
  return flags && number < flags->size() && (*flags)[number];
}

bool runsInLine(Region &region) {
  Operation *op = region.getParentOp();
  if (auto linearize = llvm::dyn_cast<cof::LinearizeOp>(op))
    return !linearize.getReplaced();
  return llvm::isa<cof::CompositeOp, cof::CheckpointOp, cof::CustomOp>(op) && region.getRegionNumber() == 0;
}

int derivativeOrder(Block *block) {
  int order = 0;
  for (Region *region = block->getParent(); region; region = region->getParentRegion()) {
    order += llvm::isa<cof::LinearizeOp>(region->getParentOp());
    // A rule is a derivative already.
    order -= llvm::isa<cof::CustomOp>(region->getParentOp()) && region->getRegionNumber() == 1;
  }
  return std::max(order, 0);
}

namespace cof {

using Symbol = ShapeAnalysis::Symbol;

mlir::LogicalResult verifyRegion(Region &region, mlir::TypeRange taken, mlir::TypeRange yielded) {
  auto match = [](mlir::TypeRange a, mlir::TypeRange b) {
    return llvm::equal(a, b, [](mlir::Type x, mlir::Type y) {
      return llvm::isa<mlir::RankedTensorType>(x) &&
             mlir::getElementTypeOrSelf(x) == mlir::getElementTypeOrSelf(y);
    });
  };
  if (region.front().empty() || !llvm::isa<YieldOp>(region.front().back()))
    return region.getParentOp()->emitOpError("needs each region to end with a yield");
  if (!match(region.getArgumentTypes(), taken))
    return region.getParentOp()->emitOpError("has a region whose arguments do not match its operands");
  if (!match(region.front().getTerminator()->getOperandTypes(), yielded))
    return region.getParentOp()->emitOpError("has a region whose yield does not match its results");
  return mlir::success();
}

bool haveSameRanks(ValueRange a, ValueRange b) {
  return llvm::equal(a, b, [](Value x, Value y) { return rankOf(x) == rankOf(y); });
}

mlir::LogicalResult verifyInlineRegion(Region &region) {
  Operation *op = region.getParentOp();
  if (mlir::failed(verifyRegion(region, op->getOperandTypes(), op->getResultTypes())))
    return mlir::failure();
  if (!haveSameRanks(region.getArguments(), op->getOperands()))
    return op->emitOpError("needs a region whose arguments have the ranks of its operands");
  return verifyResultRanks(op);
}

void forwardOperands(Region &region, ShapeAnalysis &shapes) {
  for (auto [input, argument] : llvm::zip_equal(region.getParentOp()->getOperands(), region.getArguments()))
    shapes.forward(input, argument);
}

/// Gives `result` the shape and value of `inner`, which is yielded by `region`. A size that is made of values
/// from inside gets a symbol of its own, the same one each time that it appears in `renamed`.
static void exportValue(Value inner, Value result, Region &region, ShapeAnalysis &shapes,
                        SmallVector<std::pair<Size, Size>> &renamed) {
  auto visible = [&](const Size &size, int64_t axis) {
    if (!shapes.dependsOn(size, region))
      return size;
    for (auto &[hidden, symbol] : renamed)
      if (hidden == size)
        return symbol;
    Size symbol = shapes.makeSymbol({Symbol::Kind::Data, result, axis, ""},
                                    shapes.provablyLessEqual(0, size) || axis >= 0);
    if (axis >= 0 && shapes.provablyLessEqual(size, 1))
      shapes.assume(Condition::lessEqual(symbol, 1));
    renamed.emplace_back(size, symbol);
    return symbol;
  };
  if (isSizeLike(inner))
    return shapes.setSize(result, visible(shapes.sizeOf(inner), -1));
  std::optional<Condition> condition = shapes.conditionOf(inner);
  if (condition &&
      !condition->anySymbol([&](SymbolId id) { return shapes.dependsOn(Size::symbol(id, false), region); }))
    return shapes.setCondition(result, *condition);
  Shape shape = shapes.shapeOf(inner);
  for (auto [axis, size] : llvm::enumerate(shape))
    size = visible(size, static_cast<int64_t>(axis));
  shapes.setShape(result, shape);
}

void exportResults(Region &region, ShapeAnalysis &shapes) {
  SmallVector<std::pair<Size, Size>> renamed;
  for (auto [inner, result] : llvm::zip_equal(yieldsOf(region), region.getParentOp()->getResults()))
    exportValue(inner, result, region, shapes, renamed);
}

SmallVector<Value> capturesOf(llvm::MutableArrayRef<Region> regions) {
  llvm::SetVector<Value> captures;
  for (Region &region : regions)
    region.walk([&](Operation *op) {
      for (Value operand : op->getOperands())
        if (!region.isAncestor(operand.getParentRegion()))
          captures.insert(operand);
    });
  return captures.takeVector();
}

SmallVector<Value> ruleSources(CustomOp op) {
  ValueRange inputs = op.getInputs(), outputs = yieldsOf(op.getRegion(0));
  SmallVector<Value> sources;
  for (ValueRange part : {inputs, outputs, op.getReverse() ? outputs : inputs})
    llvm::append_range(sources, part);
  return sources;
}

} // namespace cof
} // namespace cofactor
