#include "passes/cpu/RuntimeCalls.h"

#include "passes/RegionEdits.h"
#include "passes/cpu/Widener.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace cofactor {

using namespace kernel;
namespace LLVM = mlir::LLVM;
namespace arith = mlir::arith;
namespace func = mlir::func;

/// Gives the ops of `region` the values that `replacement` makes for those from outside it. Its time does not
/// depend on their other uses, of which a constant can have thousands.
static void replaceCaptures(Region &region, llvm::function_ref<Value(Value)> replacement) {
  SmallVector<mlir::OpOperand *> uses;
  region.walk([&](Operation *op) {
    for (mlir::OpOperand &operand : op->getOpOperands())
      if (!region.isAncestor(operand.get().getParentRegion()))
        uses.push_back(&operand);
  });
  llvm::DenseMap<Value, Value> replacements;
  for (mlir::OpOperand *use : uses) {
    Value &known = replacements[use->get()];
    use->set(known = known ? known : replacement(use->get()));
  }
}

static void makeInternal(func::FuncOp function) {
  function.setPrivate();
  function->setAttr("llvm.linkage", LLVM::LinkageAttr::get(function.getContext(), LLVM::Linkage::Internal));
}

/// The values that the body captures go into a closure of 8-byte slots.
static void outline(SpreadOp spread, StringRef name) {
  auto parent = spread->getParentOfType<func::FuncOp>();
  Location loc = spread.getLoc();
  mlir::OpBuilder caller(spread), callee(parent);
  mlir::Type pointer = caller.getType<LLVM::LLVMPointerType>(), i64 = caller.getI64Type();
  auto task =
      func::FuncOp::create(callee, loc, name, callee.getFunctionType({pointer, pointer, i64, i64}, i64));
  makeInternal(task);
  callee.setInsertionPointToEnd(task.addEntryBlock());

  auto atEntry = mlir::OpBuilder::atBlockBegin(&parent.front());
  auto closure = LLVM::AllocaOp::create(atEntry, loc, pointer, i64, emitIndex(atEntry, loc, 1));
  int32_t slots = 0;
  replaceCaptures(spread.getBody(), [&](Value value) -> Value {
    if (auto constant = value.getDefiningOp<arith::ConstantOp>())
      return callee.clone(*constant)->getResult(0);
    auto field = [&, slot = slots++](mlir::OpBuilder &builder, Value base) {
      return LLVM::GEPOp::create(builder, loc, pointer, i64, base, ArrayRef<LLVM::GEPArg>{slot});
    };
    LLVM::StoreOp::create(caller, loc, value, field(caller, closure));
    return LLVM::LoadOp::create(callee, loc, value.getType(), field(callee, task.getArgument(1)));
  });
  closure.setElemType(LLVM::LLVMArrayType::get(i64, slots + 1));
  moveBody(spread.getBody(), callee, task.getArguments().drop_front(2));
  func::ReturnOp::create(callee, loc, emitIndex(callee, loc, 0));

  // Only sizes tell whether a loop is worth sharing, and asking the runtime costs as much as a short one.
  auto number = [&](int64_t value) { return emitIndex(caller, loc, value); };
  auto isAtMost = [&](Value value, int64_t limit) {
    return caller.createOrFold<arith::CmpIOp>(loc, arith::CmpIPredicate::ule, value, number(limit));
  };
  Value count = spread.getCount(), cost = spread.getCost();
  Value isShort = caller.createOrFold<arith::AndIOp>(
      loc, isAtMost(caller.createOrFold<arith::OrIOp>(loc, count, cost), INT32_MAX),
      isAtMost(caller.createOrFold<arith::MulIOp>(loc, count, cost), anyCpu.leastSharedCycles));
  auto alone = [&](mlir::OpBuilder &, Location) {
    auto status =
        func::CallOp::create(caller, loc, task, ValueRange{parent.getArgument(0), closure, number(0), count});
    PropagateOp::create(caller, loc, status.getResult(0));
    mlir::scf::YieldOp::create(caller, loc);
  };
  auto shared = [&](mlir::OpBuilder &, Location) {
    ParallelForOp::create(caller, loc, name, closure, count, cost, spread.getAlign());
    mlir::scf::YieldOp::create(caller, loc);
  };
  mlir::scf::IfOp::create(caller, loc, isShort, alone, shared);
  spread.erase();
}

/// Gives `function` that many pointers as its first arguments, and a status of 0 as its result.
static void takePointers(func::FuncOp function, unsigned count) {
  mlir::OpBuilder builder(function.front().getTerminator());
  mlir::Type pointer = builder.getType<LLVM::LLVMPointerType>();
  for (unsigned index : llvm::seq(count))
    std::ignore = function.insertArgument(index, pointer, nullptr, function.getLoc());
  function.setType(builder.getFunctionType(function.getArgumentTypes(), builder.getI64Type()));
  function.front().getTerminator()->setOperands(emitIndex(builder, function.getLoc(), 0));
}

static void passContext(func::CallOp call, func::FuncOp callee) {
  mlir::OpBuilder builder(call);
  SmallVector<Value> operands = {call->getParentOfType<func::FuncOp>().getArgument(0)};
  llvm::append_range(operands, call.getOperands());
  Value status = func::CallOp::create(builder, call.getLoc(), callee, operands).getResult(0);
  PropagateOp::create(builder, call.getLoc(), status);
  call.erase();
}

void outlineTasks(mlir::ModuleOp module) {
  llvm::StringMap<func::FuncOp> outlined;
  unsigned count = 0;
  for (func::FuncOp function : llvm::to_vector(module.getOps<func::FuncOp>())) {
    bool isEntry = function.getName() == entrySymbol;
    if (!isEntry && !function->hasAttr(outlinedName))
      continue;
    takePointers(function, isEntry ? 2 : 1);
    if (!isEntry)
      makeInternal(outlined[function.getName()] = function);
    function.walk([&](SpreadOp spread) { outline(spread, "cof_task_" + std::to_string(count++)); });
  }
  module.walk([&](func::CallOp call) {
    if (func::FuncOp callee = outlined.lookup(call.getCallee()))
      passContext(call, callee);
  });
}

} // namespace cofactor
