#include "compiler/pipeline/AccessGuards.h"

#include "dialects/cof/ops/Axes.h"

#include "llvm/ADT/TypeSwitch.h"

namespace cofactor {

using namespace cof;

namespace {

/// Guards one axis of the tensor that an op reads or writes.
class AxisGuard {
public:
  AxisGuard(Operation *access, int64_t axis)
      : builder(access), loc(access->getLoc()), tensor(access->getOperand(0)), axis(axis) {}

  void positions(Value index) {
    if (auto checked = index.getDefiningOp<IndexOp>(); checked && isAxisSize(checked.getSize()))
      return;
    demand(
        cof::ReduceOp::create(builder, loc, flag(), isInside(index), Combiner::Min, allAxes(rankOf(index))));
  }

  void range(Value first, Value length, Value step) {
    auto clamped = first.getDefiningOp<SliceRangeOp>();
    if (clamped && clamped.getFirst() == first && clamped.getLength() == length &&
        clamped.getStep() == step && isAxisSize(clamped.getSize()))
      return;
    Value steps = apply<SubOp>(length, number(1)), last = apply<AddOp>(first, apply<MulOp>(steps, step));
    // With the distance bounded by a quotient, `last` cannot have wrapped around.
    Value mostSteps = apply<FloorDivOp>(size(), apply<MaximumOp>(step, apply<SubOp>(number(0), step)));
    Value isShort = apply<OrOp>(compare<EqOp>(step, number(0)), compare<LeOp>(steps, mostSteps));
    Value fits = apply<AndOp>(apply<AndOp>(compare<LtOp>(number(0), length), isShort),
                              apply<AndOp>(isInside(first), isInside(last)));
    demand(apply<OrOp>(compare<EqOp>(length, number(0)), fits));
  }

private:
  mlir::RankedTensorType flag() { return mlir::RankedTensorType::get({}, builder.getI1Type()); }
  mlir::RankedTensorType integer() { return mlir::RankedTensorType::get({}, builder.getI64Type()); }

  bool isAxisSize(Value size) const {
    auto dim = size.getDefiningOp<DimOp>();
    return dim && dim.getInput() == tensor && static_cast<int64_t>(dim.getAxis()) == axis && !dim.getSymbol();
  }

  Value number(int64_t value) {
    return ConstantOp::create(builder, loc, integer(), mlir::DenseElementsAttr::get(integer(), value));
  }

  template <typename Op>
  Value apply(Value a, Value b) {
    return Op::create(builder, loc, a.getType(), a, b);
  }
  template <typename Op>
  Value compare(Value a, Value b) {
    return Op::create(builder, loc, flag(), a, b);
  }

  Value size() { return DimOp::create(builder, loc, integer(), tensor, axis, nullptr); }

  Value isInside(Value index) {
    return apply<AndOp>(compare<LeOp>(number(0), index), compare<LtOp>(index, size()));
  }

  void demand(Value condition) {
    AssertOp::create(builder, loc, condition, "the saved graph is damaged: a position is out of range",
                     ValueRange());
  }

  mlir::OpBuilder builder;
  Location loc;
  Value tensor;
  int64_t axis;
};

} // namespace

void guardAccesses(FuncOp function) {
  function.walk([](Operation *op) {
    llvm::TypeSwitch<Operation *>(op)
        .Case<SliceOp, UpdateOp>([](auto window) {
          for (auto [axis, position] : llvm::zip_equal(window.getDropped(), window.getPositions()))
            AxisGuard(window, axis).positions(position);
          for (auto [axis, first, length, step] : llvm::zip_equal(window.getRanged(), window.getFirsts(),
                                                                  window.getLengths(), window.getSteps()))
            AxisGuard(window, axis).range(first, length, step);
        })
        .Case<GatherOp, ScatterOp>([](auto selection) {
          for (auto [axis, index] : llvm::zip_equal(selection.getAxes(), selection.getIndices()))
            AxisGuard(selection, axis).positions(index);
        });
  });
}

} // namespace cofactor
