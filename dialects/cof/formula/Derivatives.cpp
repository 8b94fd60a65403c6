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

bool Derivatives::isSigned(Value value) const {
  Hazards found = hazards.lookup(value);
  return mode == Mode::Reverse ? found.afterPole : found.beforePole;
}

bool Derivatives::mayStayZero(Value value) const {
  if (isActive(value))
    return hazards.lookup(value).mayStayZero;
  auto spread = value.getDefiningOp<cof::BroadcastOp>();
  return scalarConstant(spread ? spread.getInput() : value).value_or(0) == 0;
}

Formula Derivatives::seed(Value value, Formula given) const {
  if (!given || !isSigned(value) || scalarConstant(given.value).value_or(0) != 0)
    return given;
  return signZeros(rewriter.of(rewriter.graph().boolean(true)), given);
}

Formula Derivatives::restoreZeroSigns(Formula term, ValueRange sources) const {
  Formula lasting = rewriter.of(rewriter.graph().boolean(true));
  for (Value source : sources)
    if (Formula t = of(source))
      lasting = lasting & reduce(isLastingZero(t), cof::Combiner::Min);
  return signZeros(lasting, term);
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

Formula sum(Formula t, ArrayRef<int64_t> axes, bool keepsSigns) {
  Formula total = sum(t, axes);
  if (keepsSigns && !axes.empty())
    total.value.getDefiningOp<cof::ReduceOp>().setSigns(true);
  return total;
}

Formula isLastingZero(Formula t) {
  return equal(scale(stopGradient(t), notANumberLike(t), {{cof::ZeroRules::Signed, 0}}), 0);
}

void pushLinear(Operation *op, Derivatives &tangents) {
  mlir::IRMapping operands;
  auto holdsFloats = [](Value operand) { return isFloat(dtypeOf(operand)); };
  for (Value operand : llvm::make_filter_range(op->getOperands(), holdsFloats))
    operands.map(operand, (tangents.of(operand) ? tangents.of(operand)
                                                : tangents.zeros(op->getResult(0), tangents.primal(operand)))
                              .value);
  tangents.set(op->getResult(0), tangents.primal(tangents.rewriter.clone(*op, operands)->getResult(0)));
}

} // namespace cofactor
