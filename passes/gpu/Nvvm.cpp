// A kernel in the `nvvm` dialect.
#include "passes/gpu/Backend.h"
#include "passes/gpu/Extents.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"

namespace cofactor::gpu {

namespace LLVM = mlir::LLVM;
namespace NVVM = mlir::NVVM;
namespace func = mlir::func;

namespace {

class Nvvm : public Backend {
public:
  using Backend::Backend;

  SmallVector<Value> begin(StringRef name, int64_t threads, mlir::TypeRange arguments,
                           ArrayRef<bool> areReadOnly) override {
    builder.setInsertionPointToEnd(module.getBody());
    auto function = func::FuncOp::create(builder, loc, name, builder.getFunctionType(arguments, {}));
    function->setAttr(NVVM::NVVMDialect::getKernelFuncAttrName(), builder.getUnitAttr());
    function->setAttr(NVVM::NVVMDialect::getMaxntidAttrName(),
                      builder.getDenseI32ArrayAttr({static_cast<int32_t>(threads)}));
    // Of a buffer that is written, `noalias` would let LLVM move loads past a barrier.
    for (auto [i, isReadOnly] : llvm::enumerate(areReadOnly))
      if (isReadOnly)
        for (StringRef promise : {"llvm.noalias", "llvm.readonly"})
          function.setArgAttr(i, promise, builder.getUnitAttr());
    builder.setInsertionPointToEnd(function.addEntryBlock());
    return SmallVector<Value>(function.getArguments());
  }

  Value coordinate(Coordinate which) override {
    Value value = which == Coordinate::Thread  ? Value(NVVM::ThreadIdXOp::create(builder, loc, i32))
                  : which == Coordinate::Block ? Value(NVVM::BlockIdXOp::create(builder, loc, i32))
                                               : Value(NVVM::GridDimXOp::create(builder, loc, i32));
    return LLVM::ZExtOp::create(builder, loc, i64, value);
  }

  Value sharedMemory(int64_t, int64_t bytes) override {
    constexpr unsigned sharedSpace = 3;
    auto atStart = mlir::OpBuilder::atBlockBegin(module.getBody());
    auto global = LLVM::GlobalOp::create(
        atStart, loc, LLVM::LLVMArrayType::get(builder.getI8Type(), std::max<int64_t>(bytes, 1)), false,
        LLVM::Linkage::Internal, "shared_" + std::to_string(++globals), nullptr, sizeof(int64_t),
        sharedSpace);
    return LLVM::AddrSpaceCastOp::create(builder, loc, builder.getType<LLVM::LLVMPointerType>(),
                                         LLVM::AddressOfOp::create(builder, loc, global));
  }

  Value access(Value address, int64_t, cof_access_t) override { return address; }

  void barrier() override { NVVM::Barrier0Op::create(builder, loc); }

  Value shuffle(Value bits, Value mask) override {
    if (bits.getType() == i32)
      return NVVM::ShflOp::create(builder, loc, i32, number(i32, -1), bits, mask, number(i32, warpSize - 1),
                                  NVVM::ShflKind::bfly, nullptr);
    auto half = [&](Value source) -> Value {
      return LLVM::ZExtOp::create(builder, loc, i64,
                                  shuffle(LLVM::TruncOp::create(builder, loc, i32, source), mask));
    };
    Value shift = number(i64, 32), low = half(bits),
          high = half(LLVM::LShrOp::create(builder, loc, bits, shift));
    return LLVM::OrOp::create(builder, loc, low, LLVM::ShlOp::create(builder, loc, high, shift));
  }

private:
  Value number(mlir::Type type, int64_t value) { return LLVM::ConstantOp::create(builder, loc, type, value); }

  mlir::Type i32 = builder.getI32Type(), i64 = builder.getI64Type();
  size_t globals = 0;
};

} // namespace

std::unique_ptr<Backend> nvvmBackend(mlir::ModuleOp module) { return std::make_unique<Nvvm>(module); }

void registerNvvm(mlir::DialectRegistry &registry) {
  mlir::registerBuiltinDialectTranslation(registry);
  mlir::registerLLVMDialectTranslation(registry);
  mlir::registerNVVMDialectTranslation(registry);
}

} // namespace cofactor::gpu
