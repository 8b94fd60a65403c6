#include "passes/outline/Functions.h"

#include "passes/LoopNests.h"

namespace cofactor::outline {

using namespace kernel;
namespace arith = mlir::arith;
namespace func = mlir::func;
namespace scf = mlir::scf;

static constexpr int64_t wordBytes = sizeof(int64_t);

FunctionMaker::FunctionMaker(mlir::ModuleOp module)
    : module(module), count(llvm::range_size(module.getOps<func::FuncOp>())) {}

func::FuncOp FunctionMaker::make(StringRef stem, Location loc, mlir::TypeRange buffers, bool isInLoop) {
  auto builder = mlir::OpBuilder::atBlockEnd(module.getBody());
  auto function = func::FuncOp::create(builder, loc, (stem + "_" + llvm::Twine(count++)).str(),
                                       builder.getFunctionType(buffers, {}));
  function.setPrivate();
  function->setAttr(outlinedName, builder.getBoolAttr(isInLoop));
  mlir::Attribute distinct =
      builder.getDictionaryAttr(builder.getNamedAttr("llvm.noalias", builder.getUnitAttr()));
  function.setAllArgAttrs(SmallVector<mlir::Attribute>(buffers.size(), distinct));
  function.addEntryBlock();
  return function;
}

ChunkFunction::Outputs ChunkFunction::outputsOf(const Listing &listing, ArrayRef<const Chunk *> copies) {
  Outputs outputs;
  for (auto [index, position] : llvm::enumerate(copies.front()->body))
    for (unsigned number : llvm::seq(listing[position].op->getNumResults())) {
      auto needsItLater = [&, index = index](const Chunk *copy) {
        return listing.lifetimeOf(listing[copy->body[index]].op->getResult(number)).end > copy->range.end;
      };
      if (llvm::any_of(copies, needsItLater))
        outputs.emplace_back(index, number);
    }
  return outputs;
}

ChunkFunction::Parameter ChunkFunction::parameterFor(ArrayRef<const Chunk *> copies,
                                                     llvm::function_ref<int64_t(const Chunk &)> valueIn) {
  std::vector<int64_t> values;
  for (const Chunk *copy : copies)
    values.push_back(valueIn(*copy));
  if (llvm::all_equal(values))
    return {values.front(), std::nullopt};
  auto [entry, isNew] = columnNumbers.try_emplace(std::move(values), columns.size());
  if (isNew)
    columns.push_back(&entry->first);
  return {0, entry->second};
}

static Value reloadColumn(mlir::OpBuilder &builder, Location loc, mlir::Type type, Value record,
                          size_t column) {
  return ReloadOp::create(builder, loc, type, record,
                          emitIndex(builder, loc, wordBytes * static_cast<int64_t>(1 + column)));
}

Value ChunkFunction::emit(mlir::OpBuilder &builder, Location loc, Value record, Parameter parameter) {
  return parameter.column ? reloadColumn(builder, loc, builder.getI64Type(), record, *parameter.column)
                          : emitIndex(builder, loc, parameter.fixed);
}

/// An f32 takes the first half of its word, as all our targets are little-endian.
static int64_t bitsOfConstant(Value constant) {
  mlir::Attribute value = constant.getDefiningOp<arith::ConstantOp>().getValue();
  auto real = llvm::dyn_cast<mlir::FloatAttr>(value);
  return real ? static_cast<int64_t>(real.getValue().bitcastToAPInt().getZExtValue())
              : llvm::cast<mlir::IntegerAttr>(value).getInt();
}

/// Fills the function from the first copy. A scalar is reloaded just before its first use, and spilled just
/// after its definition, so that few are in registers at a time.
class ChunkFunction::Writer {
public:
  Writer(ChunkFunction &result, const Listing &listing, const Frame &frame, ArrayRef<const Chunk *> copies)
      : result(result), listing(listing), frame(frame), copies(copies), model(*copies.front()),
        loc(result.function.getLoc()), builder(mlir::OpBuilder::atBlockEnd(&result.function.front())),
        memory(result.function.getArgument(0)), record(result.function.getArgument(1)) {}

  void write(const Outputs &outputs) {
    unsigned nextBuffer = 2;
    for (auto [number, input] : llvm::enumerate(model.inputs))
      if (llvm::isa<BufferType>(input.getType()))
        mapping.map(input, result.function.getArgument(nextBuffer++));
      else
        inputNumbers[input] = number;
    ArrayRef<std::pair<size_t, unsigned>> pending = outputs;
    for (size_t index : llvm::seq(model.body.size())) {
      Operation *copy = copyStatement(index);
      for (; !pending.empty() && pending.front().first == index; pending = pending.drop_front()) {
        unsigned number = pending.front().second;
        Value offset =
            offsetOf([&](const Chunk &each) { return listing[each.body[index]].op->getResult(number); });
        SpillOp::create(builder, loc, copy->getResult(number), memory, offset);
      }
    }
    func::ReturnOp::create(builder, loc);
  }

private:
  Value offsetOf(llvm::function_ref<Value(const Chunk &)> valueIn) {
    return emit(builder, loc, record, result.parameterFor(copies, [&](const Chunk &each) {
      return frame.offsetOf(valueIn(each));
    }));
  }

  Operation *copyStatement(size_t index) {
    const Statement &statement = listing[model.body[index]];
    for (Value captured : statement.captures)
      if (!mapping.contains(captured)) {
        size_t number = inputNumbers.at(captured);
        Value offset = offsetOf([&](const Chunk &each) { return each.inputs[number]; });
        mapping.map(captured, ReloadOp::create(builder, loc, captured.getType(), memory, offset));
      }
    statement.op->walk([&](Operation *op) {
      for (Value operand : op->getOperands())
        if (auto constant = operand.getDefiningOp<arith::ConstantOp>();
            constant && !mapping.contains(operand) && !statement.op->isAncestor(constant))
          builder.clone(*constant, mapping);
    });

    SmallVector<std::pair<mlir::OpOperand *, Value>> replacements;
    for (auto [number, use] : llvm::enumerate(statement.arguments)) {
      Parameter parameter = result.parameterFor(copies, [&, number = number](const Chunk &each) {
        return bitsOfConstant(listing[each.body[index]].arguments[number]->get());
      });
      if (!parameter.column)
        continue;
      // Equal offsets must stay one value, since that is how the vectorizer knows them to be equal.
      Value &loaded = arguments[{*parameter.column, use->get().getType()}];
      if (!loaded)
        loaded = reloadColumn(builder, loc, use->get().getType(), record, *parameter.column);
      replacements.emplace_back(use, loaded);
    }
    Operation *copy = builder.clone(*statement.op, mapping);
    for (auto [use, loaded] : replacements)
      mapping.lookup(use->getOwner())->setOperand(use->getOperandNumber(), loaded);
    return copy;
  }

  ChunkFunction &result;
  const Listing &listing;
  const Frame &frame;
  ArrayRef<const Chunk *> copies;
  const Chunk &model;
  Location loc;
  mlir::OpBuilder builder;
  Value memory, record;
  mlir::IRMapping mapping;
  llvm::DenseMap<Value, size_t> inputNumbers;
  llvm::DenseMap<std::pair<size_t, mlir::Type>, Value> arguments;
};

ChunkFunction::ChunkFunction(const Listing &listing, const Frame &frame, ArrayRef<const Chunk *> copies,
                             const Outputs &outputs, FunctionMaker &maker) {
  const Statement &first = listing[copies.front()->range.begin];
  SmallVector<mlir::Type> types(2, bytesType(first.op->getContext()));
  for (auto [number, input] : llvm::enumerate(copies.front()->inputs)) {
    if (!llvm::isa<BufferType>(input.getType()))
      continue;
    auto offsetIn = [&, number = number](const Chunk &each) { return frame.offsetOf(each.inputs[number]); };
    buffers.push_back({input.getType(), parameterFor(copies, offsetIn), listing.isSmallBuffer(input)});
    types.push_back(input.getType());
  }
  function = maker.make("cof_chunk", first.op->getLoc(), types, first.isInLoop);
  Writer(*this, listing, frame, copies).write(outputs);
}

void ChunkFunction::appendRecord(size_t copy, SmallVector<int64_t> &table) const {
  for (const std::vector<int64_t> *column : columns)
    table.push_back((*column)[copy]);
}

int64_t ChunkFunction::recordBytes() const { return wordBytes * (1 + std::ssize(columns)); }

void ChunkFunction::emitCall(mlir::OpBuilder &builder, Value frame, Value record) const {
  Location loc = function->getLoc();
  SmallVector<Value> operands = {frame, record};
  for (const BufferArgument &buffer : buffers) {
    Value offset = emit(builder, loc, record, buffer.offset);
    operands.push_back(buffer.liesInFrame ? Value(ViewOp::create(builder, loc, buffer.type, frame, offset))
                                          : ReloadOp::create(builder, loc, buffer.type, frame, offset));
  }
  func::CallOp::create(builder, loc, function, operands);
}

func::FuncOp writeDispatcher(ArrayRef<ChunkCall> calls, Location loc, FunctionMaker &maker) {
  // The first word of a record says which function it is for.
  llvm::MapVector<const ChunkFunction *, int64_t> kinds;
  SmallVector<int64_t> words;
  for (const ChunkCall &call : calls) {
    words.push_back(kinds.try_emplace(call.function, kinds.size()).first->second);
    call.function->appendRecord(call.copy, words);
  }

  mlir::Type bytes = bytesType(loc.getContext());
  func::FuncOp function = maker.make("cof_dispatch", loc, bytes, true);
  auto builder = mlir::OpBuilder::atBlockEnd(&function.front());
  function->setAttr(dispatchName, builder.getUnitAttr());
  auto number = [&](int64_t value) { return emitIndex(builder, loc, value); };
  Value table = TableOp::create(builder, loc, builder.getI64TensorAttr(words));
  emitLoopNest(builder, loc, number(std::ssize(calls)), number(0), [&](ValueRange, ValueRange offset) {
    Value record = ViewOp::create(builder, loc, bytes, table, offset[0]);
    Value kind = ReloadOp::create(builder, loc, builder.getI64Type(), record, number(0));
    // The first function is the default, whose region comes first.
    auto cases = llvm::to_vector(llvm::seq<int64_t>(1, std::ssize(kinds)));
    auto choice = scf::IndexSwitchOp::create(
        builder, loc, builder.getI64Type(),
        arith::IndexCastOp::create(builder, loc, builder.getIndexType(), kind), cases, cases.size());
    for (auto [region, entry] : llvm::zip_equal(choice->getRegions(), kinds)) {
      mlir::OpBuilder::InsertionGuard guard(builder);
      builder.createBlock(&region);
      entry.first->emitCall(builder, function.getArgument(0), record);
      scf::YieldOp::create(builder, loc, number(entry.first->recordBytes()));
    }
    return Carried{arith::AddIOp::create(builder, loc, offset[0], choice.getResult(0))};
  });
  func::ReturnOp::create(builder, loc);
  return function;
}

} // namespace cofactor::outline
