#include "passes/gpu/KernelWriter.h"

#include "cofactor/abi.h"
#include "dialects/cof/Diagnostics.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace cofactor::gpu {

namespace upstream = mlir::gpu;

DeviceProgram::DeviceProgram(mlir::ModuleOp module, Emitter &host, bool mayFail)
    : host(host), module(module), mayFail(mayFail) {
  auto builder = mlir::OpBuilder::atBlockEnd(module.getBody());
  kernels = upstream::GPUModuleOp::create(builder, module.getLoc(), "kernels").getBody();
}

void DeviceProgram::finish() { module->setAttr(messagesName, host.builder.getStringAttr(messages)); }

static Block *startKernel(Block *kernels, Location loc, StringRef name, int64_t threads) {
  auto builder = mlir::OpBuilder::atBlockEnd(kernels);
  mlir::Type i64 = builder.getI64Type();
  auto function = upstream::GPUFuncOp::create(
      builder, loc, name, builder.getFunctionType({builder.getType<BufferType>(i64), i64}, {}));
  function->setAttr(upstream::GPUDialect::getKernelFuncAttrName(), builder.getUnitAttr());
  function.setKnownBlockSize(ArrayRef<int32_t>{static_cast<int32_t>(threads), 1, 1});
  return &function.front();
}

template <typename Op>
static Scalar coordinate(Emitter &e) {
  Value index = Op::create(e.builder, e.loc, upstream::Dimension::x);
  return e.wrap(
      mlir::arith::IndexCastOp::create(e.builder, e.loc, e.builder.getI64Type(), index).getResult());
}

KernelWriter::KernelWriter(DeviceProgram &program, Location loc, int64_t threads)
    : threads(threads), program(program), name("kernel_" + std::to_string(++program.count)),
      entry(startKernel(program.kernels, loc, name, threads)), e(mlir::OpBuilder::atBlockEnd(entry), loc),
      thread(threads == 1 ? e.integer(0) : coordinate<upstream::ThreadIdOp>(e)),
      block(coordinate<upstream::BlockIdOp>(e)), blocks(coordinate<upstream::GridDimOp>(e)) {
  if (!program.mayFail)
    return;
  Scalar failed = e.load({entry->getArgument(0), DType::I64}, e.integer(0));
  e.when(notEqual(failed, 0) & notEqual(failed, e.wrap(entry->getArgument(1))),
         [&] { ExitOp::create(e.builder, loc, nullptr); });
}

Value KernelWriter::addArgument(Value given, mlir::Type type) {
  arguments.push_back(given);
  return entry->addArgument(type, e.loc);
}

Value KernelWriter::import(Value value) {
  if (auto constant = value.getDefiningOp<mlir::arith::ConstantOp>())
    return e.constant(constant.getValue(), DType::I64).value;
  Value &known = imported[value];
  return known = known ? known : addArgument(value, value.getType());
}

static int64_t bytesOf(DType dtype, int64_t count) {
  return static_cast<int64_t>(llvm::alignTo(count * byteSize(dtype), sizeof(int64_t)));
}

Buffer KernelWriter::allocateAtEntry(DType dtype, int64_t count, Space space) {
  sharedBytes += space == Space::Shared ? bytesOf(dtype, count) : 0;
  Emitter first(mlir::OpBuilder::atBlockBegin(entry), e.loc);
  return first.allocateElements(dtype, first.integer(count), space);
}

std::optional<Buffer> KernelWriter::shared(DType dtype, int64_t count) {
  // Of 48 KB, some is kept for reductions.
  constexpr int64_t budget = 44 << 10;
  if (count > budget || sharedBytes + bytesOf(dtype, count) > budget)
    return std::nullopt;
  return allocateAtEntry(dtype, count, Space::Shared);
}

std::optional<Buffer> KernelWriter::local(DType dtype, int64_t count) {
  // The driver sets aside what does not become registers for every thread that the device can hold.
  constexpr int64_t largest = 1024, budget = 8 << 10;
  if (count > largest || bytesOf(dtype, count) > largest || localBytes + bytesOf(dtype, count) > budget)
    return std::nullopt;
  localBytes += bytesOf(dtype, count);
  return allocateAtEntry(dtype, count, Space::Local);
}

Buffer KernelWriter::scratch(DType dtype, Scalar count, int64_t owners) {
  scratches.push_back({dtype, count, owners, arguments.size()});
  return {addArgument({}, e.bufferType(dtype)), dtype};
}

Buffer KernelWriter::flag() {
  if (!theFlag)
    theFlag = allocateAtEntry(DType::I32, 1, Space::Shared);
  return *theFlag;
}

void KernelWriter::barrier() {
  cooperates = true;
  upstream::BarrierOp::create(e.builder, e.loc);
}

Scalar KernelWriter::combineBlock(Combiner combiner, Scalar value) {
  auto combined = [&](Scalar a, Scalar b) {
    return e.wrap(combine(e.builder, e.loc, combiner, a.value, b.value), a.dtype);
  };
  for (int32_t distance = warpSize / 2; distance > 0; distance /= 2)
    value = combined(value, e.wrap(upstream::ShuffleOp::create(e.builder, e.loc, value.value, distance,
                                                               warpSize, upstream::ShuffleMode::XOR)
                                       .getShuffleResult(),
                                   value.dtype));

  int64_t warps = threads / warpSize;
  auto [found, isNew] = partials.try_emplace(value.dtype);
  if (isNew)
    found->second = allocateAtEntry(value.dtype, warps, Space::Shared);
  auto [warp, lane] = splitIndex(thread, e.integer(warpSize));
  barrier();
  e.when(equal(lane, 0), [&] { e.store(found->second, warp, value); });
  barrier();
  value = e.load(found->second, e.integer(0));
  for (int64_t other = 1; other < warps; ++other)
    value = combined(value, e.load(found->second, e.integer(other)));
  return value;
}

void KernelWriter::report(CheckOp check, Scalar key, Index values) {
  constexpr int64_t pieceBits = 16, pieces = 4;
  Scalars words = {e.integer(static_cast<int64_t>(program.messages.size()))};
  llvm::append_range(words, values.take_front(COF_FAULT_VALUES));
  program.messages += renderRuntimeTemplate(program.module, check.getLoc(), check.getMessage()) + '\0';

  Buffer faults{entry->getArgument(0), DType::U64};
  Scalar rank = shiftLeft(~key, key.like(pieceBits));
  e.combineAtomically(Combiner::Max, faults, e.integer(0), e.wrap(entry->getArgument(1)));
  e.loop(e.integer(0), e.integer(pieces), [&](Scalar piece) {
    for (auto [i, word] : llvm::enumerate(words))
      e.combineAtomically(Combiner::Max, faults, piece + static_cast<double>(1 + pieces * i),
                          rank | (shiftRight(word, piece * pieceBits) & ((1 << pieceBits) - 1)));
  });
}

void KernelWriter::note(Location loc, const llvm::Twine &words) const {
  mlir::emitRemark(loc) << "kernel: `" << name << "`, " << words.str();
}

void KernelWriter::launch(Scalar wanted) {
  upstream::ReturnOp::create(e.builder, e.loc);
  llvm::cast<upstream::GPUFuncOp>(entry->getParentOp())
      .setFunctionType(e.builder.getFunctionType(entry->getArgumentTypes(), {}));

  // More blocks than this only wait, and each has scratch memory of its own.
  constexpr int64_t mostBlocks = 1 << 16, scratchBudget = 256 << 20;
  Emitter &host = program.host;
  host.loc = entry->getParentOp()->getLoc();
  Scalar bytes = host.integer(1);
  for (const Scratch &each : scratches)
    bytes = bytes + each.count * static_cast<double>(each.owners * byteSize(each.dtype));
  Scalar granted =
      minimum(wanted, minimum(splitIndex(host.integer(scratchBudget), bytes).first + 1, mostBlocks));
  for (const Scratch &each : scratches)
    arguments[each.argument] =
        host.allocateElements(each.dtype, {granted * static_cast<double>(each.owners), each.count}).value;
  LaunchOp::create(host.builder, host.loc, name, granted.value, threads, arguments, sharedBytes, cooperates);
  for (const Scratch &each : scratches)
    FreeOp::create(host.builder, host.loc, arguments[each.argument]);
}

} // namespace cofactor::gpu
