// LLVM's time for a function grows with the square of its loops, so a large one is cut into parts.
#include "passes/cpu/RuntimeCalls.h"

#include "passes/cpu/Widener.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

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

/// The memory through which values enter and leave the parts of one function. What one part leaves there the
/// next takes from there, so the function itself holds few values.
class Frame {
public:
  explicit Frame(func::FuncOp whole) {
    auto atEntry = mlir::OpBuilder::atBlockBegin(&whole.front());
    memory = LLVM::AllocaOp::create(atEntry, whole.getLoc(), atEntry.getType<LLVM::LLVMPointerType>(),
                                    atEntry.getI64Type(), emitIndex(atEntry, whole.getLoc(), 1));
  }

  void store(mlir::OpBuilder &builder, Value base, Value value) {
    auto vector = llvm::dyn_cast<mlir::VectorType>(value.getType());
    if (offsets.try_emplace(value, words).second)
      words += vector ? static_cast<int32_t>(vector.getNumElements()) : 1;
    memory.setElemType(LLVM::LLVMArrayType::get(builder.getI64Type(), words));
    LLVM::StoreOp::create(builder, base.getLoc(), value, place(builder, base, value), sizeof(int64_t));
  }
  Value load(mlir::OpBuilder &builder, Value base, Value value) {
    Value loaded = LLVM::LoadOp::create(builder, base.getLoc(), value.getType(), place(builder, base, value),
                                        sizeof(int64_t));
    int32_t offset = offsets.at(value);
    offsets[loaded] = offset;
    if (base == memory)
      fetched.insert(loaded);
    return loaded;
  }
  /// Whether the function has the value from the frame.
  bool holds(Value value) const { return fetched.contains(value); }

  LLVM::AllocaOp memory;

private:
  Value place(mlir::OpBuilder &builder, Value base, Value value) const {
    return LLVM::GEPOp::create(builder, base.getLoc(), base.getType(), builder.getI64Type(), base,
                               ArrayRef<LLVM::GEPArg>{offsets.at(value)});
  }

  int32_t words = 1;
  llvm::DenseMap<Value, int32_t> offsets;
  llvm::DenseSet<Value> fetched;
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

void outline(Block::iterator begin, Block::iterator end, const std::string &name, Frame &frame) {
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

  Value memory = frame.memory;
  auto call = func::CallOp::create(caller, loc, part, ValueRange{whole.getArgument(0), memory});
  CallOp::create(caller, loc, mlir::Type(), "propagate", call.getResult(0), ArrayRef<int64_t>());
  keepInCaller(part.getBody(), call);

  mlir::OpBuilder before(call);
  auto own = llvm::to_vector(llvm::make_pointer_range(*body));
  callee.setInsertionPointToStart(body);
  replaceCaptures(part.getBody(), [&](Value value) {
    if (auto constant = value.getDefiningOp<mlir::arith::ConstantOp>())
      return Value(callee.clone(*constant)->getResult(0));
    if (!frame.holds(value))
      frame.store(before, memory, value);
    return frame.load(callee, part.getArgument(1), value);
  });
  callee.setInsertionPointToEnd(body);
  for (Operation *op : own) {
    for (Value result : op->getResults()) {
      auto isOutside = [&](mlir::OpOperand &use) { return !part->isAncestor(use.getOwner()); };
      if (llvm::any_of(result.getUses(), isOutside)) {
        frame.store(callee, part.getArgument(1), result);
        result.replaceUsesWithIf(frame.load(caller, memory, result), isOutside);
      }
    }
  }
  func::ReturnOp::create(callee, loc, emitIndex(callee, loc, 0));
}

void split(Block &block, size_t &parts, Frame &frame) {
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
        llvm::for_each(region, [&](Block &inner) { split(inner, parts, frame); });
    } else if (!llvm::isa<LLVM::AllocaOp>(op)) {
      first = first ? first : &op;
      loops += own;
    }
  }
  endRun(block.getTerminator());
  for (auto [from, to] : runs)
    outline(from->getIterator(), std::next(to->getIterator()), "cof_part_" + std::to_string(parts++), frame);
}

} // namespace

void splitLargeFunctions(mlir::ModuleOp module) {
  size_t parts = 0;
  for (func::FuncOp function : llvm::to_vector(module.getOps<func::FuncOp>()))
    if (loopsIn(function) > mostLoopsOfWhole) {
      Frame frame(function);
      split(function.front(), parts, frame);
    }
}

} // namespace cofactor
