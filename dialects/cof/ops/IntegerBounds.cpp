#include "dialects/cof/ops/IntegerBounds.h"

#include "llvm/ADT/TypeSwitch.h"

namespace cofactor::cof {

static IntegerBounds positionsAlong(Value tensor, size_t axis) {
  int64_t length = llvm::cast<mlir::ShapedType>(tensor.getType()).getShape()[axis];
  // Of an empty axis, `argmax` gives 0.
  return {0, mlir::ShapedType::isDynamic(length) ? INT64_MAX : std::max<int64_t>(length - 1, 0)};
}

static IntegerBounds boundsOfConstant(ConstantOp op) {
  auto entries = llvm::dyn_cast<mlir::DenseIntElementsAttr>(op.getValue());
  if (!entries || entries.empty())
    return {};
  if (entries.isSplat())
    return {entries.getSplatValue<int64_t>(), entries.getSplatValue<int64_t>()};
  IntegerBounds bounds{INT64_MAX, INT64_MIN};
  for (int64_t entry : entries.getValues<int64_t>())
    bounds = {std::min(bounds.least, entry), std::max(bounds.most, entry)};
  return bounds;
}

IntegerBounds boundsOf(Value integers, int depth) {
  Operation *op = integers.getDefiningOp();
  if (!op || depth == 0 || dtypeOf(integers) != DType::I64)
    return {};
  auto of = [&](unsigned operand) { return boundsOf(op->getOperand(operand), depth - 1); };
  return llvm::TypeSwitch<Operation *, IntegerBounds>(op)
      .Case(boundsOfConstant)
      .Case<IotaOp, ArgsortOp>([&](auto) { return positionsAlong(integers, rankOf(integers) - 1); })
      .Case([&](ArgReduceOp extreme) { return positionsAlong(extreme.getInput(), extreme.getAxis()); })
      .Case([&](GatherOp) { return of(0); })
      .Case([&](MinimumOp) {
        IntegerBounds a = of(0), b = of(1);
        return IntegerBounds{std::min(a.least, b.least), std::min(a.most, b.most)};
      })
      .Case([&](MaximumOp) {
        IntegerBounds a = of(0), b = of(1);
        return IntegerBounds{std::max(a.least, b.least), std::max(a.most, b.most)};
      })
      .Case([&](SelectOp) {
        IntegerBounds a = of(1), b = of(2);
        return IntegerBounds{std::min(a.least, b.least), std::max(a.most, b.most)};
      })
      .Case([&](ModOp) {
        IntegerBounds divisor = of(1);
        return divisor.least > 0 ? IntegerBounds{0, divisor.most - 1} : IntegerBounds();
      })
      .Case<AddOp, SubOp>([&](auto) {
        IntegerBounds a = of(0), b = of(1), sum;
        bool wraps = llvm::isa<AddOp>(op) ? llvm::AddOverflow(a.least, b.least, sum.least) ||
                                                llvm::AddOverflow(a.most, b.most, sum.most)
                                          : llvm::SubOverflow(a.least, b.most, sum.least) ||
                                                llvm::SubOverflow(a.most, b.least, sum.most);
        return wraps ? IntegerBounds() : sum;
      })
      .Default([&](Operation *) { return has<View>(op) ? of(0) : IntegerBounds(); });
}

} // namespace cofactor::cof
