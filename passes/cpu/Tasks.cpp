#include "passes/cpu/RuntimeCalls.h"

#include "passes/cpu/Widener.h"
#include "passes/rewrite/Surgery.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Transforms/RegionUtils.h"

namespace cofactor {

using namespace kernel;
namespace LLVM = mlir::LLVM;
namespace func = mlir::func;

/// The values that the body captures go into a closure of 8-byte slots.
static void outline(SpreadOp spread, StringRef name) {
  auto parent = spread->getParentOfType<func::FuncOp>();
  Location loc = spread.getLoc();
  mlir::OpBuilder caller(spread), callee(parent);
  mlir::Type pointer = caller.getType<LLVM::LLVMPointerType>(), i64 = caller.getI64Type();
  auto task =
      func::FuncOp::create(callee, loc, name, callee.getFunctionType({pointer, pointer, i64, i64}, i64));
  task.setPrivate();
  task->setAttr("llvm.linkage", callee.getAttr<LLVM::LinkageAttr>(LLVM::Linkage::Internal));
  callee.setInsertionPointToEnd(task.addEntryBlock());

  llvm::SetVector<Value> captured;
  mlir::getUsedValuesDefinedAbove(spread.getBody(), captured);
  auto atEntry = mlir::OpBuilder::atBlockBegin(&parent.front());
  Value slots = emitIndex(atEntry, loc, static_cast<int64_t>(captured.size()) + 1);
  Value closure = LLVM::AllocaOp::create(atEntry, loc, pointer, i64, slots);
  for (auto [slot, value] : llvm::enumerate(captured)) {
    auto field = [&](mlir::OpBuilder &builder, Value base) {
      return LLVM::GEPOp::create(builder, loc, pointer, i64, base,
                                 ArrayRef<LLVM::GEPArg>{static_cast<int32_t>(slot)});
    };
    Value inside;
    if (auto constant = value.getDefiningOp<mlir::arith::ConstantOp>()) {
      inside = callee.clone(*constant)->getResult(0);
    } else {
      LLVM::StoreOp::create(caller, loc, value, field(caller, closure));
      inside = LLVM::LoadOp::create(callee, loc, value.getType(), field(callee, task.getArgument(1)));
    }
    mlir::replaceAllUsesInRegionWith(value, inside, spread.getBody());
  }
  moveBody(spread.getBody(), callee, task.getArguments().drop_front(2));
  func::ReturnOp::create(callee, loc, emitIndex(callee, loc, 0));

  SmallVector<Value> arguments = {func::ConstantOp::create(caller, loc, task.getFunctionType(), name),
                                  closure, spread.getCount(), spread.getCost(),
                                  emitIndex(caller, loc, static_cast<int64_t>(spread.getAlign()))};
  arguments[0] = mlir::UnrealizedConversionCastOp::create(caller, loc, pointer, arguments[0]).getResult(0);
  CallOp::create(caller, loc, mlir::Type(), "parallel_for", arguments, ArrayRef<int64_t>());
  spread.erase();
}

void outlineTasks(mlir::ModuleOp module) {
  auto entry = module.lookupSymbol<func::FuncOp>(entrySymbol);
  mlir::OpBuilder builder(entry.front().getTerminator());
  mlir::Type pointer = builder.getType<LLVM::LLVMPointerType>();
  entry.setType(builder.getFunctionType({pointer, pointer}, builder.getI64Type()));
  entry.front().addArguments({pointer, pointer}, {entry.getLoc(), entry.getLoc()});
  entry.front().getTerminator()->setOperands(emitIndex(builder, entry.getLoc(), 0));

  unsigned count = 0;
  entry.walk([&](SpreadOp spread) { outline(spread, "cof_task_" + std::to_string(count++)); });
}

} // namespace cofactor
