// A kernel as the code of one simulated thread, which asks the runtime wherever a real one has an
// instruction.
#include "passes/LoopNests.h"
#include "passes/gpu/Backend.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace cofactor::gpu {
namespace {

namespace LLVM = mlir::LLVM;

class Simulator : public Backend {
public:
  using Backend::Backend;

  SmallVector<Value> begin(StringRef name, int64_t, mlir::TypeRange arguments, ArrayRef<bool>) override {
    builder.setInsertionPointToEnd(module.getBody());
    auto function =
        mlir::func::FuncOp::create(builder, loc, name, builder.getFunctionType({pointer, pointer}, {}));
    function.setPrivate();
    function->setAttr("llvm.linkage", builder.getAttr<LLVM::LinkageAttr>(LLVM::Linkage::Internal));
    builder.setInsertionPointToEnd(function.addEntryBlock());
    thread = function.getArgument(0);
    table = field(pointer, thread, offsetof(cof_sim_thread_t, table));
    SmallVector<Value> values;
    for (mlir::Type type : arguments)
      values.push_back(field(type, function.getArgument(1), values.size() * sizeof(int64_t)));
    return values;
  }

  Value coordinate(Coordinate which) override {
    return field(i64, thread,
                 which == Coordinate::Thread  ? offsetof(cof_sim_thread_t, thread)
                 : which == Coordinate::Block ? offsetof(cof_sim_thread_t, block)
                                              : offsetof(cof_sim_thread_t, blocks));
  }

  Value sharedMemory(int64_t offset, int64_t) override {
    return bytesInto(field(pointer, thread, offsetof(cof_sim_thread_t, shared)), offset);
  }

  Value access(Value address, int64_t bytes, cof_access_t kind) override {
    return call(offsetof(cof_sim_table_t, access), pointer,
                {address, emitIndex(builder, loc, bytes), emitIndex(builder, loc, kind)});
  }

  void barrier() override {
    call(offsetof(cof_sim_table_t, barrier), builder.getType<LLVM::LLVMVoidType>(),
         emitIndex(builder, loc, ++barriers));
  }

  Value shuffle(Value bits, Value mask) override {
    auto widened = [&](Value value) {
      return value.getType() == i64 ? value : LLVM::ZExtOp::create(builder, loc, i64, value);
    };
    Value other = call(offsetof(cof_sim_table_t, shuffle), i64, {widened(bits), widened(mask)});
    return bits.getType() == i64 ? other : LLVM::TruncOp::create(builder, loc, bits.getType(), other);
  }

private:
  Value bytesInto(Value base, size_t offset) {
    return LLVM::GEPOp::create(builder, loc, pointer, builder.getI8Type(), base,
                               ArrayRef<LLVM::GEPArg>{static_cast<int32_t>(offset)});
  }
  Value field(mlir::Type type, Value base, size_t offset) {
    return LLVM::LoadOp::create(builder, loc, type, bytesInto(base, offset));
  }
  Value call(size_t entry, mlir::Type result, ValueRange arguments) {
    SmallVector<Value> operands = {field(pointer, table, entry), thread};
    llvm::append_range(operands, arguments);
    auto types = llvm::to_vector(ValueRange(operands).drop_front().getTypes());
    return LLVM::CallOp::create(builder, loc, LLVM::LLVMFunctionType::get(result, types), operands)
        .getResult();
  }

  mlir::Type pointer = builder.getType<LLVM::LLVMPointerType>(), i64 = builder.getI64Type();
  Value thread, table;
  int64_t barriers = 0;
};

} // namespace

std::unique_ptr<Backend> simulatorBackend(mlir::ModuleOp module) {
  return std::make_unique<Simulator>(module);
}

} // namespace cofactor::gpu
