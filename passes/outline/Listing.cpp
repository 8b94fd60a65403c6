#include "passes/outline/Listing.h"

#include "passes/memory/StackBuffers.h"

namespace cofactor::outline {

using namespace kernel;
namespace arith = mlir::arith;

/// Notes the weight of each op with regions in `nested`, if that is given.
static size_t weigh(Operation *op, llvm::DenseMap<Operation *, size_t> *nested) {
  // A loop has its control, and after vectorization a tail. A function such as `exp` is expanded inline, and
  // an op that may fail passes its arguments to the runtime and tests the answer.
  constexpr size_t ofLoop = 16, ofFunction = 16, ofRuntimeCall = 8;
  if (op->getNumRegions() == 0)
    return llvm::isa<arith::ConstantOp>(op) ? 0
           : isElementaryFunction(op)       ? ofFunction
           : op->hasTrait<MayFail>()        ? ofRuntimeCall
                                            : 1;
  size_t weight = ofLoop;
  for (Region &region : op->getRegions())
    for (Operation &inner : region.getOps())
      weight += weigh(&inner, nested);
  if (nested)
    (*nested)[op] = weight;
  return weight;
}

size_t weightOf(Operation *op) { return weigh(op, nullptr); }

/// Whether the code for a use of a constant would be about as good if the constant were not known.
static bool mayBeArgument(mlir::OpOperand &use) {
  Operation *user = use.getOwner();
  mlir::Type type = use.get().getType();
  if (type.isFloat())
    return !llvm::isa<mlir::math::PowFOp>(user);
  if (!type.isInteger(64))
    return false;
  // An integer that follows a buffer is an offset into it.
  unsigned number = use.getOperandNumber();
  if (number > 0 && llvm::isa<BufferType>(user->getOperand(number - 1).getType()))
    return true;
  if (llvm::isa<ResultOp, AllocResultOp>(user))
    return number == 0;
  return llvm::isa<arith::AddIOp, arith::SubIOp, arith::CmpIOp, CheckOp>(user);
}

/// Writes a statement as a sequence of numbers, which holds all that matters to its code.
class Listing::Encoder {
public:
  explicit Encoder(const Listing &listing) : listing(listing) {}

  void describe(Statement &described) {
    statement = &described;
    key.clear();
    values.clear();
    encode(described.op);
    described.form = forms.of(key);
  }

private:
  enum Tag : uint32_t { Known, Captured, Literal, Argument };

  /// Tells ops apart by their names and their attributes alone.
  struct SameKind : llvm::DenseMapInfo<Operation *> {
    static unsigned getHashValue(Operation *op) {
      return llvm::hash_combine(op->getName(), op->getRawDictionaryAttrs(), op->hashProperties());
    }
    static bool isEqual(Operation *a, Operation *b) {
      auto isMarker = [](Operation *op) { return op == getEmptyKey() || op == getTombstoneKey(); };
      if (a == b || isMarker(a) || isMarker(b))
        return a == b;
      return a->getName() == b->getName() && a->getRawDictionaryAttrs() == b->getRawDictionaryAttrs() &&
             a->getName().compareOpProperties(a->getPropertiesStorage(), b->getPropertiesStorage());
    }
  };

  /// For a type, an attribute or a location, each of which MLIR stores once.
  void addUnique(const void *pointer) {
    key.push_back(uniques.try_emplace(pointer, uniques.size()).first->second);
  }

  void addDefinition(Value value) {
    values.try_emplace(value, values.size());
    addUnique(value.getType().getAsOpaquePointer());
  }

  void addUse(mlir::OpOperand &use) {
    Value value = use.get();
    if (auto constant = value.getDefiningOp<arith::ConstantOp>()) {
      bool isArgument = mayBeArgument(use);
      key.push_back(isArgument ? Argument : Literal);
      addUnique(isArgument ? value.getType().getAsOpaquePointer() : constant.getValue().getAsOpaquePointer());
      if (isArgument)
        statement->arguments.push_back(&use);
    } else if (auto known = values.find(value); known != values.end()) {
      key.insert(key.end(), {Known, known->second});
    } else {
      key.push_back(Captured);
      addDefinition(value);
      statement->captures.push_back(value);
    }
  }

  void encode(Operation *op) {
    key.insert(key.end(), {kinds.try_emplace(op, kinds.size()).first->second, op->getNumOperands(),
                           op->getNumResults()});
    // Copies share their code, and with it their messages, so they must come from the same place in the
    // source.
    if (op->hasTrait<MayFail>() && !(llvm::isa<AllocOp>(op) && listing.isSmallBuffer(op->getResult(0))))
      addUnique(op->getLoc().getAsOpaquePointer());
    for (mlir::OpOperand &use : op->getOpOperands())
      addUse(use);
    for (Value result : op->getResults())
      addDefinition(result);
    for (Region &region : op->getRegions()) {
      for (Block &block : region)
        encode(block);
      key.push_back(endOfRegion);
    }
  }

  void encode(Block &block) {
    key.push_back(block.getNumArguments());
    for (Value argument : block.getArguments())
      addDefinition(argument);
    for (Operation &op : block)
      if (!llvm::isa<arith::ConstantOp>(op))
        encode(&op);
  }

  static constexpr uint32_t endOfRegion = ~uint32_t{0};

  const Listing &listing;
  Numbering forms;
  llvm::DenseMap<Operation *, uint32_t, SameKind> kinds;
  llvm::DenseMap<const void *, uint32_t> uniques;
  Statement *statement = nullptr;
  Numbering::Key key;
  llvm::SmallDenseMap<Value, uint32_t, 16> values;
};

Listing::Listing(Block &root, size_t limit, bool isInLoop) : limit(limit) {
  const TargetDescription &target = targetOf(root.getParentOp()->getParentOfType<mlir::ModuleOp>());
  root.walk([&](AllocOp alloc) {
    if (stackBytesOf(alloc, target))
      smallBuffers.insert(alloc);
  });
  statements.push_back({.stays = true});
  weigh(root.getParentOp(), &weights);
  Encoder encoder(*this);
  list(root, isInLoop, encoder);
}

void Listing::define(ValueRange values, size_t position) {
  for (Value value : values)
    lifetimes[value] = {{position, position + 1}, usedInside.size()};
}

void Listing::use(Value value) {
  Lifetime &lifetime = lifetimes.try_emplace(value, Lifetime{{0, 1}, 0}).first->second;
  lifetime.range.end = statements.size();
  if (lifetime.depth < usedInside.size())
    usedInside[lifetime.depth].push_back(value);
}

void Listing::list(Block &block, bool isInLoop, Encoder &encoder) {
  for (Operation &op : block) {
    if (llvm::isa<arith::ConstantOp>(op))
      continue;
    size_t weight = op.getNumRegions() > 0 ? weights.at(&op) : weightOf(&op), position = statements.size();
    bool isLong = weight > limit && llvm::isa<mlir::scf::SCFDialect>(op.getDialect());
    if (isLong || &op == &block.back() || llvm::isa<InputsOp>(op)) {
      listStaying(&op, isInLoop, encoder);
      continue;
    }
    Statement &statement = statements.emplace_back(Statement{&op, false, isInLoop, weight});
    encoder.describe(statement);
    for (Value captured : statement.captures)
      use(captured);
    define(op.getResults(), position);
    if (statements[position - 1].stays)
      movable.push_back({position, position});
    movable.back().end = position + 1;
  }
}

void Listing::listStaying(Operation *op, bool isInLoop, Encoder &encoder) {
  size_t position = statements.size();
  statements.push_back({op, true, isInLoop});
  for (Value operand : op->getOperands())
    if (!operand.getDefiningOp<arith::ConstantOp>()) {
      statements[position].captures.push_back(operand);
      use(operand);
    }
  usedInside.emplace_back();
  for (Region &region : op->getRegions())
    for (Block &body : region) {
      define(body.getArguments(), position);
      list(body, isInLoop || llvm::isa<mlir::LoopLikeOpInterface>(op), encoder);
    }
  // The next iteration of a loop needs these again.
  for (Value value : usedInside.pop_back_val())
    lifetimes[value].range.end = statements.size();
  define(op->getResults(), position);
}

} // namespace cofactor::outline
