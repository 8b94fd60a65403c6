#include "passes/autodiff/Rewinding.h"

#include "passes/rewrite/Tidy.h"

namespace cofactor {

using namespace cof;

static void readOverwritten(Operation *write) {
  mlir::OpBuilder builder(write);
  if (auto update = llvm::dyn_cast<UpdateOp>(write))
    SliceOp::create(builder, write->getLoc(), update.getValue().getType(), update.getInput(),
                    update.getFirsts(), update.getLengths(), update.getSteps(), update.getPositions(),
                    update.getRanged(), update.getDropped());
  else if (auto scatter = llvm::dyn_cast<ScatterOp>(write))
    GatherOp::create(builder, write->getLoc(), scatter.getValue().getType(), scatter.getInput(),
                     scatter.getIndices(), scatter.getAxes());
}

static void countSteps(LoopOp loop) {
  Location loc = loop.getLoc();
  Value index = loop.getRegion().getArgument(0);
  auto type = llvm::cast<mlir::ShapedType>(index.getType());
  mlir::OpBuilder builder(loop);
  auto number = [&](int64_t value) {
    return ConstantOp::create(builder, loc, type, mlir::DenseElementsAttr::get(type, value)).getResult();
  };
  size_t slot = loop.getInits().size();
  loop.getInitsMutable().append(number(0));
  loop.getRegion().addArgument(type, loc);
  Operation *yield = loop.getRegion().front().getTerminator();
  builder.setInsertionPoint(yield);
  yield->insertOperands(1 + slot, AddOp::create(builder, loc, type, index, number(1)).getResult());

  SmallVector<mlir::Type> types(loop.getResultTypes());
  types.insert(types.begin() + slot, type);
  Operation *twin = withResultTypes(loop, types);
  for (mlir::OpResult result : loop->getResults())
    result.replaceAllUsesWith(twin->getResult(result.getResultNumber() + (result.getResultNumber() >= slot)));
  loop.erase();
}

void prepareLoops(Region &region) {
  region.walk([&](Operation *op) {
    if (auto loop = llvm::dyn_cast<LoopOp>(op); loop && loop.getCondition())
      countSteps(loop);
    else if (llvm::isa<UpdateOp, ScatterOp>(op) && op->getParentOfType<LoopOp>())
      readOverwritten(op);
  });
}

/// Undoing a write of most of a tensor saves little memory, and takes a further pass over it.
static bool writesMostOfTensor(Operation *write) {
  auto whole = llvm::cast<mlir::ShapedType>(write->getOperand(0).getType()),
       part = llvm::cast<mlir::ShapedType>(write->getOperand(1).getType());
  return llvm::isa<UpdateOp>(write) && whole.hasStaticShape() && part.hasStaticShape() &&
         part.getNumElements() > whole.getNumElements() - whole.getNumElements() / 8;
}

Value sourceOfWrites(mlir::OpResult result) {
  Operation *op = result.getOwner();
  size_t number = result.getResultNumber();
  if (llvm::isa<UpdateOp, ScatterOp>(op))
    return writesMostOfTensor(op) ? Value() : op->getOperand(0);
  auto through = [&](Region &region) { return writtenFrom(yieldsOf(region)[number], &region.front()); };
  if (auto branch = llvm::dyn_cast<IfOp>(op)) {
    Value source = through(branch.getOnTrue());
    return source && source == through(branch.getOnFalse()) ? source : Value();
  }
  auto loop = llvm::dyn_cast<LoopOp>(op);
  if (!loop || number >= loop.getInits().size() ||
      through(loop.getRegion()) != loop.getRegion().getArgument(1 + number))
    return {};
  return loop.getInits()[number];
}

Value writtenFrom(Value value, Block *block) {
  while (value && value.getParentBlock() == block && llvm::isa<mlir::OpResult>(value))
    value = sourceOfWrites(llvm::cast<mlir::OpResult>(value));
  return value;
}

Value undoWrite(Operation *write, Value after, GraphBuilder &graph) {
  Value overwritten = write->getPrevNode()->getResult(0);
  if (auto update = llvm::dyn_cast<UpdateOp>(write))
    return graph.update(after, Window::of(update), overwritten);
  auto scatter = llvm::cast<ScatterOp>(write);
  return graph.scatter(after, scatter.getIndices(), scatter.getAxes(), overwritten, false);
}

} // namespace cofactor
