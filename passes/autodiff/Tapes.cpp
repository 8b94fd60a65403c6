#include "passes/autodiff/Tapes.h"

#include "dialects/cof/formula/SizeWriter.h"
#include "passes/autodiff/Residuals.h"
#include "passes/rewrite/Tidy.h"

namespace cofactor {

using namespace cof;

bool isSmall(ArrayRef<Size> shape) {
  constexpr int64_t mostElements = 256;
  return llvm::all_of(shape, [](const Size &size) { return size.constant().has_value(); }) &&
         elementCount(shape).constant().value_or(mostElements + 1) <= mostElements;
}

mlir::RankedTensorType typeOfRank(Value like, size_t rank) {
  return mlir::RankedTensorType::get(SmallVector<int64_t>(rank, mlir::ShapedType::kDynamic),
                                     mlir::getElementTypeOrSelf(like));
}

static Operation *yieldAfter(Value value) { return value.getParentBlock()->getTerminator(); }

static void addOperand(Operation *yield, Value value) {
  yield->insertOperands(yield->getNumOperands(), value);
}

SmallVector<Value> Tapes::sizesOf(Value value) {
  return SizeWriter(shapes, yieldAfter(value), value.getLoc()).sizes(shapeOf(value));
}

Value Tapes::countOf(Value value) {
  if (Value known = counts.lookup(value))
    return known;
  SizeWriter writer(shapes, yieldAfter(value), value.getLoc());
  Value count = writer.size(1);
  for (Value size : sizesOf(value))
    count = MulOp::create(writer.builder, writer.loc, count.getType(), count, size);
  return counts[value] = count;
}

bool Tapes::varies(Value value) const {
  return llvm::any_of(shapeOf(value),
                      [&](const Size &size) { return shapes.dependsOn(size, *value.getParentRegion()); });
}

/// A result that already holds all the runs of `value`.
Value Tapes::resultFor(Value value) const {
  Operation *op = value.getParentRegion()->getParentOp();
  auto loop = llvm::dyn_cast<LoopOp>(op);
  for (auto [result, yielded] : llvm::zip(op->getResults(), yieldsOf(*value.getParentRegion())))
    if (yielded == value && (!loop || result.getResultNumber() >= loop.getInits().size()) &&
        (llvm::isa<MapOp>(op) || !hasOwnLength(result)))
      return result;
  return {};
}

Shape Tapes::leadingShape(Operation *op) const {
  if (auto loop = llvm::dyn_cast<LoopOp>(op))
    return {max(shapes.sizeAtDefinition(loop.getCount()), 0)};
  if (llvm::isa<IfOp>(op))
    return {};
  return Shape(ArrayRef(shapeOf(op->getResult(0))).drop_back(rankOf(yieldsOf(op->getRegion(0))[0])));
}

/// Both sides of a branch must yield the new result. The side that does not define the value yields zeros of
/// `shape`.
void Tapes::yieldFromBothSides(IfOp op, Value value, const Shape &shape) {
  Operation *other = op->getRegion(1 - value.getParentRegion()->getRegionNumber()).front().getTerminator();
  SizeWriter writer(shapes, other, value.getLoc());
  mlir::RankedTensorType scalar = typeOfRank(value, 0);
  Value zero = ConstantOp::create(writer.builder, writer.loc, scalar,
                                  llvm::cast<mlir::ElementsAttr>(writer.builder.getZeroAttr(scalar)));
  addOperand(other, BroadcastOp::create(writer.builder, writer.loc, typeOfRank(value, shape.size()), zero,
                                        writer.sizes(shape), nullptr));
  op.getSizesMutable().append(SizeWriter(shapes, op, op.getLoc()).sizes(shape));
}

Tapes::Saved Tapes::save(Value value) {
  if (auto known = saved.find(value); known != saved.end())
    return known->second;
  if (Value result = resultFor(value))
    return {result, false};
  Operation *op = value.getParentRegion()->getParentOp();
  auto loop = llvm::dyn_cast<LoopOp>(op);
  auto branch = llvm::dyn_cast<IfOp>(op);
  bool flat = branch ? !isSmall(shapeOf(value)) : loop && (loop.getCondition() || varies(value));

  Value yielded = value;
  if (flat) {
    Value count = countOf(value);
    mlir::OpBuilder builder(yieldAfter(value));
    yielded = ReshapeOp::create(builder, value.getLoc(), typeOfRank(value, 1), value, count);
  }
  addOperand(yieldAfter(value), yielded);
  if (branch)
    yieldFromBothSides(branch, yielded, flat ? Shape{0} : shapeOf(value));

  mlir::OpBuilder builder(op->getNextNode());
  Value all =
      mlir::UnrealizedConversionCastOp::create(builder, value.getLoc(), typeOfRank(value, 0), ValueRange())
          .getResult(0);
  Shape shape = flat ? Shape{shapes.makeSymbol({ShapeAnalysis::Symbol::Kind::Data, all, 0, ""}, true)}
                     : leadingShape(op);
  if (!flat)
    shape.append(shapeOf(value));
  shapes.setShape(all, shape);
  additions[op].push_back({all, flat});
  return saved[value] = {all, flat};
}

void Tapes::commit() {
  for (auto &[op, added] : additions) {
    auto loop = llvm::dyn_cast<LoopOp>(op);
    SmallVector<mlir::Type> types(op->getResultTypes());
    SmallVector<bool> flags;
    for (Value result : op->getResults().drop_front(loop ? loop.getInits().size() : 0))
      flags.push_back(!llvm::isa<MapOp>(op) && hasOwnLength(result));
    for (const Addition &addition : added) {
      types.push_back(addition.placeholder.getType());
      flags.push_back(addition.flat);
    }
    if (loop && llvm::is_contained(flags, true))
      loop.setJoined(flags);
    else if (loop)
      loop.removeJoinedAttr();
    else if (auto branch = llvm::dyn_cast<IfOp>(op))
      branch.setOwnLengths(flags);

    Operation *twin = withResultTypes(op, types);
    op->replaceAllUsesWith(twin->getResults().take_front(op->getNumResults()));
    for (auto [addition, result] : llvm::zip_equal(added, twin->getResults().take_back(added.size()))) {
      addition.placeholder.replaceAllUsesWith(result);
      addition.placeholder.getDefiningOp()->erase();
    }
    op->erase();
  }
}

} // namespace cofactor
