#include "dialects/cof/formula/SizeWriter.h"

namespace cofactor {

using namespace cof;

Value SizeWriter::constant(mlir::TypedAttr scalar) {
  auto type = mlir::RankedTensorType::get({}, scalar.getType());
  return ConstantOp::create(builder, loc, type, mlir::DenseElementsAttr::get(type, scalar));
}

Value SizeWriter::atom(const SizeAtom &atom) {
  if (atom.kind == SizeAtom::Kind::Symbol) {
    const ShapeAnalysis::Symbol &symbol = analysis.symbol(atom.symbol);
    if (symbol.definition) {
      if (Value written = definitions.lookup(atom.symbol))
        return written;
      Value written = size(*symbol.definition);
      return definitions[atom.symbol] = written;
    }
    if (symbol.axis < 0)
      return symbol.value;
    return DimOp::create(builder, loc, mlir::RankedTensorType::get({}, builder.getI64Type()), symbol.value,
                         symbol.axis, nullptr);
  }
  Value value;
  for (const Size &operand : atom.operands) {
    Value next = size(operand);
    value = atom.kind == SizeAtom::Kind::FloorDiv ? binary<FloorDivOp>(value, next)
            : atom.kind == SizeAtom::Kind::Mod    ? binary<ModOp>(value, next)
            : atom.kind == SizeAtom::Kind::Min    ? binary<MinimumOp>(value, next)
                                                  : binary<MaximumOp>(value, next);
  }
  return value;
}

Value SizeWriter::size(const Size &size) {
  auto number = [&](int64_t value) { return constant(builder.getI64IntegerAttr(value)); };
  Value sum;
  for (const SizeTerm &term : size.terms()) {
    Value product = term.coefficient == 1 ? Value() : number(term.coefficient);
    for (const SizeAtom &factor : term.factors)
      product = binary<MulOp>(product, atom(factor));
    sum = binary<AddOp>(sum, product);
  }
  return sum && size.offset() == 0 ? sum : binary<AddOp>(sum, number(size.offset()));
}

SmallVector<Value> SizeWriter::sizes(ArrayRef<Size> sizes) {
  return llvm::map_to_vector(sizes, [&](const Size &each) { return size(each); });
}

Value SizeWriter::condition(const Condition &condition) {
  bool isAll = condition.kind == Condition::Kind::All;
  if (!condition.isComparison()) {
    Value value;
    for (const Condition &part : condition.parts)
      value =
          isAll ? binary<AndOp>(value, this->condition(part)) : binary<OrOp>(value, this->condition(part));
    return value ? value : constant(builder.getBoolAttr(isAll));
  }
  auto type = mlir::RankedTensorType::get({}, builder.getI1Type());
  // Write `k + 1 <= n` as `k < n`. For the largest k the sum would wrap around, and the test would hold.
  if (condition.kind == Condition::Kind::LessEqual && condition.lhs.offset() == 1 &&
      !condition.lhs.constant()) {
    Value lhs = size(condition.lhs - 1), rhs = size(condition.rhs);
    return LtOp::create(builder, loc, type, lhs, rhs);
  }
  Value lhs = size(condition.lhs), rhs = size(condition.rhs);
  if (condition.kind == Condition::Kind::LessEqual)
    return LeOp::create(builder, loc, type, lhs, rhs);
  if (condition.kind == Condition::Kind::Equal)
    return EqOp::create(builder, loc, type, lhs, rhs);
  return NeOp::create(builder, loc, type, lhs, rhs);
}

} // namespace cofactor
