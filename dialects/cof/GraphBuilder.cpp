#include "dialects/cof/GraphBuilder.h"

#include "cofactor/error.h"
#include "dialects/cof/Diagnostics.h"
#include "dialects/cof/ops/Regions.h"

namespace cofactor {

using namespace cof;

void Window::addRange(int64_t axis, Value first, Value length, Value step) {
  ranged.push_back(axis);
  firsts.push_back(first);
  lengths.push_back(length);
  steps.push_back(step);
}

void Window::addPosition(int64_t axis, Value position) {
  dropped.push_back(axis);
  positions.push_back(position);
}

static mlir::ArrayAttr stringsAttr(mlir::Builder &builder, ArrayRef<std::string> strings) {
  return builder.getStrArrayAttr(SmallVector<StringRef>(strings.begin(), strings.end()));
}

static mlir::StringAttr optionalAttr(mlir::Builder &builder, StringRef text) {
  return text.empty() ? nullptr : builder.getStringAttr(text);
}

GraphBuilder::GraphBuilder(mlir::ModuleOp module)
    : top(module), builder(mlir::OpBuilder::atBlockEnd(module.getBody())), loc(module.getLoc()),
      ownAnalysis(std::make_unique<ShapeAnalysis>()), analysis(*ownAnalysis) {
  context()->loadDialect<CofDialect>();
  module->setAttr(graphVersionAttr, builder.getI64IntegerAttr(graphVersion));
}

GraphBuilder::GraphBuilder(ShapeAnalysis &shapes, Operation *op)
    : top(op->getParentOfType<mlir::ModuleOp>()), builder(op), loc(op->getLoc()), analysis(shapes) {}

void GraphBuilder::fail(StringRef message) const { throw errorAt(top, loc, message); }

void GraphBuilder::throwIfFaulty() {
  if (std::optional<ShapeAnalysis::Fault> fault = analysis.takeFault())
    throw errorAt(top, fault->loc, fault->message);
}

Operation *GraphBuilder::inferred(Operation *op) {
  analysis.infer(op);
  throwIfFaulty();
  return op;
}

mlir::Type GraphBuilder::unshaped(DType dtype) {
  return mlir::RankedTensorType::get({}, elementTypeOf(context(), dtype));
}

ValueRange GraphBuilder::beginFunction(StringRef name, ArrayRef<std::string> parameters,
                                       ArrayRef<Leaf> leaves) {
  SmallVector<StringRef> paths;
  SmallVector<mlir::Attribute> dims;
  for (const Leaf &leaf : leaves) {
    paths.push_back(leaf.path);
    dims.push_back(stringsAttr(builder, leaf.dims));
  }
  auto function = FuncOp::create(builder, loc, name, builder.getStrArrayAttr(paths),
                                 builder.getArrayAttr(dims), stringsAttr(builder, parameters), "None", false);
  Block &body = function.getBody().emplaceBlock();
  for (const Leaf &leaf : leaves)
    body.addArgument(unshaped(leaf.dtype), leaf.loc);
  builder.setInsertionPointToEnd(&body);
  analysis.begin(function.getBody());
  throwIfFaulty();
  return body.getArguments();
}

FuncOp GraphBuilder::finishFunction(StringRef resultTree, ValueRange results) {
  yield(results);
  FuncOp function = entryOf(top);
  function.setResultTree(resultTree);
  return function;
}

Value GraphBuilder::standIn(DType dtype, const Shape &shape, const std::optional<Size> &size) {
  Block &body = builder.getInsertionBlock()->getParent()->getParentOfType<FuncOp>().getBody().front();
  auto atStart = mlir::OpBuilder::atBlockBegin(&body);
  Value value =
      mlir::UnrealizedConversionCastOp::create(atStart, loc, unshaped(dtype), ValueRange()).getResult(0);
  size ? analysis.setSize(value, *size) : analysis.setShape(value, shape);
  return value;
}

Size GraphBuilder::standInSymbol(StringRef name) {
  return analysis.makeSymbol({ShapeAnalysis::Symbol::Kind::Entry, standIn(DType::U8, {}), -1, name.str()},
                             true);
}

Value GraphBuilder::constant(mlir::DenseElementsAttr value) {
  return make<ConstantOp>(value.getType(), value)->getResult(0);
}

Value GraphBuilder::integer(int64_t value, DType dtype) {
  auto type = llvm::cast<mlir::ShapedType>(unshaped(dtype));
  if (type.getElementType().isFloat())
    return real(static_cast<double>(value), dtype);
  llvm::APInt bits(64, dtype == DType::Bool ? value != 0 : value, /*isSigned=*/true);
  return constant(mlir::DenseElementsAttr::get(type, bits.trunc(type.getElementTypeBitWidth())));
}

Value GraphBuilder::real(double value, DType dtype) {
  auto type = llvm::cast<mlir::ShapedType>(unshaped(dtype));
  if (!type.getElementType().isFloat())
    return cast(real(value), dtype);
  return constant(
      mlir::DenseElementsAttr::get(type, builder.getFloatAttr(type.getElementType(), value).getValue()));
}

Value GraphBuilder::dim(Value input, int64_t axis, StringRef symbol) {
  return make<DimOp>(unshaped(DType::I64), input, axis, optionalAttr(builder, symbol))->getResult(0);
}

SmallVector<Value> GraphBuilder::dims(Value input) {
  SmallVector<Value> sizes;
  for (int64_t axis = 0; axis < rankOf(input); ++axis)
    sizes.push_back(dim(input, axis));
  return sizes;
}

Value GraphBuilder::iota(Value size) { return make<IotaOp>(unshaped(DType::I64), size)->getResult(0); }

Value GraphBuilder::elementwise(StringRef mnemonic, ValueRange operands) {
  mlir::OperationState state(loc, ("cof." + mnemonic).str());
  assert(state.name.hasTrait<Elementwise>() && "no such elementwise op");
  state.addOperands(operands);
  state.addTypes(unshaped(state.name.hasTrait<Comparison>() ? DType::Bool : dtypeOf(operands.back())));
  return inferred(builder.create(state))->getResult(0);
}

Value GraphBuilder::cast(Value input, DType dtype) {
  return dtypeOf(input) == dtype ? input : make<CastOp>(unshaped(dtype), input)->getResult(0);
}

Value GraphBuilder::polynomial(Value input, ArrayRef<double> coefficients) {
  return make<PolynomialOp>(unshaped(dtypeOf(input)), input, coefficients)->getResult(0);
}

Value GraphBuilder::broadcast(Value input, ValueRange sizes) {
  return make<BroadcastOp>(input.getType(), input, sizes, nullptr)->getResult(0);
}

Value GraphBuilder::reshape(Value input, ValueRange sizes) {
  return make<ReshapeOp>(input.getType(), input, sizes)->getResult(0);
}

Value GraphBuilder::transpose(Value input, ArrayRef<int64_t> permutation) {
  return make<TransposeOp>(input.getType(), input, permutation)->getResult(0);
}

Value GraphBuilder::slice(Value input, const Window &w) {
  return make<SliceOp>(input.getType(), input, w.firsts, w.lengths, w.steps, w.positions, w.ranged, w.dropped)
      ->getResult(0);
}

Value GraphBuilder::update(Value input, const Window &w, Value value) {
  return make<UpdateOp>(input.getType(), input, value, w.firsts, w.lengths, w.steps, w.positions, w.ranged,
                        w.dropped)
      ->getResult(0);
}

Value GraphBuilder::concat(ValueRange inputs, int64_t axis) {
  return make<ConcatOp>(inputs.front().getType(), inputs, axis)->getResult(0);
}

std::pair<Value, Value> GraphBuilder::sliceRange(Value size, Value start, Value stop, Value step) {
  Operation *op = make<SliceRangeOp>(size.getType(), size.getType(), size, start, stop, step);
  return {op->getResult(0), op->getResult(1)};
}

Value GraphBuilder::index(Value index, Value size, int64_t axis) {
  return make<IndexOp>(index.getType(), index, size, axis)->getResult(0);
}

Value GraphBuilder::gather(Value input, ValueRange indices, ArrayRef<int64_t> axes) {
  return make<GatherOp>(input.getType(), input, indices, axes)->getResult(0);
}

Value GraphBuilder::scatter(Value input, ValueRange indices, ArrayRef<int64_t> axes, Value value,
                            bool accumulate) {
  return make<ScatterOp>(input.getType(), input, value, indices, axes, accumulate)->getResult(0);
}

Value GraphBuilder::reduce(Value input, Combiner combiner, ArrayRef<int64_t> axes) {
  return make<ReduceOp>(input.getType(), input, combiner, axes)->getResult(0);
}

Value GraphBuilder::argReduce(Value input, Combiner combiner, int64_t axis) {
  return make<ArgReduceOp>(unshaped(DType::I64), input, combiner, axis)->getResult(0);
}

Value GraphBuilder::cumulate(Value input, Combiner combiner, int64_t axis) {
  return make<CumulateOp>(input.getType(), input, combiner, axis)->getResult(0);
}

Value GraphBuilder::argsort(Value input) {
  return make<ArgsortOp>(unshaped(DType::I64), input)->getResult(0);
}

Value GraphBuilder::einsum(StringRef spec, ValueRange inputs, Semiring semiring, StringRef broadcast,
                           StringRef what) {
  return make<EinsumOp>(inputs.front().getType(), inputs, spec, semiring, optionalAttr(builder, broadcast),
                        optionalAttr(builder, what), nullptr)
      ->getResult(0);
}

std::pair<Value, Value> GraphBuilder::lu(Value input) {
  Operation *op = make<LuOp>(input.getType(), unshaped(DType::I64), input);
  return {op->getResult(0), op->getResult(1)};
}

ValueRange GraphBuilder::matrixOp(StringRef mnemonic, ValueRange operands, size_t resultCount,
                                  ArrayRef<StringRef> flags) {
  mlir::OperationState state(loc, ("cof." + mnemonic).str());
  assert(state.name.isRegistered() && "no such op");
  state.addOperands(operands);
  state.types.assign(resultCount, unshaped(dtypeOf(operands.front())));
  for (StringRef flag : flags)
    state.addAttribute(flag, builder.getUnitAttr());
  return inferred(builder.create(state))->getResults();
}

Value GraphBuilder::assume(Value matrices, ArrayRef<std::string> facts) {
  return make<AssumeOp>(matrices.getType(), matrices, stringsAttr(builder, facts))->getResult(0);
}

Value GraphBuilder::stopGradient(Value input, StringRef refusal) {
  return make<StopGradientOp>(input.getType(), input, optionalAttr(builder, refusal))->getResult(0);
}

Value GraphBuilder::withDerivative(Value input, Value model) {
  return make<WithDerivativeOp>(input.getType(), input, model)->getResult(0);
}

Value GraphBuilder::withSquare(Value input, Value square) {
  return make<WithSquareOp>(input.getType(), input, square)->getResult(0);
}

Value GraphBuilder::barrier(Value input) { return make<BarrierOp>(input.getType(), input)->getResult(0); }

ValueRange GraphBuilder::derivative(bool reverse, Value token, ValueRange like, ValueRange seeds,
                                    ArrayRef<int64_t> positions) {
  return (reverse ? make<PullBackOp>(like.getTypes(), token, like, seeds, positions)
                  : make<PushForwardOp>(like.getTypes(), token, like, seeds, positions))
      ->getResults();
}

void GraphBuilder::require(Value condition, StringRef message, ValueRange values) {
  make<RequireOp>(condition, message, values);
}

void GraphBuilder::assertion(Value condition, StringRef message, ValueRange values) {
  make<AssertOp>(condition, message, values);
}

void GraphBuilder::print(StringRef format, ValueRange values) { make<PrintOp>(format, values); }

Operation *GraphBuilder::beginComposite(StringRef name, bool builtin, ValueRange inputs) {
  return CompositeOp::create(builder, loc, mlir::TypeRange(), inputs, name, builtin);
}

Operation *GraphBuilder::beginIf(Value condition) {
  return IfOp::create(builder, loc, mlir::TypeRange(), condition, ValueRange(), builder.getArrayAttr({}),
                      nullptr);
}

Operation *GraphBuilder::beginLoop(Value count, Value condition, ValueRange inits, bool scan) {
  return LoopOp::create(builder, loc, mlir::TypeRange(), count, condition, inits, builder.getArrayAttr({}),
                        scan, nullptr);
}

Operation *GraphBuilder::beginMap(ValueRange inputs, ArrayRef<int64_t> batchRanks, bool exact) {
  return MapOp::create(builder, loc, mlir::TypeRange(), inputs, batchRanks, exact);
}

Operation *GraphBuilder::beginLinearize(ValueRange inputs) {
  return LinearizeOp::create(builder, loc, mlir::TypeRange(), inputs, false);
}

Operation *GraphBuilder::beginCheckpoint(ValueRange inputs) {
  return CheckpointOp::create(builder, loc, mlir::TypeRange(), inputs, ArrayRef<mlir::NamedAttribute>());
}

Operation *GraphBuilder::beginCustom(ValueRange inputs, bool reverse) {
  return CustomOp::create(builder, loc, mlir::TypeRange(), inputs, reverse, false);
}

ValueRange GraphBuilder::open(Operation *op, unsigned index) {
  Region &region = op->getRegion(index);
  outside.push_back(builder.saveInsertionPoint());
  if (region.empty()) {
    Block &block = region.emplaceBlock();
    SmallVector<Value> sources = op->getOperands();
    if (auto custom = llvm::dyn_cast<CustomOp>(op); custom && index == 1)
      sources = ruleSources(custom);
    if (auto loop = llvm::dyn_cast<LoopOp>(op)) {
      block.addArgument(unshaped(DType::I64), op->getLoc());
      sources = loop.getInits();
    }
    if (!llvm::isa<IfOp>(op))
      for (Value source : sources)
        block.addArgument(source.getType(), op->getLoc());
    analysis.begin(region);
  } else {
    analysis.resume(region);
  }
  builder.setInsertionPointToEnd(&region.front());
  throwIfFaulty();
  return region.getArguments();
}

void GraphBuilder::yield(ValueRange values) { YieldOp::create(builder, loc, values); }

void GraphBuilder::close() {
  analysis.leave();
  builder.restoreInsertionPoint(outside.pop_back_val());
}

SmallVector<Value> GraphBuilder::finish(Operation *op, ArrayRef<std::string> names) {
  auto loop = llvm::dyn_cast<LoopOp>(op);
  if (loop)
    loop.setNamesAttr(stringsAttr(builder, names));
  else if (auto branch = llvm::dyn_cast<IfOp>(op))
    branch.setNamesAttr(stringsAttr(builder, names));

  // An op's results are fixed when it is made, so a twin takes over the regions. It goes to the end of the
  // block, after any op that was made outside the regions in the meantime.
  ValueRange yielded = op->getRegion(0).front().getTerminator()->getOperands();
  Operation *twin = Operation::create(
      op->getLoc(), op->getName(), yielded.drop_front(loop && loop.getCondition()).getTypes(),
      op->getOperands(), op->getRawDictionaryAttrs(), op->getPropertiesStorage(), {}, op->getNumRegions());
  for (auto [from, to] : llvm::zip_equal(op->getRegions(), twin->getRegions()))
    to.takeBody(from);
  op->erase();
  return inferred(builder.insert(twin))->getResults();
}

void GraphBuilder::abandon(Operation *op) {
  while (op->isAncestor(builder.getInsertionBlock()->getParentOp()))
    close();
  op->erase();
}

} // namespace cofactor
