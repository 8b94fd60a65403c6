// The rules of `kernel.call`, which all come from the record of its routine.
#include "dialects/kernel/Kernel.h"
#include "runtime/routines/Routine.h"

namespace cofactor {

bool isRoutineNumber(mlir::Attribute attribute) {
  return llvm::cast<mlir::IntegerAttr>(attribute).getValue().ult(routineCount);
}

mlir::ParseResult parseRoutineName(mlir::OpAsmParser &parser, mlir::IntegerAttr &routine) {
  llvm::SMLoc place = parser.getCurrentLocation();
  StringRef name;
  if (parser.parseKeyword(&name))
    return mlir::failure();
  std::optional<Routine> found = routineNamed(name);
  if (!found)
    return parser.emitError(place) << "this release has no library routine `" << name << "`";
  routine = parser.getBuilder().getI32IntegerAttr(static_cast<int32_t>(*found));
  return mlir::success();
}

void printRoutineName(mlir::OpAsmPrinter &printer, Operation *, mlir::IntegerAttr routine) {
  printer << StringRef(recordOf(static_cast<Routine>(routine.getInt())).name);
}

namespace kernel {

using Kind = RoutineParameter::Kind;

/// An integer takes one operand. A buffer takes itself, an offset and perhaps its strides.
static size_t operandCountOf(const RoutineParameter &parameter) {
  if (parameter.kind == Kind::Workspace)
    return 0;
  return parameter.isInteger() ? 1 : 2 + (parameter.kind == Kind::Read ? parameter.rank() : 0);
}

static size_t operandCountOf(std::span<const RoutineParameter> parameters) {
  size_t count = 0;
  for (const RoutineParameter &parameter : parameters)
    count += operandCountOf(parameter);
  return count;
}

mlir::OperandRange CallOp::getArgument(size_t parameter) {
  std::span<const RoutineParameter> parameters = recordOf(getRoutine()).parameters;
  return getArguments().slice(operandCountOf(parameters.first(parameter)),
                              operandCountOf(parameters[parameter]));
}

mlir::Type CallOp::getFloatType() {
  for (mlir::Type type : getArguments().getTypes())
    if (auto buffer = llvm::dyn_cast<BufferType>(type); buffer && buffer.getElementType().isFloat())
      return buffer.getElementType();
  return {};
}

mlir::LogicalResult CallOp::verify() {
  const RoutineRecord &record = recordOf(getRoutine());
  auto fault = [&] { return emitOpError() << "of `" << StringRef(record.name) << "` "; };
  if (size_t count = operandCountOf(record.parameters); count != getArguments().size())
    return fault() << "needs " << count << " operands, but has " << getArguments().size();
  mlir::Type floats = getFloatType(), i64 = mlir::IntegerType::get(getContext(), 64);
  if (!llvm::isa_and_nonnull<mlir::Float32Type, mlir::Float64Type>(floats))
    return fault() << "needs buffers of f32 or f64";
  for (auto [position, parameter] : llvm::enumerate(record.parameters)) {
    mlir::Type element = parameter.element == RoutineParameter::Element::Index ? i64 : floats;
    for (auto [i, operand] : llvm::enumerate(getArgument(position))) {
      mlir::Type wanted = i > 0 || parameter.isInteger() ? i64 : BufferType::get(getContext(), element);
      if (operand.getType() != wanted)
        return fault() << "needs " << wanted << " for `" << StringRef(parameter.name) << "`, but has "
                       << operand.getType();
    }
  }
  if (getDeclined() && record.fallback != RoutineRecord::Fallback::Loops)
    return fault() << "has a result, but that routine never declines";
  return mlir::success();
}

void CallOp::getEffects(llvm::SmallVectorImpl<mlir::MemoryEffects::EffectInstance> &effects) {
  size_t next = 0;
  for (const RoutineParameter &parameter : recordOf(getRoutine()).parameters) {
    if (parameter.isRead())
      effects.emplace_back(mlir::MemoryEffects::Read::get(), &getArgumentsMutable()[next]);
    if (parameter.isWritten())
      effects.emplace_back(mlir::MemoryEffects::Write::get(), &getArgumentsMutable()[next]);
    next += operandCountOf(parameter);
  }
}

} // namespace kernel
} // namespace cofactor
