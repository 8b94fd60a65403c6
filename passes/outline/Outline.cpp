// LLVM's time grows faster than the size of a function, and an unrolled loop repeats its kernels many times.
// So a long block is cut into chunks. Each different chunk becomes a function, and the block becomes a table
// of calls:
//
//   y1 = tanh(x + b1)       chunk(frame, record):          table:
//   y2 = tanh(y1 + b2)        out = tanh(in + bias)          chunk, in = x,  bias = b1, out = y1
//   y3 = tanh(y2 + b3)                                       chunk, in = y1, bias = b2, out = y2
//   ...                                                      ...
//
// The table is data, so the code no longer grows with the number of copies.
#include "cofactor/abi.h"
#include "passes/LoopNests.h"
#include "passes/Passes.h"
#include "passes/RegionEdits.h"
#include "passes/outline/Functions.h"

namespace cofactor {

#define GEN_PASS_DEF_OUTLINE
#include "passes/Passes.h.inc"

using namespace kernel;
using namespace outline;
namespace func = mlir::func;

namespace {

/// The ops that name an input or a result do so by an attribute, which would make each of them different.
/// This gives them the index as an operand.
void computeIndices(func::FuncOp entry) {
  auto builder = mlir::OpBuilder::atBlockBegin(&entry.front());
  Value inputs = InputsOp::create(builder, entry.getLoc());
  entry.walk([&](Operation *op) {
    builder.setInsertionPoint(op);
    Location loc = op->getLoc();
    auto number = [&](uint64_t value) { return emitIndex(builder, loc, static_cast<int64_t>(value)); };
    auto field = [&](mlir::Type type, uint64_t input, size_t offset) {
      return ReloadOp::create(builder, loc, type, inputs, number(input * sizeof(cof_input_t) + offset));
    };
    Operation *replacement = nullptr;
    if (auto input = llvm::dyn_cast<InputOp>(op)) {
      replacement = field(input.getType(), input.getIndex(), offsetof(cof_input_t, data));
    } else if (auto dim = llvm::dyn_cast<InputDimOp>(op)) {
      Value shape = field(inputs.getType(), dim.getIndex(), offsetof(cof_input_t, shape));
      replacement =
          ReloadOp::create(builder, loc, dim.getType(), shape, number(dim.getAxis() * sizeof(int64_t)));
    } else if (auto alloc = llvm::dyn_cast<AllocOp>(op)) {
      if (std::optional<uint64_t> index = alloc.getResultIndex())
        replacement = AllocResultOp::create(builder, loc, alloc.getType(), number(*index), alloc.getSizes(),
                                            alloc.getDtype());
    }
    if (replacement) {
      op->replaceAllUsesWith(replacement);
      op->erase();
    }
  });
}

/// Outlines one function's body, or that of one `kernel.spread`, which each thread runs with a frame of its
/// own.
class Outliner {
public:
  Outliner(Block &root, size_t limit, bool isInLoop, FunctionMaker &maker)
      : root(root), listing(root, limit, isInLoop), chunks(cutIntoChunks(listing)), maker(maker),
        builder(mlir::OpBuilder::atBlockBegin(&root)), loc(root.getParentOp()->getLoc()) {}

  void run() {
    findCopies();
    Frame frame(listing, chunks, passed.getArrayRef());
    for (auto &[form, group] : groups)
      group.function = std::make_unique<ChunkFunction>(listing, frame, group.copies, group.outputs, maker);

    Value size = emitIndex(builder, loc, frame.bytes());
    auto memory =
        AllocOp::create(builder, loc, bytesType(builder.getContext()), size, COF_U8, nullptr, nullptr);
    memory.setSpace(Space::Host);
    exchangeWithChunks(frame, memory);
    callChunks(memory);
    builder.setInsertionPoint(root.getTerminator());
    FreeOp::create(builder, loc, memory);

    for (Range range : llvm::reverse(listing.runs()))
      for (size_t position = range.end; position-- > range.begin;)
        listing[position].op->erase();
    removeUnusedOps(root);
  }

private:
  struct Group {
    SmallVector<const Chunk *> copies;
    ChunkFunction::Outputs outputs;
    std::unique_ptr<ChunkFunction> function;
  };

  void findCopies() {
    for (const Chunk &chunk : chunks) {
      passed.insert_range(chunk.inputs);
      if (!chunk.body.empty())
        groups[chunk.form].copies.push_back(&chunk);
    }
    for (auto &[form, group] : groups) {
      group.outputs = ChunkFunction::outputsOf(listing, group.copies);
      for (const Chunk *copy : group.copies)
        for (auto [index, number] : group.outputs)
          passed.insert(listing[copy->body[index]].op->getResult(number));
    }
  }

  bool isDefinedByChunk(Value value) const { return !listing[listing.lifetimeOf(value).begin].stays; }

  /// The statements that stay spill what chunks need of them, and reload what they need of chunks.
  void exchangeWithChunks(const Frame &frame, Value memory) {
    auto offsetOf = [&](Value value) { return emitIndex(builder, loc, frame.offsetOf(value)); };
    for (Value value : passed) {
      if (isDefinedByChunk(value))
        continue;
      builder.setInsertionPointAfterValue(listing.lifetimeOf(value).begin == 0 ? memory : value);
      SpillOp::create(builder, loc, value, memory, offsetOf(value));
    }
    for (size_t position : llvm::seq<size_t>(1, listing.size())) {
      const Statement &statement = listing[position];
      if (!statement.stays)
        continue;
      builder.setInsertionPoint(statement.op);
      for (mlir::OpOperand &use : statement.op->getOpOperands())
        if (Value value = use.get(); passed.contains(value) && isDefinedByChunk(value))
          use.set(ReloadOp::create(builder, loc, value.getType(), memory, offsetOf(value)));
    }
  }

  void callChunks(Value memory) {
    // This bounds the size of a dispatcher in a program that has few repetitions.
    constexpr size_t mostFunctions = 64;
    llvm::DenseMap<uint32_t, size_t> copiesSeen;
    SmallVector<ChunkCall> calls;
    llvm::DenseSet<uint32_t> forms;
    for (const Chunk &chunk : chunks) {
      if (!chunk.body.empty()) {
        calls.push_back({groups[chunk.form].function.get(), copiesSeen[chunk.form]++});
        forms.insert(chunk.form);
      }
      if (calls.empty() || (forms.size() < mostFunctions && !listing[chunk.range.end].stays))
        continue;
      builder.setInsertionPoint(listing[chunk.range.end - 1].op);
      func::CallOp::create(builder, loc, writeDispatcher(calls, loc, maker), memory);
      calls.clear();
      forms.clear();
    }
  }

  Block &root;
  Listing listing;
  std::vector<Chunk> chunks;
  FunctionMaker &maker;
  mlir::OpBuilder builder;
  Location loc;
  llvm::MapVector<uint32_t, Group> groups;
  /// The values that have a place in the frame.
  llvm::SetVector<Value> passed;
};

struct Outline : impl::OutlineBase<Outline> {
  using Base::Base;

  void runOnModule() override {
    FunctionMaker maker(getOperation());
    for (func::FuncOp function : llvm::to_vector(getOperation().getOps<func::FuncOp>())) {
      auto mark = function->getAttrOfType<mlir::BoolAttr>(outlinedName);
      bool isEntry = function.getName() == entrySymbol;
      if ((!isEntry && !mark) || function->hasAttr(dispatchName) || weightOf(function) <= limit)
        continue;
      SmallVector<SpreadOp> tasks;
      function.walk([&](SpreadOp task) { tasks.push_back(task); });
      for (SpreadOp task : tasks)
        if (weightOf(task) > limit)
          Outliner(task.getBody().front(), limit, true, maker).run();
      if (weightOf(function) <= limit)
        continue;
      if (isEntry)
        computeIndices(function);
      Outliner(function.front(), limit, mark && mark.getValue(), maker).run();
    }
  }
};

} // namespace
} // namespace cofactor
