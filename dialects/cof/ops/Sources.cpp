// The rules of the ops of Sources.td: the function itself, and the ops that make a value from constants or
// sizes.
#include "dialects/cof/Lowering.h"
#include "dialects/cof/SizeSyntax.h"

#include "llvm/ADT/StringMap.h"

namespace cofactor::cof {

// cof.func "main"(%a: tensor<?x2xf64> "a" ["m", "2"]) attributes {...} { ... }

void FuncOp::print(mlir::OpAsmPrinter &printer) {
  printer << " " << getNameAttr() << "(";
  llvm::interleaveComma(getBody().getArguments(), printer, [&](mlir::BlockArgument argument) {
    printer.printRegionArgument(argument);
    printer << " " << getNames()[argument.getArgNumber()] << " " << getDims()[argument.getArgNumber()];
  });
  printer << ")";
  printer.printOptionalAttrDictWithKeyword((*this)->getAttrs(), {"name", "names", "dims"});
  printer << " ";
  printer.printRegion(getBody(), /*printEntryBlockArgs=*/false);
}

mlir::ParseResult FuncOp::parse(mlir::OpAsmParser &parser, mlir::OperationState &state) {
  SmallVector<mlir::OpAsmParser::Argument> arguments;
  SmallVector<mlir::Attribute> names, dims;
  auto parseArgument = [&] {
    std::string name;
    if (parser.parseArgument(arguments.emplace_back(), /*allowType=*/true) || parser.parseString(&name))
      return mlir::failure();
    names.push_back(parser.getBuilder().getStringAttr(name));
    return mlir::LogicalResult(parser.parseAttribute(dims.emplace_back()));
  };
  std::string name;
  if (parser.parseString(&name) ||
      parser.parseCommaSeparatedList(mlir::AsmParser::Delimiter::Paren, parseArgument) ||
      parser.parseOptionalAttrDictWithKeyword(state.attributes))
    return mlir::failure();
  state.addAttribute("name", parser.getBuilder().getStringAttr(name));
  state.addAttribute("names", parser.getBuilder().getArrayAttr(names));
  state.addAttribute("dims", parser.getBuilder().getArrayAttr(dims));
  return parser.parseRegion(*state.addRegion(), arguments);
}

mlir::LogicalResult FuncOp::verify() {
  if (getNames().size() != getBody().getNumArguments() || getDims().size() != getNames().size())
    return emitOpError("needs a name and sizes for each argument");
  for (mlir::Type type : getBody().getArgumentTypes()) {
    auto tensor = llvm::dyn_cast<mlir::RankedTensorType>(type);
    if (!tensor || !tensor.getElementType().isIntOrFloat() ||
        elementTypeOf(getContext(), dtypeOf(tensor.getElementType())) != tensor.getElementType())
      return emitOpError("takes only tensors of the language's dtypes");
  }
  for (auto [argument, sizes] :
       llvm::zip_equal(getBody().getArguments(), getDims().getAsRange<mlir::ArrayAttr>()))
    if (rankOf(argument) != static_cast<int64_t>(sizes.size()))
      return emitOpError() << "needs a size for each axis of argument #" << argument.getArgNumber();
  if (getBody().front().empty() || !llvm::isa<YieldOp>(getBody().front().back()))
    return emitOpError("must end with a yield");
  return mlir::success();
}

void FuncOp::bindRegion(ShapeAnalysis &shapes, Region &region) {
  auto textsOf = [&](mlir::BlockArgument argument) {
    return llvm::cast<mlir::ArrayAttr>(getDims()[argument.getArgNumber()])
        .getAsValueRange<mlir::StringAttr>();
  };
  llvm::StringMap<Size> named;
  llvm::DenseMap<std::pair<Value, size_t>, Size> unnamed;
  for (mlir::BlockArgument argument : region.getArguments()) {
    for (auto [axis, text] : llvm::enumerate(textsOf(argument))) {
      ShapeAnalysis::Symbol symbol{ShapeAnalysis::Symbol::Kind::Entry, argument, static_cast<int64_t>(axis),
                                   ""};
      if (text == "_") {
        unnamed[{argument, axis}] = shapes.makeSymbol(symbol, true);
      } else if (isSymbolName(text) && !named.contains(text)) {
        symbol.name = text;
        named[text] = shapes.makeSymbol(symbol, true);
      }
    }
  }
  shapes.sealEntrySymbols();

  auto lookup = [&](StringRef name) {
    return named.contains(name) ? std::optional(named[name]) : std::nullopt;
  };
  for (mlir::BlockArgument argument : region.getArguments()) {
    Shape shape;
    for (auto [axis, text] : llvm::enumerate(textsOf(argument))) {
      std::optional<Size> size = text == "_" ? unnamed[{argument, axis}] : parseSize(text, lookup);
      if (!size)
        shapes.fail(Message() << "the size `" << text
                              << "` needs each of its symbols to stand alone as a dimension "
                              << "of some parameter");
      else if (size->constant().value_or(0) < 0)
        shapes.fail(Message() << "a size cannot be negative, but this is " << *size);
      else
        shapes.assume(Condition::lessEqual(0, *size));
      shape.push_back(size.value_or(0));
    }
    shapes.setShape(argument, shape);
  }
}

void FuncOp::inferShapes(ShapeAnalysis &shapes) {
  shapes.expect(false, "to stand outside any other function");
}

void ConstantOp::inferShapes(ShapeAnalysis &shapes) {
  auto value = llvm::cast<mlir::DenseElementsAttr>(getValue());
  if (isSizeLike(*this))
    return shapes.setSize(*this, value.getSplatValue<int64_t>());
  if (rankOf(*this) == 0 && dtypeOf(getResult()) == DType::Bool)
    return shapes.setCondition(*this, value.getSplatValue<bool>() ? Condition::all({}) : Condition::any({}));
  ArrayRef<int64_t> sizes = value.getType().getShape();
  shapes.setShape(*this, Shape(sizes.begin(), sizes.end()));
}

void DimOp::inferShapes(ShapeAnalysis &shapes) {
  shapes.setLength(*this, shapes.dimOf(getInput(), getAxis()));
}

void IotaOp::inferShapes(ShapeAnalysis &shapes) {
  Size length = shapes.lengthOf(getSize());
  shapes.requireSize(length);
  shapes.setShape(*this, {length});
}

void FuncOp::lower(Lowering &lowering) {
  kernel::Emitter &e = lowering.emitter();
  for (mlir::BlockArgument argument : getBody().getArguments()) {
    DType dtype = dtypeOf(argument);
    Value buffer =
        kernel::InputOp::create(e.builder, argument.getLoc(), e.bufferType(dtype), argument.getArgNumber());
    lowering.define(argument, Array::in(e, {buffer, dtype}, lowering.shape(argument)));
  }
  // Each result gets a buffer of its own. Planning memory removes the copies that are not needed.
  for (auto [index, value] : llvm::enumerate(lowering.lowerRegion(getBody()))) {
    e.loc = value.getLoc();
    Array result = copied(lowering.array(value));
    kernel::ResultOp::create(e.builder, e.loc, e.integer(static_cast<int64_t>(index)).value,
                             result.layout->buffer.value, valuesOf(e.sizes(result.shape)));
  }
}

void ConstantOp::lower(Lowering &lowering) {
  kernel::Emitter &e = lowering.emitter();
  auto value = llvm::cast<mlir::DenseElementsAttr>(getValue());
  DType dtype = dtypeOf(getResult());
  const Shape &shape = lowering.shape(*this);
  if (value.empty() || value.isSplat()) {
    Scalar element = value.empty()    ? e.number(0, dtype)
                     : isFloat(dtype) ? e.constant(value.getSplatValue<mlir::FloatAttr>(), dtype)
                                      : e.integer(value.getSplatValue<llvm::APInt>().getSExtValue(), dtype);
    return lowering.define(*this, viewed(Array::of(element), shape, {}));
  }
  mlir::Type stored = e.bufferType(dtype).getElementType();
  value = value.reshape(mlir::RankedTensorType::get({value.getNumElements()}, value.getElementType()));
  if (!isFloat(dtype))
    value = value.mapValues(
        stored, [&](const llvm::APInt &bits) { return bits.zext(stored.getIntOrFloatBitWidth()); });
  Value buffer = kernel::ConstantOp::create(e.builder, e.loc, e.bufferType(dtype), value);
  lowering.define(*this, Array::in(e, {buffer, dtype}, shape));
}

void DimOp::lower(Lowering &lowering) {
  lowering.define(*this, Array::of(lowering.emitter().size(lowering.size(*this))));
}

void IotaOp::lower(Lowering &lowering) {
  lowering.define(*this, iota(lowering.emitter(), lowering.shape(*this)[0]));
}

} // namespace cofactor::cof
