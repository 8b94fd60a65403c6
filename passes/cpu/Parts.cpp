// LLVM's time for a function grows with the square of its loops, so a large one is cut into parts.
#include "passes/cpu/RuntimeCalls.h"

#include "passes/cpu/Widener.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Transforms/RegionUtils.h"

namespace cofactor {

using namespace kernel;
namespace LLVM = mlir::LLVM;
namespace func = mlir::func;

namespace {

constexpr size_t mostLoopsOfWhole = 400, mostLoopsOfPart = 64, fewestLoopsOfPart = 8;

size_t loopsIn(Operation *root) {
  size_t count = 0;
  root->walk([&](Operation *op) { count += llvm::isa<mlir::scf::ForOp, mlir::scf::WhileOp>(op); });
  return count;
}

bool mayBeOnStack(Value buffer) {
  auto alloc = buffer.getDefiningOp<AllocOp>();
  return alloc && alloc.getStaticBytes().value_or(largestOnStack + 1) <= largestOnStack;
}

/// The memory through which values enter and leave a part.
class Frame {
public:
  Value place(mlir::OpBuilder &builder, Value base, Value value) {
    auto [found, isNew] = offsets.try_emplace(value, words);
    auto vector = llvm::dyn_cast<mlir::VectorType>(value.getType());
    words += !isNew ? 0 : vector ? static_cast<int32_t>(vector.getNumElements()) : 1;
    return LLVM::GEPOp::create(builder, base.getLoc(), base.getType(), builder.getI64Type(), base,
                               ArrayRef<LLVM::GEPArg>{found->second});
  }
  void store(mlir::OpBuilder &builder, Value base, Value value) {
    LLVM::StoreOp::create(builder, base.getLoc(), value, place(builder, base, value), sizeof(int64_t));
  }
  Value load(mlir::OpBuilder &builder, Value base, Value value) {
    return LLVM::LoadOp::create(builder, base.getLoc(), value.getType(), place(builder, base, value),
                                sizeof(int64_t));
  }

  int32_t words = 1;

private:
  llvm::DenseMap<Value, int32_t> offsets;
};

/// What only the whole function can do stays in it: reading its inputs, and holding stack memory for later.
void keepInCaller(Region &part, Operation *call) {
  auto isInside = [&](Operation *op) { return part.isAncestor(op->getParentRegion()); };
  for (Operation &op : llvm::make_early_inc_range(part.front())) {
    auto alloc = llvm::dyn_cast<AllocOp>(op);
    if (llvm::isa<mlir::arith::ConstantOp>(op) ||
        (alloc && mayBeOnStack(alloc) && !llvm::all_of(op.getUsers(), isInside)))
      op.moveBefore(call);
    else if (llvm::isa<FreeOp>(op) && mayBeOnStack(op.getOperand(0)) &&
             !isInside(op.getOperand(0).getDefiningOp()))
      op.moveAfter(call);
  }
  part.walk([&](Operation *op) {
    if (llvm::isa<InputOp, InputDimOp>(op))
      op->moveBefore(call);
  });
}

void outline(Block::iterator begin, Block::iterator end, const std::string &name) {
  auto whole = begin->getParentOfType<func::FuncOp>();
  Location loc = begin->getLoc();
  mlir::OpBuilder caller(&*end), callee(whole);
  mlir::Type pointer = caller.getType<LLVM::LLVMPointerType>();
  auto part = func::FuncOp::create(callee, loc, name,
                                   callee.getFunctionType({pointer, pointer}, callee.getI64Type()));
  part.setPrivate();
  part->setAttr("llvm.linkage", callee.getAttr<LLVM::LinkageAttr>(LLVM::Linkage::Internal));
  Block *body = part.addEntryBlock();
  body->getOperations().splice(body->end(), end->getBlock()->getOperations(), begin, end);

  auto atEntry = mlir::OpBuilder::atBlockBegin(&whole.front());
  auto memory =
      LLVM::AllocaOp::create(atEntry, loc, pointer, caller.getI64Type(), emitIndex(atEntry, loc, 1));
  auto call = func::CallOp::create(caller, loc, part, ValueRange{whole.getArgument(0), memory});
  CallOp::create(caller, loc, mlir::Type(), "propagate", call.getResult(0), ArrayRef<int64_t>());
  keepInCaller(part.getBody(), call);

  Frame frame;
  llvm::SetVector<Value> captured;
  part.walk([&](Operation *op) {
    for (Value operand : op->getOperands())
      if (!part.getBody().isAncestor(operand.getParentRegion()))
        captured.insert(operand);
  });
  mlir::OpBuilder before(call);
  callee.setInsertionPointToEnd(body);
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(*body))) {
    for (Value result : op->getResults()) {
      auto isOutside = [&](mlir::OpOperand &use) { return !part->isAncestor(use.getOwner()); };
      if (llvm::any_of(result.getUses(), isOutside)) {
        frame.store(callee, part.getArgument(1), result);
        result.replaceUsesWithIf(frame.load(caller, memory, result), isOutside);
      }
    }
  }
  func::ReturnOp::create(callee, loc, emitIndex(callee, loc, 0));
  auto first = mlir::OpBuilder::atBlockBegin(body);
  for (Value value : captured) {
    auto constant = value.getDefiningOp<mlir::arith::ConstantOp>();
    if (!constant)
      frame.store(before, memory, value);
    mlir::replaceAllUsesInRegionWith(value,
                                     constant ? first.clone(*constant)->getResult(0)
                                              : frame.load(first, part.getArgument(1), value),
                                     part.getBody());
  }
  memory.setElemType(LLVM::LLVMArrayType::get(caller.getI64Type(), frame.words));
}

void split(Block &block, size_t &parts) {
  SmallVector<std::pair<Operation *, Operation *>> runs;
  Operation *first = nullptr;
  size_t loops = 0;
  auto endRun = [&](Operation *next) {
    if (std::exchange(loops, 0) >= fewestLoopsOfPart)
      runs.emplace_back(first, next->getPrevNode());
    first = nullptr;
  };
  for (Operation &op : block.without_terminator()) {
    size_t own = loopsIn(&op);
    if (loops + own > mostLoopsOfPart || llvm::isa<LLVM::AllocaOp>(op))
      endRun(&op);
    if (own > mostLoopsOfPart) {
      for (Region &region : op.getRegions())
        llvm::for_each(region, [&](Block &inner) { split(inner, parts); });
    } else if (!llvm::isa<LLVM::AllocaOp>(op)) {
      first = first ? first : &op;
      loops += own;
    }
  }
  endRun(block.getTerminator());
  for (auto [from, to] : runs)
    outline(from->getIterator(), std::next(to->getIterator()), "cof_part_" + std::to_string(parts++));
}

} // namespace

void splitLargeFunctions(mlir::ModuleOp module) {
  size_t parts = 0;
  for (func::FuncOp function : llvm::to_vector(module.getOps<func::FuncOp>()))
    if (loopsIn(function) > mostLoopsOfWhole)
      split(function.front(), parts);
}

} // namespace cofactor
