// The rules of `cof.routine`, which all come from the record of its routine.
#include "dialects/cof/ops/Routine.h"

#include "dialects/cof/Lowering.h"
#include "dialects/cof/SizeSyntax.h"
#include "dialects/cof/formula/Derivatives.h"
#include "dialects/kernel/MatrixKernel.h"

namespace cofactor {
namespace {

using Kind = RoutineParameter::Kind;
using Parameters = SmallVector<RoutineParameter, 4>;

Parameters parametersWhere(Routine routine, bool (RoutineParameter::*holds)() const) {
  return Parameters(llvm::make_filter_range(recordOf(routine).parameters, std::mem_fn(holds)));
}

Parameters operandsOf(Routine routine) { return parametersWhere(routine, &RoutineParameter::isRead); }
Parameters resultsOf(Routine routine) { return parametersWhere(routine, &RoutineParameter::isWritten); }
Parameters flagsOf(Routine routine) { return parametersWhere(routine, &RoutineParameter::isFlag); }

DType resultDType(const RoutineParameter &result, Value firstOperand) {
  return result.element == RoutineParameter::Element::Index ? DType::I64 : dtypeOf(firstOperand);
}

/// The values of a record's sizes and flags in one op.
class Integers {
public:
  /// A size takes its value from the first axis of an operand where it stands alone.
  Integers(cof::RoutineOp op, llvm::function_ref<Shape(Value)> shapeOf) {
    for (auto [flag, value] : llvm::zip_equal(flagsOf(op.getRoutine()), op.getFlags()))
      values[flag.name] = value;
    for (auto [parameter, operand] : llvm::zip_equal(operandsOf(op.getRoutine()), op.getInputs()))
      for (auto [axis, length] : llvm::enumerate(shapeOf(operand)))
        if (StringRef text = parameter.dimension(axis); isSymbolName(text))
          values.try_emplace(text, length);
  }

  /// Nothing if the result overflows.
  std::optional<Size> evaluate(StringRef expression) const {
    return parseSize(expression, [&](StringRef name) { return std::optional(values.at(name)); });
  }
  Size of(const RoutineParameter &integer) const { return values.at(integer.name); }

private:
  llvm::StringMap<Size> values;
};

/// The position among the operands of the one that the op is linear in, if there is one.
std::optional<size_t> linearOperandOf(cof::RoutineOp op) {
  auto has = [](Kind kind) { return [=](const RoutineParameter &each) { return each.kind == kind; }; };
  if (llvm::none_of(flagsOf(op.getRoutine()), has(Kind::TransposeFlag)))
    return std::nullopt;
  Parameters operands = operandsOf(op.getRoutine());
  return llvm::find_if(operands, has(Kind::Update)) - operands.begin();
}

/// Applies the op's linear map to a tangent, or its transpose to a cotangent.
void applyLinearMap(cof::RoutineOp op, Derivatives &derivatives, bool transposed) {
  std::optional<size_t> linear = linearOperandOf(op);
  for (auto [position, operand] : llvm::enumerate(op.getInputs()))
    if (position != linear && derivatives.isActive(operand))
      return derivatives.refuse("the library routine `" + StringRef(recordOf(op.getRoutine()).name) +
                                "` has no derivative here");
  if (!linear)
    return;
  Value from = op.getInputs()[*linear], to = op.getResult(0);
  if (transposed)
    std::swap(from, to);
  SmallVector<Value> inputs = op.getInputs();
  inputs[*linear] = derivatives.of(from).value;
  SmallVector<int64_t> flags(op.getFlags());
  for (auto [flag, value] : llvm::zip_equal(flagsOf(op.getRoutine()), flags))
    if (transposed && flag.kind == Kind::TransposeFlag)
      value = value == 0;
  Formula term =
      derivatives.rewriter.of(derivatives.rewriter.graph().routine(op.getRoutine(), inputs, flags)[0]);
  // A library does not keep the signs of zeros.
  derivatives.add(to, derivatives.isSigned(to) ? derivatives.restoreZeroSigns(term, from) : term);
}

} // namespace

ValueRange GraphBuilder::routine(Routine routine, ValueRange inputs, ArrayRef<int64_t> flags) {
  auto types = llvm::map_to_vector(resultsOf(routine), [&](const RoutineParameter &result) {
    return unshaped(resultDType(result, inputs[0]));
  });
  return make<cof::RoutineOp>(types, routine, inputs, flags)->getResults();
}

namespace cof {

mlir::LogicalResult RoutineOp::verify() {
  const RoutineRecord &record = recordOf(getRoutine());
  auto fault = [&] { return emitOpError() << "of `" << StringRef(record.name) << "` "; };
  if (!record.hasGenericOp())
    return fault() << "is not allowed, since that routine has an op of its own";
  Parameters operands = operandsOf(getRoutine()), results = resultsOf(getRoutine());
  size_t flagCount = flagsOf(getRoutine()).size();
  if (operands.size() != getNumOperands() || results.size() != getNumResults() ||
      flagCount != getFlags().size())
    return fault() << "needs " << operands.size() << " operands, " << flagCount << " flags and "
                   << results.size() << " results";
  auto check = [&](const Parameters &parameters, ValueRange values) -> mlir::LogicalResult {
    for (auto [parameter, value] : llvm::zip_equal(parameters, values)) {
      DType dtype = resultDType(parameter, getInputs()[0]);
      if (dtypeOf(value) != dtype || static_cast<size_t>(rankOf(value)) != parameter.rank())
        return fault() << "needs " << StringRef(nameOf(dtype)) << "[" << StringRef(parameter.shape)
                       << "] for `" << StringRef(parameter.name) << "`, but has " << value.getType();
    }
    return mlir::success();
  };
  return mlir::failure(mlir::failed(check(operands, getInputs())) ||
                       mlir::failed(check(results, getResults())));
}

void RoutineOp::inferShapes(ShapeAnalysis &shapes) {
  Parameters operands = operandsOf(getRoutine());
  auto hasItsRank = [](const RoutineParameter &parameter, Value operand) {
    return parameter.rank() == static_cast<size_t>(rankOf(operand));
  };
  if (!shapes.expect(llvm::equal(operands, getInputs(), hasItsRank), "the operands of its routine"))
    return;
  Integers integers(*this, [&](Value operand) { return shapes.shapeOf(operand); });
  auto declaredShape = [&](const RoutineParameter &parameter) {
    Shape shape;
    for (size_t axis = 0; axis < parameter.rank(); ++axis) {
      std::optional<Size> length = integers.evaluate(parameter.dimension(axis));
      shapes.expect(length.has_value(), "sizes that do not overflow");
      shape.push_back(shapes.facts().simplify(length.value_or(0)));
    }
    return shape;
  };
  for (auto [parameter, operand] : llvm::zip_equal(operands, getInputs())) {
    Shape declared = declaredShape(parameter);
    for (auto [length, wanted] : llvm::zip_equal(shapes.shapeOf(operand), declared))
      shapes.requireEqual(length, wanted, [&] {
        return Message() << "the library routine `" << StringRef(recordOf(getRoutine()).name) << "` needs "
                         << ShapeAnalysis::describe(dtypeOf(operand), declared) << ", but got "
                         << shapes.describe(operand);
      });
  }
  for (auto [parameter, result] : llvm::zip_equal(resultsOf(getRoutine()), getResults()))
    shapes.setShape(result, declaredShape(parameter));
}

void RoutineOp::lower(Lowering &lowering) {
  Integers integers(*this, [&](Value operand) { return lowering.shape(operand); });
  kernel::RoutineCall call(lowering.emitter(), getRoutine());
  SmallVector<Array, 0> results;
  size_t nextOperand = 0;
  for (const RoutineParameter &parameter : recordOf(getRoutine()).parameters) {
    if (parameter.isInteger()) {
      call.integers(integers.of(parameter));
    } else if (parameter.kind == Kind::Read) {
      call.reads(lowering.array(getInputs()[nextOperand++]));
    } else if (parameter.kind == Kind::Update) {
      Array start = lowering.array(getInputs()[nextOperand++]);
      start.shape = lowering.shape(getResult(results.size()));
      call.writes(results.emplace_back(copied(start)));
    } else if (parameter.kind == Kind::Write) {
      call.writes(results.emplace_back(lowering.allocate(getResult(results.size()))));
    }
  }
  call.emit();
  for (auto [result, array] : llvm::zip_equal(getResults(), results))
    lowering.define(result, array);
}

void RoutineOp::pushForward(Derivatives &tangents) { applyLinearMap(*this, tangents, false); }

bool RoutineOp::pullBack(Derivatives &cotangents) {
  applyLinearMap(*this, cotangents, true);
  return true;
}

Size flopsOf(RoutineOp op, const ShapeAnalysis &shapes) {
  Integers integers(op, [&](Value operand) { return shapes.shapeAtDefinition(operand); });
  return integers.evaluate(recordOf(op.getRoutine()).flops).value_or(0);
}

} // namespace cof
} // namespace cofactor
