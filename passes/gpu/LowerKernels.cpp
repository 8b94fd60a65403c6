#include "passes/LoopNests.h"
#include "passes/Passes.h"
#include "passes/gpu/Backend.h"
#include "passes/llvm/Conversions.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "llvm/ADT/TypeSwitch.h"

namespace cofactor {

#define GEN_PASS_DEF_LOWERKERNELS
#include "passes/Passes.h.inc"

using namespace kernel;
using gpu::Backend;
using gpu::Coordinate;
namespace LLVM = mlir::LLVM;
namespace upstream = mlir::gpu;

namespace {

class KernelLowering {
public:
  explicit KernelLowering(Backend &backend) : backend(backend), builder(backend.builder), loc(backend.loc) {}

  /// Takes the blocks of `kernel`, which has no structured control flow left.
  void run(upstream::GPUFuncOp kernel);

private:
  Value lower(Operation *op);
  Value lowerAlloc(AllocOp alloc);
  void lowerAtomic(AtomicOp atomic);
  Value lowerShuffle(upstream::ShuffleOp shuffle);
  void lowerExit(ExitOp exit);
  Value element(Value buffer, Value offset, cof_access_t kind);

  Backend &backend;
  mlir::OpBuilder &builder;
  Location loc;
  mlir::Type pointer = builder.getType<LLVM::LLVMPointerType>();
  mlir::IRMapping pointers;
  /// By label. A loop's results are the arguments of its header, so they dominate these blocks from every
  /// exit.
  llvm::DenseMap<uint64_t, Block *> resumptions;
  int64_t sharedBytes = 0;
};

Value KernelLowering::element(Value buffer, Value offset, cof_access_t kind) {
  mlir::Type type = llvm::cast<BufferType>(buffer.getType()).getElementType();
  Value address = LLVM::GEPOp::create(builder, loc, pointer, type, pointers.lookup(buffer),
                                      ArrayRef<LLVM::GEPArg>{offset});
  auto alloc = buffer.getDefiningOp<AllocOp>();
  return alloc && alloc.getSpace() == Space::Local
             ? address
             : backend.access(address, type.getIntOrFloatBitWidth() / 8, kind);
}

Value KernelLowering::lowerAlloc(AllocOp alloc) {
  auto bytes = static_cast<int64_t>(llvm::alignTo(alloc.getStaticBytes().value_or(0), sizeof(int64_t)));
  if (alloc.getSpace() == Space::Shared)
    return backend.sharedMemory(std::exchange(sharedBytes, sharedBytes + bytes), bytes);
  return LLVM::AllocaOp::create(builder, loc, pointer, LLVM::LLVMArrayType::get(builder.getI8Type(), bytes),
                                emitIndex(builder, loc, 1), sizeof(int64_t));
}

void KernelLowering::lowerAtomic(AtomicOp atomic) {
  using Kind = LLVM::AtomicBinOp;
  Combiner combiner = atomic.getCombiner();
  Kind kind = combiner == Combiner::Max               ? Kind::max
              : combiner == Combiner::Min             ? Kind::min
              : combiner == Combiner::UnsignedMax     ? Kind::umax
              : combiner == Combiner::UnsignedMin     ? Kind::umin
              : atomic.getValue().getType().isFloat() ? Kind::fadd
                                                      : Kind::add;
  LLVM::AtomicRMWOp::create(builder, loc, kind, element(atomic.getBuffer(), atomic.getOffset(), COF_ATOMIC),
                            atomic.getValue(), LLVM::AtomicOrdering::monotonic);
}

Value KernelLowering::lowerShuffle(upstream::ShuffleOp shuffle) {
  mlir::Type type = shuffle.getValue().getType();
  mlir::Type bits = builder.getIntegerType(std::max(type.getIntOrFloatBitWidth(), 32U));
  if (type == bits)
    return backend.shuffle(shuffle.getValue(), shuffle.getOffset());
  if (type.isFloat())
    return LLVM::BitcastOp::create(
        builder, loc, type,
        backend.shuffle(LLVM::BitcastOp::create(builder, loc, bits, shuffle.getValue()),
                        shuffle.getOffset()));
  return LLVM::TruncOp::create(
      builder, loc, type,
      backend.shuffle(LLVM::ZExtOp::create(builder, loc, bits, shuffle.getValue()), shuffle.getOffset()));
}

/// What follows the exit stays behind a branch that is never taken.
void KernelLowering::lowerExit(ExitOp exit) {
  Block *before = builder.getInsertionBlock(), *after = before->splitBlock(builder.getInsertionPoint());
  Block *end = exit.getLabel() ? resumptions.at(*exit.getLabel()) : builder.createBlock(after);
  if (!exit.getLabel())
    mlir::func::ReturnOp::create(builder, loc);
  builder.setInsertionPointToEnd(before);
  mlir::cf::CondBranchOp::create(builder, loc, LLVM::ConstantOp::create(builder, loc, builder.getI1Type(), 1),
                                 end, after);
}

/// Returns what replaces the op's first result, if it has one.
Value KernelLowering::lower(Operation *op) {
  auto index = [&](Coordinate which) -> Value {
    return mlir::arith::IndexCastOp::create(builder, loc, builder.getIndexType(), backend.coordinate(which));
  };
  Value result;
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](AllocOp alloc) { pointers.map(alloc.getBuffer(), lowerAlloc(alloc)); })
      .Case([&](LoadOp load) {
        result = LLVM::LoadOp::create(builder, loc, load.getType(),
                                      element(load.getBuffer(), load.getOffset(), COF_READ));
      })
      .Case([&](StoreOp store) {
        LLVM::StoreOp::create(builder, loc, store.getValue(),
                              element(store.getBuffer(), store.getOffset(), COF_WRITE));
      })
      .Case([&](AtomicOp atomic) { lowerAtomic(atomic); })
      .Case([&](ExitOp exit) { lowerExit(exit); })
      .Case([&](ResumeOp) {})
      .Case([&](upstream::ThreadIdOp) { result = index(Coordinate::Thread); })
      .Case([&](upstream::BlockIdOp) { result = index(Coordinate::Block); })
      .Case([&](upstream::GridDimOp) { result = index(Coordinate::Blocks); })
      .Case([&](upstream::BarrierOp) { backend.barrier(); })
      .Case([&](upstream::ShuffleOp shuffle) { result = lowerShuffle(shuffle); })
      .Case([&](upstream::ReturnOp) { mlir::func::ReturnOp::create(builder, loc); })
      .DefaultUnreachable("`--cof-offload` writes no other op");
  return result;
}

void KernelLowering::run(upstream::GPUFuncOp kernel) {
  SmallVector<mlir::Type> types;
  SmallVector<bool> areReadOnly;
  for (Value argument : kernel.getArguments()) {
    bool isBuffer = llvm::isa<BufferType>(argument.getType());
    types.push_back(isBuffer ? pointer : argument.getType());
    areReadOnly.push_back(isBuffer && llvm::all_of(argument.getUsers(), llvm::IsaPred<LoadOp>));
  }
  SmallVector<Value> arguments =
      backend.begin(kernel.getName(), kernel.getKnownBlockSize()->front(), types, areReadOnly);
  for (auto [argument, value] : llvm::zip_equal(kernel.getArguments(), arguments))
    value.getType() == pointer ? pointers.map(argument, value) : argument.replaceAllUsesWith(value);
  Block *entry = builder.getInsertionBlock();
  entry->getOperations().splice(entry->end(), kernel.front().getOperations());
  Region::BlockListType &blocks = kernel.getBody().getBlocks();
  entry->getParent()->getBlocks().splice(entry->getParent()->end(), blocks, std::next(blocks.begin()),
                                         blocks.end());

  SmallVector<Operation *> ops;
  entry->getParent()->walk([&](Operation *op) {
    if (llvm::isa<KernelDialect, upstream::GPUDialect>(op->getDialect()) && !llvm::isa<LibmOp>(op))
      ops.push_back(op);
  });
  for (Operation *op : ops)
    if (auto resume = llvm::dyn_cast<ResumeOp>(op)) {
      assert(op == &op->getBlock()->front() && "it follows a loop directly");
      resumptions[resume.getLabel()] = op->getBlock();
    }
  for (Operation *op : ops) {
    builder.setInsertionPoint(op);
    if (Value replacement = lower(op))
      op->getResult(0).replaceAllUsesWith(replacement);
  }
  for (Operation *op : llvm::reverse(ops))
    op->erase();
}

struct LowerKernels : impl::LowerKernelsBase<LowerKernels> {
  using Base::Base;

  void getDependentDialects(mlir::DialectRegistry &registry) const override {
    registry.insert<LLVM::LLVMDialect, mlir::cf::ControlFlowDialect>();
    if (!simulate)
      gpu::registerNvvm(registry);
  }

  void runOnModule() override {
    mlir::ModuleOp module = getOperation();
    auto kernels = module.lookupSymbol<upstream::GPUModuleOp>("kernels");
    if (!kernels) {
      mlir::emitError(module.getLoc(), "run `--cof-offload` first");
      return signalPassFailure();
    }
    if (mlir::failed(lowerStructuredControlFlow(kernels)))
      return signalPassFailure();
    mlir::OwningOpRef<mlir::ModuleOp> device = mlir::ModuleOp::create(module.getLoc());
    std::unique_ptr<Backend> backend = simulate ? gpu::simulatorBackend(module) : gpu::nvvmBackend(*device);
    for (auto kernel : kernels.getOps<upstream::GPUFuncOp>())
      KernelLowering(*backend).run(kernel);
    kernels.erase();
    if (simulate)
      return;
    gpu::lowerMath(*device);
    bool isLowered = mlir::succeeded(lowerStructuredControlFlow(*device)) &&
                     mlir::succeeded(lowerUpstreamDialects(*device));
    std::optional<std::string> ptx = isLowered ? gpu::assemblePtx(*device, arch) : std::nullopt;
    if (!ptx)
      return signalPassFailure();
    module->setAttr(ptxName, mlir::StringAttr::get(&getContext(), *ptx));
  }
};

} // namespace
} // namespace cofactor
