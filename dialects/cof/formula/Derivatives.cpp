#include "dialects/cof/formula/Derivatives.h"

namespace cofactor {

void Derivatives::set(Value value, Formula derivative) {
  if (isActive(value))
    known[value] = derivative;
}

void Derivatives::add(Value value, Formula term) {
  if (isActive(value))
    set(value, plus(of(value), term));
}

void Derivatives::addTo(Value value, const Window &window, Formula term) {
  GraphBuilder &graph = rewriter.graph();
  Formula whole = orZeros(value);
  if (of(value))
    term = whole.with(graph.slice(whole.value, window)) + term;
  set(value, whole.with(graph.update(whole.value, window, term.value)));
}

void Derivatives::refuse(const llvm::Twine &message) {
  if (!std::exchange(refused, true))
    mlir::emitError(rewriter.graph().location(), message);
}

std::optional<double> scalarConstant(Value value) {
  auto constant = value.getDefiningOp<cof::ConstantOp>();
  if (!constant || rankOf(value) > 0 || !isFloat(dtypeOf(value)))
    return std::nullopt;
  return llvm::cast<mlir::DenseElementsAttr>(constant.getValue())
      .getSplatValue<mlir::FloatAttr>()
      .getValueAsDouble();
}

Formula scaled(Formula t, Formula factor) {
  return std::isfinite(scalarConstant(factor.value).value_or(NAN)) ? t * factor : scale(t, factor);
}

Formula powerPartial(Formula t, size_t i, ArrayRef<Formula> x, Formula y) {
  if (i == 1)
    return scale(t, log(select(equal(x[0], 0), y.like(1), x[0])) * y);
  if (std::optional<double> n = scalarConstant(x[1].value))
    return *n == 0 ? Formula() : *n == 1 ? t : scale(t, *n * (*n == 2 ? x[0] : power(x[0], *n - 1)));
  // x**0 is 1 even at 0.
  return scale(t, x[1] * power(select(equal(x[0], 0) & equal(x[1], 0), y.like(1), x[0]), x[1] - 1));
}

Formula shareOfLarger(Formula t, Formula own, Formula other) {
  return select(own < other, t.like(0), select(equal(own, other), 0.5 * t, t));
}

void pushLinear(Operation *op, Derivatives &tangents, size_t count) {
  mlir::IRMapping operands;
  for (Value operand : op->getOperands().take_front(count))
    operands.map(operand, tangents.orZeros(operand).value);
  tangents.set(op->getResult(0), tangents.primal(tangents.rewriter.clone(*op, operands)->getResult(0)));
}

} // namespace cofactor
