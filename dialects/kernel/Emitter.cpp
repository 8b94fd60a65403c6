#include "dialects/kernel/Emitter.h"

#include "dialects/kernel/Accumulator.h"

#include "mlir/IR/OperationSupport.h"

namespace cofactor::kernel {

namespace arith = mlir::arith;
namespace scf = mlir::scf;

SmallVector<Value> valuesOf(Index scalars) {
  SmallVector<Value> values;
  for (const Scalar &scalar : scalars)
    values.push_back(scalar.value);
  return values;
}

Scalar productOf(Emitter &emitter, Index sizes) {
  Scalar product = emitter.integer(1);
  for (const Scalar &size : sizes)
    product = product * size;
  return product;
}

Scalars unflatten(Scalar position, Index sizes) {
  Scalars index(sizes.size(), position);
  for (size_t axis = sizes.size(); axis-- > 1;)
    std::tie(index[axis - 1], index[axis]) = splitIndex(index[axis], sizes[axis]);
  return index;
}

Scalar partsIn(Scalar count, Scalar size) { return splitIndex(maximum(count, 0) + (size - 1), size).first; }

Emitter::Emitter(const mlir::OpBuilder &place, Location loc)
    : builder(place), loc(loc), entry(place.getInsertionBlock()) {}

Scalar Emitter::wrap(Value value) {
  unsigned bits = value.getType().getIntOrFloatBitWidth();
  if (value.getType().isFloat())
    return wrap(value, bits == 32 ? DType::F32 : DType::F64);
  return wrap(value, bits == 1    ? DType::Bool
                     : bits == 8  ? DType::I8
                     : bits == 16 ? DType::I16
                     : bits == 32 ? DType::I32
                                  : DType::I64);
}

Scalars Emitter::wrap(ValueRange values) {
  return llvm::map_to_vector<4>(values, [&](Value value) { return wrap(value); });
}

Emitter::Emitter(mlir::func::FuncOp function, const TargetDescription &target,
                 std::function<Scalar(SymbolId)> symbolValue)
    : builder(mlir::OpBuilder::atBlockEnd(&function.front())), loc(function.getLoc()),
      entry(&function.front()), description(&target), symbolValue(std::move(symbolValue)) {}

mlir::Type Emitter::typeOf(DType dtype) {
  if (isFloat(dtype))
    return dtype == DType::F32 ? builder.getF32Type() : builder.getF64Type();
  return builder.getIntegerType(dtype == DType::Bool ? 1 : 8 * byteSize(dtype));
}

Scalar Emitter::constant(mlir::TypedAttr value, DType dtype) {
  Value &known = constants[value];
  if (!known) {
    auto atStart = mlir::OpBuilder::atBlockBegin(entry);
    known = arith::ConstantOp::create(atStart, builder.getUnknownLoc(), value);
  }
  return wrap(known, dtype);
}

Scalar Emitter::integer(int64_t value, DType dtype) {
  mlir::Type type = typeOf(dtype);
  llvm::APInt bits(64, value, /*isSigned=*/true);
  return constant(builder.getIntegerAttr(type, bits.trunc(type.getIntOrFloatBitWidth())), dtype);
}

Scalar Emitter::number(double value, DType dtype) {
  return isFloat(dtype) ? constant(builder.getFloatAttr(typeOf(dtype), value), dtype)
                        : integer(static_cast<int64_t>(value), dtype);
}

Scalar Emitter::atom(const SizeAtom &atom) {
  if (atom.kind == SizeAtom::Kind::Symbol)
    return symbolValue(atom.symbol);
  Scalar value = size(atom.operands.front());
  for (const Size &operand : llvm::drop_begin(atom.operands))
    value = atom.kind == SizeAtom::Kind::FloorDiv ? floorDivide(value, size(operand))
            : atom.kind == SizeAtom::Kind::Mod    ? remainder(value, size(operand))
            : atom.kind == SizeAtom::Kind::Min    ? minimum(value, size(operand))
                                                  : maximum(value, size(operand));
  return value;
}

Scalar Emitter::size(const Size &size) {
  // Only the sizes of a tensor too large to allocate overflow, so the code that uses this never runs.
  if (!size.isValid())
    return integer(std::numeric_limits<int64_t>::max());
  if (std::optional<int64_t> known = size.constant())
    return integer(*known);
  if (auto found = emittedSizes.find(size); found != emittedSizes.end() && isVisible(found->second.value))
    return found->second;
  Scalar sum = integer(0);
  for (const SizeTerm &term : size.terms()) {
    Scalar product = integer(term.coefficient);
    for (const SizeAtom &factor : term.factors)
      product = product * atom(factor);
    sum = sum + product;
  }
  return emittedSizes[size] = sum + integer(size.offset());
}

Scalars Emitter::sizes(ArrayRef<Size> sizes) {
  return llvm::map_to_vector<4>(sizes, [&](const Size &each) { return size(each); });
}

Scalar Emitter::share(Operation *op, DType dtype) {
  // A fold may also rewrite the op in place, which puts constants on the right.
  for (SmallVector<mlir::OpFoldResult, 1> folded; mlir::succeeded(op->fold(folded));) {
    if (folded.empty())
      continue;
    auto attribute = llvm::dyn_cast<mlir::Attribute>(folded.front());
    if (attribute && !llvm::isa<mlir::IntegerAttr, mlir::FloatAttr>(attribute))
      break;
    op->destroy();
    return attribute ? constant(llvm::cast<mlir::TypedAttr>(attribute), dtype)
                     : wrap(llvm::cast<Value>(folded.front()), dtype);
  }

  // Integer arithmetic is cheap enough to leave a branch as well.
  Block *block = builder.getInsertionBlock();
  Operation *before = nullptr;
  while (block != entry && (!isFloat(dtype) || !llvm::isa<scf::IfOp>(block->getParentOp())) &&
         llvm::none_of(op->getOperands(), [&](Value operand) { return operand.getParentBlock() == block; })) {
    before = block->getParentOp();
    block = before->getBlock();
  }

  using Equivalence = mlir::OperationEquivalence;
  size_t hash = Equivalence::computeHash(op, Equivalence::directHashValue, Equivalence::ignoreHashValue,
                                         Equivalence::IgnoreLocations);
  SmallVector<Operation *, 1> &candidates = shared[{block, hash}];
  for (Operation *twin : candidates) {
    if (Equivalence::isEquivalentTo(twin, op, Equivalence::exactValueMatch, nullptr,
                                    Equivalence::IgnoreLocations)) {
      op->destroy();
      return wrap(twin->getResult(0), dtype);
    }
  }
  block->getOperations().insert(before ? before->getIterator() : builder.getInsertionPoint(), op);
  candidates.push_back(op);
  return wrap(op->getResult(0), dtype);
}

bool Emitter::isVisible(Value value) const {
  return value.getParentRegion()->isAncestor(builder.getInsertionBlock()->getParent());
}

bool Emitter::isInParallel() const {
  Operation *parent = builder.getInsertionBlock()->getParentOp();
  return llvm::isa<ParallelOp>(parent) || parent->getParentOfType<ParallelOp>();
}

BufferType Emitter::bufferType(DType dtype) {
  return BufferType::get(builder.getContext(), typeOf(dtype == DType::Bool ? DType::U8 : dtype));
}

Buffer Emitter::allocate(DType dtype, ArrayRef<Size> shape) { return allocateElements(dtype, sizes(shape)); }

Buffer Emitter::allocateElements(DType dtype, Index sizes, std::optional<Space> space) {
  auto alloc = AllocOp::create(builder, loc, bufferType(dtype), valuesOf(sizes), static_cast<uint64_t>(dtype),
                               nullptr, nullptr);
  alloc.setSpace(space);
  return {alloc, dtype};
}

Scalar Emitter::load(Buffer buffer, Scalar offset) {
  DType stored = buffer.dtype == DType::Bool ? DType::U8 : buffer.dtype;
  return wrap(LoadOp::create(builder, loc, typeOf(stored), buffer.value, offset.value, nullptr), stored)
      .as(buffer.dtype);
}

void Emitter::store(Buffer buffer, Scalar offset, Scalar value) {
  Scalar stored = buffer.dtype == DType::Bool ? value.as(DType::U8) : value;
  StoreOp::create(builder, loc, stored.value, buffer.value, offset.value, nullptr);
}

void Emitter::check(Scalar condition, StringRef message, Index values) {
  if (condition.constant().value_or(0) == 0)
    CheckOp::create(builder, loc, condition.value, message, valuesOf(values));
}

static SmallVector<Value> loopSizes(Index sizes) {
  SmallVector<Value> values;
  for (const Scalar &size : sizes)
    if (size.constant() != 1)
      values.push_back(size.value);
  return values;
}

Scalars Emitter::enterSpace(Operation *op, Index sizes) {
  Block *body = builder.createBlock(&op->getRegion(0));
  return llvm::map_to_vector<4>(sizes, [&](const Scalar &size) {
    return size.constant() == 1 ? integer(0) : wrap(body->addArgument(builder.getI64Type(), loc), DType::I64);
  });
}

void Emitter::parallel(Index sizes, llvm::function_ref<void(Index)> body) {
  if (loopSizes(sizes).empty())
    return body(Scalars(sizes.size(), integer(0)));
  parallelRuns("", sizes, body);
}

void Emitter::parallelRuns(StringRef algorithm, Index sizes, llvm::function_ref<void(Index)> body) {
  auto op = ParallelOp::create(builder, loc, loopSizes(sizes),
                               algorithm.empty() ? nullptr : builder.getStringAttr(algorithm));
  mlir::OpBuilder::InsertionGuard guard(builder);
  body(enterSpace(op, sizes));
  YieldOp::create(builder, loc, ValueRange());
}

/// The combiner for the bits of `dtype`.
static Combiner withSign(Combiner combiner, DType dtype) {
  if (dtype == DType::Bool)
    return combiner == Combiner::Sum || combiner == Combiner::Max ? Combiner::UnsignedMax
                                                                  : Combiner::UnsignedMin;
  if (isUnsigned(dtype) && (combiner == Combiner::Max || combiner == Combiner::Min))
    return combiner == Combiner::Max ? Combiner::UnsignedMax : Combiner::UnsignedMin;
  return combiner;
}

void Emitter::combineAtomically(Combiner combiner, Buffer buffer, Scalar offset, Scalar value) {
  Scalar stored = buffer.dtype == DType::Bool ? value.as(DType::U8) : value;
  AtomicOp::create(builder, loc, withSign(combiner, buffer.dtype), stored.value, buffer.value, offset.value);
}

Scalar Emitter::identity(Combiner combiner, DType dtype) {
  return wrap(identityOf(builder, loc, withSign(combiner, dtype), typeOf(dtype)), dtype);
}

Scalar Emitter::combined(Combiner combiner, Scalar a, Scalar b) {
  return wrap(combine(builder, loc, withSign(combiner, a.dtype), a.value, b.value), a.dtype);
}

Scalar Emitter::reduce(Combiner combiner, DType dtype, Index sizes, llvm::function_ref<Scalar(Index)> term) {
  SmallVector<Value> extents = loopSizes(sizes);
  if (extents.empty())
    return term(Scalars(sizes.size(), integer(0)));

  // A contraction may lose as much as BLAS does on one panel.
  constexpr double longestSingleContraction = 256;
  double count = 1;
  for (const Scalar &size : sizes)
    count *= size.constant() ? static_cast<double>(*size.constant()) : longestSingleContraction + 1;

  auto op = ReduceOp::create(builder, loc, typeOf(dtype), withSign(combiner, dtype), extents);
  DType wide = dtype;
  {
    mlir::OpBuilder::InsertionGuard guard(builder);
    Scalar value = term(enterSpace(op, sizes));
    auto product = value.value.getDefiningOp<arith::MulFOp>();
    bool isContraction = product && product.getFastmath() != arith::FastMathFlags::none;
    if (dtype == DType::F32 && isSum(combiner) &&
        count > (isContraction ? longestSingleContraction : longestSingleSum))
      wide = DType::F64;
    YieldOp::create(builder, loc, value.as(wide).value);
  }
  op.getResult().setType(typeOf(wide));
  return wrap(op, wide).as(dtype);
}

Scalars Emitter::rewrap(ValueRange values, Index like) {
  Scalars scalars;
  for (auto [value, model] : llvm::zip_equal(values, like))
    scalars.push_back(wrap(value, model.dtype));
  return scalars;
}

Scalars Emitter::carry(Scalar begin, Scalar end, Index inits,
                       llvm::function_ref<Scalars(Scalar, Index)> body) {
  auto op = scf::ForOp::create(builder, loc, begin.value, end.value, integer(1).value, valuesOf(inits),
                               [](mlir::OpBuilder &, Location, Value, ValueRange) {});
  mlir::OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToEnd(op.getBody());
  Scalars next = body(wrap(op.getInductionVar(), DType::I64), rewrap(op.getRegionIterArgs(), inits));
  scf::YieldOp::create(builder, loc, valuesOf(next));
  return rewrap(op.getResults(), inits);
}

void Emitter::loop(Scalar begin, Scalar end, llvm::function_ref<void(Scalar)> body) {
  carry(begin, end, {}, [&](Scalar i, Index) {
    body(i);
    return Scalars();
  });
}

void Emitter::loops(Index sizes, llvm::function_ref<void(Index)> body) {
  if (sizes.empty())
    return body({});
  loops(sizes.drop_back(), [&](Index outer) {
    loop(integer(0), sizes.back(), [&](Scalar i) {
      Scalars index(outer);
      index.push_back(i);
      body(index);
    });
  });
}

Scalars Emitter::repeat(Index inits, llvm::function_ref<Scalars(Index)> body) {
  SmallVector<Value> values = valuesOf(inits);
  SmallVector<mlir::Type> types(ValueRange(values).getTypes());
  SmallVector<Location> locs(types.size(), loc);
  auto op = scf::WhileOp::create(builder, loc, types, values);
  mlir::OpBuilder::InsertionGuard guard(builder);
  Block *test = builder.createBlock(&op.getBefore(), {}, types, locs);
  scf::ConditionOp::create(builder, loc, test->getArgument(0), test->getArguments());
  Block *step = builder.createBlock(&op.getAfter(), {}, types, locs);
  Scalars next = body(rewrap(step->getArguments(), inits));
  scf::YieldOp::create(builder, loc, valuesOf(next));
  return rewrap(op.getResults(), inits);
}

Scalars Emitter::branch(Scalar condition, llvm::function_ref<Scalars()> onTrue,
                        llvm::function_ref<Scalars()> onFalse, bool isGuard) {
  if (std::optional<int64_t> known = condition.constant())
    return *known ? onTrue() : onFalse();
  // The results' types are known only once a side has been emitted.
  auto draft = scf::IfOp::create(builder, loc, mlir::TypeRange(), condition.value, false, false);
  Scalars yielded;
  for (Region &region : draft->getRegions()) {
    mlir::OpBuilder::InsertionGuard guard(builder);
    builder.createBlock(&region);
    yielded = &region == &draft.getThenRegion() ? onTrue() : onFalse();
    scf::YieldOp::create(builder, loc, valuesOf(yielded));
  }
  SmallVector<Value> values = valuesOf(yielded);
  auto op = scf::IfOp::create(builder, loc, ValueRange(values).getTypes(), condition.value, false, false);
  op.getThenRegion().takeBody(draft.getThenRegion());
  op.getElseRegion().takeBody(draft.getElseRegion());
  draft.erase();
  if (isGuard)
    op->setAttr(guardName, builder.getUnitAttr());
  return rewrap(op.getResults(), yielded);
}

void Emitter::when(Scalar condition, llvm::function_ref<void()> body) {
  auto onTrue = [&] {
    body();
    return Scalars();
  };
  branch(condition, onTrue, [] { return Scalars(); });
}

} // namespace cofactor::kernel
