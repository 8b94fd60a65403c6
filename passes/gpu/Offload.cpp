#include "cofactor/abi.h"
#include "passes/Passes.h"
#include "passes/RegionEdits.h"
#include "passes/gpu/Placement.h"
#include "passes/gpu/ThreadGroup.h"
#include "passes/gpu/Tiles.h"
#include "runtime/routines/Routine.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Transforms/RegionUtils.h"

namespace cofactor {

#define GEN_PASS_DEF_OFFLOAD
#include "passes/Passes.h.inc"

using namespace gpu;

namespace {

/// Where scalars wait on the device from one kernel to the next: a buffer for each dtype.
class Slots {
public:
  explicit Slots(Block &entry) : entry(entry) {}

  std::pair<Buffer, int64_t> of(Scalar scalar) {
    auto &[buffer, count] = buffers[scalar.dtype];
    Emitter e(mlir::OpBuilder::atBlockBegin(&entry), entry.getParentOp()->getLoc());
    if (!count)
      buffer = e.allocateElements(scalar.dtype, {});
    auto [found, isNew] = positions.try_emplace(carrierOf(scalar.value), count);
    count += isNew;
    return {buffer, found->second};
  }

  void finish() {
    for (auto &[dtype, slots] : buffers) {
      auto alloc = slots.first.value.getDefiningOp<AllocOp>();
      alloc.getSizesMutable().assign(
          Emitter(mlir::OpBuilder(alloc), alloc.getLoc()).integer(slots.second).value);
    }
  }

private:
  Block &entry;
  std::map<DType, std::pair<Buffer, int64_t>> buffers;
  llvm::DenseMap<Value, int64_t> positions;
};

/// Writes the host's program anew. Small statements wait, and go into one kernel when something must follow
/// them.
class HostWriter {
public:
  HostWriter(mlir::ModuleOp module, Block &source, Block &target)
      : placement(source), host(mlir::OpBuilder::atBlockEnd(&target), module.getLoc()),
        program(module, host, placement.hasDeviceChecks()), slots(target) {
    write(source);
    for (Operation *result : results)
      host.builder.clone(*result, onHost);
    mlir::func::ReturnOp::create(host.builder, host.loc);
    slots.finish();
    program.finish();
  }

private:
  /// A value, and the one whose slot it goes to.
  using Move = std::pair<Value, Value>;

  void write(Block &block);
  void writeOnHost(Operation *op);
  void writeCall(CallOp call);
  void writeProduct(CallOp product);
  void writeControl(Operation *op);
  void writeSmall(Operation *op);
  void writeGrid(ParallelOp op);
  /// Launches what waits. `carrier` is the loop or the terminator that comes next, if any.
  void flush(Operation *carrier = nullptr);
  void launchWaiting(ArrayRef<Operation *> ownBuffers, ArrayRef<Move> moves);
  void capture(ThreadGroup &group, KernelWriter &kernel, Value value);
  void captureAll(ThreadGroup &group, KernelWriter &kernel, Operation *op);
  void fetch(Value value, Buffer buffer, Scalar offset);
  bool isWaiting(Operation *user) const {
    return !waiting.empty() && waiting.contains(waiting.front()->getBlock()->findAncestorOpInBlock(*user));
  }

  Placement placement;
  Emitter host;
  DeviceProgram program;
  Slots slots;
  mlir::IRMapping onHost;
  llvm::SetVector<Operation *> waiting, allocations;
  SmallVector<FreeOp> releases;
  /// They need their buffers, so they come last.
  SmallVector<Operation *> results;
};

void HostWriter::capture(ThreadGroup &group, KernelWriter &kernel, Value value) {
  if (group.values.contains(value))
    return;
  Operation *op = value.getDefiningOp();
  if (!placement.isOnDevice(value))
    return group.values.map(value, kernel.import(onHost.lookup(value)));
  if (op && placement.of(op) == Place::Repeated) {
    captureAll(group, kernel, op);
    return group.emit(op);
  }
  auto [buffer, position] = slots.of(host.wrap(value));
  group.values.map(
      value, kernel.e.load({kernel.import(buffer.value), buffer.dtype}, kernel.e.integer(position)).value);
}

void HostWriter::captureAll(ThreadGroup &group, KernelWriter &kernel, Operation *op) {
  llvm::SetVector<Value> used(llvm::from_range, op->getOperands());
  mlir::getUsedValuesDefinedAbove(op->getRegions(), used);
  for (Value value : used)
    capture(group, kernel, value);
}

void noteStatement(const KernelWriter &kernel, Operation *statement, const llvm::Twine &words) {
  statement->walk<mlir::WalkOrder::PreOrder>([&](Operation *op) {
    auto loop = llvm::dyn_cast<ParallelOp>(op);
    if (loop && loop.getAlgorithm()) {
      kernel.note(op->getLoc(), words + ": `" + *loop.getAlgorithm() + "`");
      return mlir::WalkResult::skip();
    }
    if (isWide(op) || llvm::isa<mlir::scf::ForOp, mlir::scf::WhileOp>(op))
      kernel.note(op->getLoc(), words);
    return mlir::WalkResult::advance();
  });
}

void HostWriter::launchWaiting(ArrayRef<Operation *> ownBuffers, ArrayRef<Move> moves) {
  // One thread keeps small tensors in registers, and needs no barriers.
  constexpr double widestOfThread = 16;
  double width = 1;
  for (Operation *op : waiting)
    width = std::max({width, widestInside(op), isWide(op) ? mostOf(op->getOperands()) : 1});
  KernelWriter kernel(program, waiting.empty() ? host.loc : waiting.back()->getLoc(),
                      width <= widestOfThread ? 1 : threadsFor(width));
  ThreadGroup group(kernel, onHost, kernel.threads > 1);
  llvm::for_each(ownBuffers, [&](Operation *alloc) { group.emit(alloc); });
  for (Operation *op : waiting) {
    captureAll(group, kernel, op);
    group.emit(op);
    noteStatement(kernel, op,
                  kernel.threads == 1 ? "one thread"
                                      : "one block of " + std::to_string(kernel.threads) + " threads");
  }
  for (const Move &move : moves)
    capture(group, kernel, move.first);
  if (!moves.empty())
    group.finish([&] {
      for (auto [value, owner] : moves) {
        auto [buffer, position] = slots.of(host.wrap(owner));
        kernel.e.store({kernel.import(buffer.value), buffer.dtype}, kernel.e.integer(position),
                       kernel.e.wrap(group.values.lookup(value)));
      }
    });
  kernel.launch(host.integer(1));
}

void HostWriter::flush(Operation *carrier) {
  SmallVector<Move> moves;
  for (Operation *op : waiting)
    for (Value result : op->getResults())
      if (placement.isNeededOnHost(result) || llvm::any_of(result.getUsers(), [&](Operation *user) {
            return user != carrier && !isWaiting(user);
          }))
        moves.emplace_back(result, result);
  if (carrier) {
    Operation *control = carrier->getNumRegions() ? carrier : carrier->getParentOp();
    for (auto [value, result] : llvm::zip(carriedOperands(carrier), control->getResults()))
      if (placement.isOnDevice(result) && carrierOf(value) != result)
        moves.emplace_back(value, result);
    for (Value operand : carrier->getOperands())
      if (placement.isOnDevice(operand))
        onHost.map(operand, host.constant(host.builder.getZeroAttr(operand.getType()), DType::I64).value);
  }

  SmallVector<Operation *> own, later;
  for (Operation *op : allocations) {
    auto alloc = llvm::cast<AllocOp>(op);
    auto isUsedHere = [&](Operation *user) { return isWaiting(user); };
    if (llvm::none_of(op->getUsers(), isUsedHere))
      later.push_back(op);
    else if (!alloc.getResultIndex() && llvm::all_of(op->getUsers(), [&](Operation *user) {
               return isUsedHere(user) || llvm::isa<FreeOp>(user);
             }))
      own.push_back(op);
    else
      host.builder.clone(*op, onHost);
  }
  if (!waiting.empty() || !moves.empty())
    launchWaiting(own, moves);
  for (FreeOp release : std::exchange(releases, {})) {
    if (onHost.contains(release.getBuffer()))
      host.builder.clone(*release, onHost);
    else
      llvm::erase(later, release.getBuffer().getDefiningOp());
  }
  for (Operation *op : later)
    host.builder.clone(*op, onHost);
  waiting.clear();
  allocations.clear();
}

void HostWriter::fetch(Value value, Buffer buffer, Scalar offset) {
  Value element =
      FetchOp::create(host.builder, host.loc, llvm::cast<BufferType>(buffer.value.getType()).getElementType(),
                      buffer.value, offset.value);
  onHost.map(value, host.wrap(element).as(host.wrap(value).dtype).value);
}

void HostWriter::writeSmall(Operation *op) {
  if (auto load = llvm::dyn_cast<LoadOp>(op);
      load && placement.isNeededOnHost(load) && !placement.isOnDevice(load.getOffset())) {
    flush();
    return fetch(load, {onHost.lookup(load.getBuffer())}, host.wrap(onHost.lookup(load.getOffset())));
  }
  // A launch takes only so many arguments, and a long kernel is slow to assemble.
  constexpr size_t mostStatements = 512;
  waiting.insert(op);
  if (waiting.size() >= mostStatements)
    flush();
  for (Value result : op->getResults()) {
    if (placement.isNeededOnHost(result)) {
      flush();
      auto [buffer, position] = slots.of(host.wrap(result));
      fetch(result, buffer, host.integer(position));
    }
  }
}

void HostWriter::writeGrid(ParallelOp op) {
  flush();
  constexpr int64_t defaultBlockSize = 128;
  auto blockSize = op->getAttrOfType<mlir::IntegerAttr>(blocksName);
  KernelWriter kernel(program, op.getLoc(), blockSize ? blockSize.getInt() : defaultBlockSize);
  ThreadGroup group(kernel, onHost, blockSize != nullptr);
  captureAll(group, kernel, op);
  group.emitGridLoop(op);
  noteStatement(kernel, op,
                blockSize ? "a block of " + std::to_string(kernel.threads) + " threads for each iteration"
                          : "a thread for each iteration");
  Scalar count = host.integer(1);
  for (Value size : op.getSizes())
    count = count * maximum(host.wrap(onHost.lookup(size)), 0);
  kernel.launch(blockSize ? count : partsIn(count, host.integer(kernel.threads)));
}

void HostWriter::writeCall(CallOp call) {
  if (call.getRoutine() == Routine::Gemm)
    return writeProduct(call);
  const RoutineRecord &record = recordOf(call.getRoutine());
  StringRef name = record.name;
  if (record.hasGpuFunction)
    mlir::emitRemark(call.getLoc()) << "kernel: cuSOLVER or cuBLAS for a large `" << name << "`, if present";
  if (record.fallback == RoutineRecord::Fallback::Host)
    mlir::emitRemark(call.getLoc()) << "kernel: none for `" << name << "`, which the host computes on copies";
  host.builder.clone(*call, onHost);
}

/// The fallback of a product is a tiled kernel, which only the host can launch.
void HostWriter::writeProduct(CallOp product) {
  Scalar declined = host.integer(1, DType::Bool);
  if (constantOf(product.getArgument(GemmParameter::semiring)[0]) == COF_REAL) {
    mlir::emitRemark(product.getLoc()) << "kernel: cuBLAS for a large product, if present";
    auto arguments =
        llvm::map_to_vector(product.getArguments(), [&](Value value) { return onHost.lookup(value); });
    declined =
        host.wrap(CallOp::create(host.builder, host.loc, host.builder.getI1Type(), Routine::Gemm, arguments)
                      .getDeclined());
  }
  host.when(declined, [&] { launchTiledProduct(program, product, onHost); });
}

void HostWriter::writeOnHost(Operation *op) {
  if (auto alloc = llvm::dyn_cast<AllocOp>(op); alloc && !alloc.getSpace())
    return (void)allocations.insert(op);
  if (auto release = llvm::dyn_cast<FreeOp>(op);
      release && (!waiting.empty() || !onHost.contains(release.getBuffer())))
    return releases.push_back(release);
  // The first fault in the source is the one to report.
  auto mayFail = [](Operation *statement) { return anyOp(statement, llvm::IsaPred<CheckOp>); };
  if (op->hasTrait<CallsRuntime>() || (mayFail(op) && llvm::any_of(waiting, mayFail)))
    flush();
  host.loc = op->getLoc();
  if (auto call = llvm::dyn_cast<CallOp>(op))
    writeCall(call);
  else if (llvm::isa<ResultOp>(op))
    results.push_back(op);
  else
    host.builder.clone(*op, onHost);
}

void HostWriter::writeControl(Operation *op) {
  flush(op);
  cloneControl(host.builder, op, onHost, [&](Block &block) { write(block); });
}

void HostWriter::write(Block &block) {
  for (Operation &op : block.without_terminator()) {
    host.loc = op.getLoc();
    switch (placement.of(&op)) {
    case Place::Host:
      writeOnHost(&op);
      break;
    case Place::HostControl:
      writeControl(&op);
      break;
    case Place::OneBlock:
      writeSmall(&op);
      break;
    case Place::Grid:
      writeGrid(llvm::cast<ParallelOp>(op));
      break;
    case Place::Repeated:
      break;
    }
  }
  flush(block.getTerminator());
}

struct Offload : impl::OffloadBase<Offload> {
  void getDependentDialects(mlir::DialectRegistry &registry) const override {
    registry.insert<mlir::gpu::GPUDialect>();
  }

  void runOnModule() override {
    mlir::ModuleOp module = getOperation();
    auto source = module.lookupSymbol<mlir::func::FuncOp>(entrySymbol);
    auto isUnmapped = [](Operation *op) {
      if (op->hasAttr(oneBlockName) || op->hasAttr(blocksName) || op->hasAttr(threadsName))
        return mlir::WalkResult::skip();
      return isWide(op) || llvm::isa<CopyOp, SpreadOp>(op) ? mlir::WalkResult::interrupt()
                                                           : mlir::WalkResult::advance();
    };
    if (!source || source.isDeclaration() ||
        source.walk<mlir::WalkOrder::PreOrder>(isUnmapped).wasInterrupted()) {
      mlir::emitError(module.getLoc(), "run `--cof-fuse`, `--cof-plan-memory` and `--cof-map-to-grid` first");
      return signalPassFailure();
    }
    auto target = mlir::OpBuilder(source).cloneWithoutRegions(source);
    HostWriter writer(module, source.front(), *target.addEntryBlock());
    source.erase();
    removeUnusedOps(*module.getBody());
  }
};

} // namespace
} // namespace cofactor
