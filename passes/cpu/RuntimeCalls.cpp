#include "passes/cpu/RuntimeCalls.h"

#include "cofactor/abi.h"
#include "dialects/cof/Diagnostics.h"
#include "passes/cpu/Widener.h"
#include "passes/memory/StackBuffers.h"
#include "runtime/routines/Routine.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace cofactor {

using namespace kernel;
namespace LLVM = mlir::LLVM;
namespace func = mlir::func;

namespace {

/// The constants and the declarations that functions share.
class Globals {
public:
  explicit Globals(mlir::ModuleOp module)
      : module(module), builder(mlir::OpBuilder::atBlockBegin(module.getBody())) {}

  LLVM::GlobalOp constant(mlir::Attribute value, mlir::Type element, int64_t count) {
    LLVM::GlobalOp &global = constants[value];
    if (!global)
      global = LLVM::GlobalOp::create(builder, builder.getUnknownLoc(),
                                      LLVM::LLVMArrayType::get(element, count), true, LLVM::Linkage::Private,
                                      "cof_constant_" + std::to_string(constants.size()), value);
    return global;
  }

  func::FuncOp declare(const std::string &name, mlir::FunctionType type) {
    auto function = module.lookupSymbol<func::FuncOp>(name);
    if (!function) {
      function = func::FuncOp::create(builder, builder.getUnknownLoc(), name, type);
      function.setPrivate();
    }
    return function;
  }

  mlir::ModuleOp module;
  /// Each text with its NUL. Every launch names the whole PTX, which is too long to hash again.
  llvm::DenseMap<mlir::StringAttr, mlir::StringAttr> terminated;

private:
  mlir::OpBuilder builder;
  llvm::DenseMap<mlir::Attribute, LLVM::GlobalOp> constants;
};

class FunctionLowering {
public:
  FunctionLowering(func::FuncOp function, Globals &globals)
      : function(function), globals(globals), builder(function), loc(function.getLoc()),
        pointer(builder.getType<LLVM::LLVMPointerType>()), i64(builder.getI64Type()),
        target(targetOf(globals.module)) {}

  void run();

private:
  Value number(int64_t value) { return emitIndex(builder, loc, value); }
  Value bytesInto(Value base, size_t offset) {
    return LLVM::GEPOp::create(builder, loc, pointer, builder.getI8Type(), base,
                               ArrayRef<LLVM::GEPArg>{static_cast<int32_t>(offset)});
  }
  Value bytesInto(Value base, Value offset) {
    return LLVM::GEPOp::create(builder, loc, pointer, builder.getI8Type(), base, offset);
  }
  mlir::Type lowered(mlir::Type type) const { return llvm::isa<BufferType>(type) ? pointer : type; }
  Value loadField(mlir::Type type, Value base, size_t offset) {
    return LLVM::LoadOp::create(builder, loc, type, bytesInto(base, offset));
  }
  Value address(Value buffer, Value offset);
  Value text(StringRef text);
  Value text(mlir::StringAttr text);
  Value site() { return text(renderRuntimeTemplate(globals.module, loc, "{0}")); }
  Value onStack(int64_t bytes, unsigned alignment);
  /// The values as an array of 8-byte slots, which lasts until the next call.
  Value arrayOf(ValueRange values, size_t firstSlot = 0);
  /// Calls an entry of the table, with the context before `arguments`.
  Value call(size_t entry, mlir::Type result, ValueRange arguments);
  /// Goes on only if `condition` holds. Otherwise `report` runs and the function returns 1.
  void failUnless(Value condition, llvm::function_ref<void()> report = nullptr);
  Value isZero(Value status) {
    return LLVM::ICmpOp::create(builder, loc, LLVM::ICmpPredicate::eq, status, number(0));
  }
  Value null() { return LLVM::ZeroOp::create(builder, loc, pointer); }
  /// Goes on only if a routine gave `data`.
  Value unlessNull(Value data) {
    failUnless(LLVM::ICmpOp::create(builder, loc, LLVM::ICmpPredicate::ne, data, null()));
    return data;
  }

  Value lower(Operation *op);
  Value lowerAlloc(AllocOp alloc);
  /// `result` is null for workspace.
  Value allocate(uint64_t dtype, ValueRange sizes, Value result);
  Value lowerLoad(LoadOp load);
  void lowerStore(StoreOp store);
  void lowerPoll();
  /// The address of a field of the call's cof_progress_t.
  Value progressField(size_t offset) {
    return bytesInto(loadField(pointer, function.getArgument(0), offsetof(cof_context_t, progress)), offset);
  }
  void storeProgress(size_t offset, Value value);
  void lowerStepProgress(StepProgressOp step);
  Value functionPointer(StringRef name, mlir::FunctionType type);
  void lowerParallelFor(ParallelForOp loop);
  template <typename Op>
  void lowerTapeOp(Op op, size_t entry);
  void lowerCallback(CallbackOp callback);
  Value lowerCall(CallOp op);
  Value lowerConstant(ConstantOp constant);
  void lowerLaunch(LaunchOp launch);
  Value lowerFetch(FetchOp fetch);

  func::FuncOp function;
  Globals &globals;
  mlir::OpBuilder builder;
  Location loc;
  mlir::Type pointer, i64;
  const TargetDescription &target;
  int64_t stackBytes = 0;
  LLVM::AllocaOp scratch;
  size_t scratchSlots = 0;
  llvm::DenseSet<Value> stackBuffers;
};

Value FunctionLowering::address(Value buffer, Value offset) {
  mlir::Type type = pointer;
  if (auto offsets = llvm::dyn_cast<mlir::VectorType>(offset.getType()))
    type = offsets.clone(pointer);
  return LLVM::GEPOp::create(builder, loc, type, elementsOf(buffer), buffer, ArrayRef<LLVM::GEPArg>{offset});
}

Value FunctionLowering::text(StringRef text) { return this->text(builder.getStringAttr(text)); }

Value FunctionLowering::text(mlir::StringAttr text) {
  mlir::StringAttr &bytes = globals.terminated[text];
  if (!bytes)
    bytes = builder.getStringAttr(text.str() + '\0');
  return LLVM::AddressOfOp::create(
      builder, loc, globals.constant(bytes, builder.getI8Type(), static_cast<int64_t>(bytes.size())));
}

Value FunctionLowering::onStack(int64_t bytes, unsigned alignment) {
  auto atEntry = mlir::OpBuilder::atBlockBegin(&function.front());
  return LLVM::AllocaOp::create(atEntry, loc, pointer, LLVM::LLVMArrayType::get(builder.getI8Type(), bytes),
                                emitIndex(atEntry, loc, 1), alignment);
}

Value FunctionLowering::arrayOf(ValueRange values, size_t firstSlot) {
  if (!scratch)
    scratch = onStack(0, sizeof(int64_t)).getDefiningOp<LLVM::AllocaOp>();
  scratchSlots = std::max(scratchSlots, firstSlot + values.size());
  scratch.setElemType(LLVM::LLVMArrayType::get(i64, scratchSlots + 1));
  for (auto [slot, value] : llvm::enumerate(values))
    LLVM::StoreOp::create(builder, loc, value, bytesInto(scratch, sizeof(int64_t) * (firstSlot + slot)));
  return bytesInto(scratch, sizeof(int64_t) * firstSlot);
}

Value FunctionLowering::call(size_t entry, mlir::Type result, ValueRange arguments) {
  Value context = function.getArgument(0);
  SmallVector<Value> operands = {
      loadField(pointer, loadField(pointer, context, offsetof(cof_context_t, table)), entry), context};
  llvm::append_range(operands, arguments);
  auto types = llvm::map_to_vector(llvm::drop_begin(operands), [&](Value value) {
    return llvm::isa<BufferType>(value.getType()) ? pointer : value.getType();
  });
  auto type = LLVM::LLVMFunctionType::get(result ? result : builder.getType<LLVM::LLVMVoidType>(), types);
  auto op = LLVM::CallOp::create(builder, loc, type, operands);
  // Fresh memory, which lets LLVM keep one buffer's elements in registers across stores to another.
  if (result == pointer)
    op.setResAttrsAttr(builder.getArrayAttr(
        builder.getDictionaryAttr(builder.getNamedAttr("llvm.noalias", builder.getUnitAttr()))));
  return result ? op.getResult() : Value();
}

void FunctionLowering::failUnless(Value condition, llvm::function_ref<void()> report) {
  Block *before = builder.getInsertionBlock();
  Block *after = before->splitBlock(builder.getInsertionPoint());
  Block *failure = builder.createBlock(&function.getBody(), function.getBody().end());
  if (report)
    report();
  func::ReturnOp::create(builder, loc, number(1));
  builder.setInsertionPointToEnd(before);
  constexpr int32_t odds = 1 << 20;
  mlir::cf::CondBranchOp::create(builder, loc, condition, after, ValueRange(), failure, ValueRange(),
                                 ArrayRef<int32_t>{odds, 1});
  builder.setInsertionPointToStart(after);
}

Value FunctionLowering::lowerAlloc(AllocOp alloc) {
  constexpr int64_t stackBudget = 256 << 10;
  // Workspace for a device is not host memory, so there it cannot stand in for the stack.
  if (std::optional<int64_t> bytes = stackBytesOf(alloc, target);
      bytes && (target.offloadsKernels || stackBytes + *bytes <= stackBudget)) {
    // Buffers that lie whole pages apart would compete for the same few places in the cache.
    constexpr int64_t roundSize = 2048, gap = 192;
    *bytes += *bytes > 0 && *bytes % roundSize == 0 ? gap : 0;
    stackBytes += *bytes;
    stackBuffers.insert(alloc);
    return onStack(*bytes, std::clamp<uint64_t>(llvm::bit_floor<uint64_t>(*bytes), 8, 64));
  }
  std::optional<uint64_t> index = alloc.getResultIndex();
  return allocate(alloc.getDtype(), alloc.getSizes(), index ? number(static_cast<int64_t>(*index)) : Value());
}

Value FunctionLowering::allocate(uint64_t dtype, ValueRange sizes, Value result) {
  SmallVector<Value> arguments = {site(), number(static_cast<int64_t>(dtype)), number(std::ssize(sizes)),
                                  arrayOf(sizes)};
  if (result)
    arguments.push_back(result);
  size_t entry = result ? offsetof(cof_table_t, allocate_result) : offsetof(cof_table_t, allocate);
  return unlessNull(call(entry, pointer, arguments));
}

Value FunctionLowering::lowerConstant(ConstantOp constant) {
  mlir::ElementsAttr value = constant.getValue();
  Value data = LLVM::AddressOfOp::create(
      builder, loc, globals.constant(value, value.getElementType(), value.getNumElements()));
  if (!target.offloadsKernels)
    return data;
  int64_t bytes = value.getNumElements() * elementsOf(constant).getIntOrFloatBitWidth() / 8;
  return unlessNull(call(offsetof(cof_table_t, constant), pointer, {site(), data, number(bytes)}));
}

Value allLanes(mlir::OpBuilder &builder, Location loc, Value offsets) {
  auto type = llvm::cast<mlir::VectorType>(offsets.getType()).clone(builder.getI1Type());
  return mlir::arith::ConstantOp::create(builder, loc, mlir::DenseElementsAttr::get(type, true));
}

Value FunctionLowering::lowerLoad(LoadOp load) {
  Value place = address(load.getBuffer(), load.getOffset()), mask = load.getMask();
  unsigned alignment = elementsOf(load.getBuffer()).getIntOrFloatBitWidth() / 8;
  if (place.getType() == pointer && !mask)
    return LLVM::LoadOp::create(builder, loc, load.getType(), place, alignment);
  Value zeros = mlir::arith::ConstantOp::create(builder, loc, builder.getZeroAttr(load.getType()));
  if (place.getType() == pointer)
    return LLVM::MaskedLoadOp::create(builder, loc, load.getType(), place, mask, zeros, alignment);
  return LLVM::masked_gather::create(builder, loc, load.getType(), place,
                                     mask ? mask : allLanes(builder, loc, place), zeros, alignment);
}

void FunctionLowering::lowerStore(StoreOp store) {
  Value place = address(store.getBuffer(), store.getOffset()), mask = store.getMask();
  unsigned alignment = elementsOf(store.getBuffer()).getIntOrFloatBitWidth() / 8;
  if (place.getType() != pointer)
    LLVM::masked_scatter::create(builder, loc, store.getValue(), place,
                                 mask ? mask : allLanes(builder, loc, place), alignment);
  else if (mask)
    LLVM::MaskedStoreOp::create(builder, loc, store.getValue(), place, mask, alignment);
  else
    LLVM::StoreOp::create(builder, loc, store.getValue(), place, alignment);
}

void FunctionLowering::lowerPoll() {
  Value flag = loadField(pointer, function.getArgument(0), offsetof(cof_context_t, cancelled));
  auto load = LLVM::LoadOp::create(builder, loc, builder.getI32Type(), flag, sizeof(int32_t));
  load.setOrdering(LLVM::AtomicOrdering::monotonic);
  failUnless(LLVM::ICmpOp::create(builder, loc, LLVM::ICmpPredicate::eq, load,
                                  LLVM::ZeroOp::create(builder, loc, load.getType())),
             [&] { call(offsetof(cof_table_t, fail), {}, {text(COF_CANCELLED), arrayOf({})}); });
}

void FunctionLowering::storeProgress(size_t offset, Value value) {
  LLVM::StoreOp::create(builder, loc, value, progressField(offset), sizeof(int64_t))
      .setOrdering(LLVM::AtomicOrdering::monotonic);
}

void FunctionLowering::lowerStepProgress(StepProgressOp step) {
  Value done = step.getDone();
  if (!done) {
    auto before = LLVM::LoadOp::create(builder, loc, i64, progressField(offsetof(cof_progress_t, done)),
                                       sizeof(int64_t));
    before.setOrdering(LLVM::AtomicOrdering::monotonic);
    done = LLVM::AddOp::create(builder, loc, before, number(1));
  }
  storeProgress(offsetof(cof_progress_t, done), done);
}

Value FunctionLowering::functionPointer(StringRef name, mlir::FunctionType type) {
  Value code = func::ConstantOp::create(builder, loc, type, name);
  return mlir::UnrealizedConversionCastOp::create(builder, loc, pointer, code).getResult(0);
}

void FunctionLowering::lowerParallelFor(ParallelForOp loop) {
  Value task = functionPointer(loop.getTask(), builder.getFunctionType({pointer, pointer, i64, i64}, i64));
  failUnless(isZero(call(offsetof(cof_table_t, parallel_for), i64,
                         {task, loop.getClosure(), loop.getCount(), loop.getCost(),
                          number(static_cast<int64_t>(loop.getAlign()))})));
}

template <typename Op>
void FunctionLowering::lowerTapeOp(Op op, size_t entry) {
  failUnless(isZero(call(entry, i64,
                         {site(), op.getTape(), address(op.getBuffer(), op.getOffset()),
                          number(static_cast<int64_t>(op.getDtype())), op.getCount()})));
}

void FunctionLowering::lowerCallback(CallbackOp callback) {
  SmallVector<Value> buffers = callback.getInputs();
  llvm::append_range(buffers, callback.getOutputs());
  failUnless(isZero(call(offsetof(cof_table_t, callback), i64,
                         {site(), text(callback.getCallee()), number(std::ssize(callback.getInputs())),
                          number(std::ssize(callback.getOutputs())), arrayOf(buffers),
                          arrayOf(callback.getTypes(), buffers.size())})));
}

void FunctionLowering::lowerLaunch(LaunchOp launch) {
  auto ptx = globals.module->getAttrOfType<mlir::StringAttr>(ptxName);
  Value simulate =
      ptx ? null() : functionPointer(launch.getKernel(), builder.getFunctionType({pointer, pointer}, {}));
  SmallVector<Value> arguments(2, number(0));
  llvm::append_range(arguments, launch.getArguments());
  Value fields[] = {text(launch.getKernel()),
                    ptx ? text(ptx) : null(),
                    simulate,
                    text(globals.module->getAttrOfType<mlir::StringAttr>(messagesName)),
                    number(static_cast<int64_t>(arguments.size())),
                    number(static_cast<int64_t>(launch.getSharedBytes())),
                    number(launch.getCooperates())};
  static_assert(sizeof(cof_kernel_t) == std::size(fields) * sizeof(int64_t));
  failUnless(isZero(
      call(offsetof(cof_table_t, launch), i64,
           {site(), arrayOf(fields), launch.getBlocks(), number(static_cast<int64_t>(launch.getThreads())),
            arrayOf(arguments, std::size(fields))})));
}

Value FunctionLowering::lowerFetch(FetchOp fetch) {
  Value place = arrayOf(number(0)), bytes = number(fetch.getType().getIntOrFloatBitWidth() / 8);
  failUnless(isZero(call(offsetof(cof_table_t, fetch), i64,
                         {site(), address(fetch.getBuffer(), fetch.getOffset()), bytes, place})));
  return LLVM::LoadOp::create(builder, loc, fetch.getType(), place);
}

Value FunctionLowering::lowerCall(CallOp op) {
  // A buffer and its offset share one slot.
  SmallVector<Value> slots;
  ValueRange given = op.getArguments();
  for (size_t i = 0; i < given.size(); ++i) {
    bool isBuffer = llvm::isa<BufferType>(given[i].getType());
    slots.push_back(isBuffer ? address(given[i], given[i + 1]) : given[i]);
    i += isBuffer;
  }
  Value status = call(offsetof(cof_table_t, routine), i64,
                      {site(), number(static_cast<int64_t>(op.getRoutine())),
                       number(op.getFloatType().isF32() ? COF_F32 : COF_F64), arrayOf(slots)});
  if (!op.getDeclined())
    return failUnless(isZero(status)), Value();
  Value declined = LLVM::ICmpOp::create(builder, loc, LLVM::ICmpPredicate::eq, status, number(COF_DECLINED));
  failUnless(LLVM::OrOp::create(builder, loc, declined, isZero(status)));
  return declined;
}

/// Returns what replaces the op's result, if it has one.
Value FunctionLowering::lower(Operation *op) {
  auto inputField = [&](uint64_t index, size_t field) {
    return loadField(pointer, function.getArgument(1), index * sizeof(cof_input_t) + field);
  };
  Value result;
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](InputOp input) { result = inputField(input.getIndex(), offsetof(cof_input_t, data)); })
      .Case([&](InputDimOp dim) {
        result = loadField(i64, inputField(dim.getIndex(), offsetof(cof_input_t, shape)),
                           dim.getAxis() * sizeof(int64_t));
      })
      .Case([&](ConstantOp constant) { result = lowerConstant(constant); })
      .Case([&](AllocOp alloc) { result = lowerAlloc(alloc); })
      .Case([&](AllocResultOp alloc) {
        result = allocate(alloc.getDtype(), alloc.getSizes(), alloc.getIndex());
      })
      .Case([&](InputsOp) { result = function.getArgument(1); })
      .Case([&](TableOp table) {
        mlir::ElementsAttr words = table.getWords();
        result =
            LLVM::AddressOfOp::create(builder, loc, globals.constant(words, i64, words.getNumElements()));
      })
      .Case([&](ViewOp view) { result = bytesInto(view.getBuffer(), view.getOffset()); })
      .Case([&](SpillOp spill) {
        LLVM::StoreOp::create(builder, loc, spill.getValue(), bytesInto(spill.getFrame(), spill.getOffset()),
                              sizeof(int64_t));
      })
      .Case([&](ReloadOp reload) {
        result = LLVM::LoadOp::create(builder, loc, lowered(reload.getType()),
                                      bytesInto(reload.getFrame(), reload.getOffset()), sizeof(int64_t));
      })
      .Case([&](FreeOp free) {
        if (!stackBuffers.contains(free.getBuffer()))
          call(offsetof(cof_table_t, release), {}, free.getBuffer());
      })
      .Case([&](ResultOp output) {
        call(offsetof(cof_table_t, set_result_shape), {}, {output.getIndex(), arrayOf(output.getShape())});
      })
      .Case([&](LoadOp load) { result = lowerLoad(load); })
      .Case([&](StoreOp store) { lowerStore(store); })
      .Case([&](CheckOp check) {
        failUnless(check.getCondition(), [&] {
          call(offsetof(cof_table_t, fail), {},
               {text(renderRuntimeTemplate(globals.module, loc, check.getMessage())),
                arrayOf(check.getValues())});
        });
      })
      .Case([&](PrintOp print) {
        size_t count = print.getBuffers().size();
        call(offsetof(cof_table_t, print), {},
             {text(print.getFormat()), number(static_cast<int64_t>(count)), arrayOf(print.getBuffers()),
              arrayOf(print.getTypes(), count)});
      })
      .Case([&](CallOp routine) { result = lowerCall(routine); })
      .Case([&](CallbackOp callback) { lowerCallback(callback); })
      .Case([&](TapeAppendOp append) { lowerTapeOp(append, offsetof(cof_table_t, tape_append)); })
      .Case([&](TapeDrainOp drain) { lowerTapeOp(drain, offsetof(cof_table_t, tape_drain)); })
      .Case([&](PrefetchOp prefetch) {
        LLVM::Prefetch::create(builder, loc, address(prefetch.getBuffer(), prefetch.getOffset()), /*rw=*/0,
                               /*hint=*/3, /*cache=*/1);
      })
      .Case([&](PollOp) { lowerPoll(); })
      .Case([&](BeginProgressOp begin) {
        storeProgress(offsetof(cof_progress_t, loop), number(static_cast<int64_t>(begin.getLoop())));
        storeProgress(offsetof(cof_progress_t, done), number(0));
        storeProgress(offsetof(cof_progress_t, total), begin.getTotal());
      })
      .Case([&](StepProgressOp step) { lowerStepProgress(step); })
      .Case([&](EndProgressOp) { storeProgress(offsetof(cof_progress_t, loop), number(0)); })
      .Case([&](ParallelForOp loop) { lowerParallelFor(loop); })
      .Case([&](PropagateOp propagate) { failUnless(isZero(propagate.getStatus())); })
      .Case([&](LaunchOp launch) { lowerLaunch(launch); })
      .Case([&](FetchOp fetch) { result = lowerFetch(fetch); })
      .Case([&](LibmOp libm) {
        std::string name = libm.getFunction().str() + (libm.getType().isF32() ? "f" : "");
        auto callee =
            globals.declare(name, builder.getFunctionType(libm.getInputs().getTypes(), libm.getType()));
        result = func::CallOp::create(builder, loc, callee, libm.getInputs()).getResult(0);
      })
      .DefaultUnreachable("loops and copies are lowered earlier");
  return result;
}

/// Each check splits its block and moves the rest, which must therefore be short. LLVM joins the pieces
/// again.
void cutLongBlocks(func::FuncOp function) {
  constexpr size_t longest = 256;
  for (Block *block : llvm::to_vector(llvm::make_pointer_range(function.getBody()))) {
    auto ops = llvm::to_vector(llvm::make_pointer_range(*block));
    for (size_t end = ops.size(); end > longest; end -= longest) {
      Block *rest = block->splitBlock(ops[end - longest]);
      auto atEnd = mlir::OpBuilder::atBlockEnd(block);
      mlir::cf::BranchOp::create(atEnd, function.getLoc(), rest);
    }
  }
}

void FunctionLowering::run() {
  cutLongBlocks(function);
  SmallVector<Operation *> ops;
  function.walk([&](Operation *op) {
    if (llvm::isa<KernelDialect>(op->getDialect()))
      ops.push_back(op);
  });
  // Buffers keep their types, which give the size of an element, until every access has been lowered.
  SmallVector<Value> replacements;
  for (Operation *op : ops) {
    builder.setInsertionPoint(op);
    loc = op->getLoc();
    replacements.push_back(lower(op));
  }
  for (auto [op, replacement] : llvm::zip_equal(ops, replacements)) {
    if (replacement)
      op->getResult(0).replaceAllUsesWith(replacement);
    op->erase();
  }
  function.walk([&](LLVM::LoadOp captured) {
    if (llvm::isa<BufferType>(captured->getResult(0).getType()))
      captured->getResult(0).setType(pointer);
  });
  for (Value argument : function.getArguments())
    argument.setType(lowered(argument.getType()));
  function.setType(builder.getFunctionType(function.front().getArgumentTypes(), function.getResultTypes()));
}

} // namespace

mlir::ArrayAttr routinesCalledIn(mlir::ModuleOp module) {
  llvm::SetVector<StringRef> names;
  module.walk([&](CallOp call) { names.insert(recordOf(call.getRoutine()).name); });
  return mlir::Builder(module).getStrArrayAttr(names.getArrayRef());
}

void lowerKernelOps(mlir::ModuleOp module) {
  Globals globals(module);
  for (func::FuncOp function : llvm::to_vector(module.getOps<func::FuncOp>()))
    if (!function.isDeclaration())
      FunctionLowering(function, globals).run();
}

} // namespace cofactor
