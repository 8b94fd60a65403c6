#include "passes/autodiff/Shifts.h"

#include "passes/autodiff/OpKinds.h"
#include "passes/rewrite/Matching.h"

#include <queue>

namespace cofactor {

using namespace cof;

namespace {

/// How a value changes when a number d is added to the shift: `weight * d` is added to it, or with `isFactor`
/// it is multiplied by `exp(weight * d)`. A weight of 0 means that it does not change.
struct Response {
  double weight = 0;
  bool isFactor = false;
  /// For each axis of the shift, the axis of the value that shows it, as in AxisView.
  SmallVector<int64_t, 4> axes;
};
using Known = std::optional<Response>;

/// Whether the condition picks out an infinite or empty case, where there is no derivative anyway.
bool isGuard(Value condition) {
  Operation *test = condition.getDefiningOp();
  return llvm::isa_and_nonnull<EqOp, LtOp>(test) &&
         (llvm::isa<EqOp>(test) || std::isinf(numberOf(test->getOperand(1)).value_or(0)));
}

/// Follows a shift through the ops that use it, to prove that its effect cancels.
class Tracer {
public:
  explicit Tracer(const ShapeAnalysis &shapes) : shapes(shapes) {}

  bool cancels(Operation *shift) {
    Value start = shift->getResult(0);
    responses[start] = {1, false, llvm::to_vector<4>(llvm::seq(rankOf(start)))};
    // In the order of the program, so that each op comes after its operands.
    auto isLater = [](Operation *a, Operation *b) { return b->isBeforeInBlock(a); };
    std::priority_queue<Operation *, std::vector<Operation *>, decltype(isLater)> pending(isLater);
    llvm::DenseSet<Operation *> seen;
    for (Value value = start; value;) {
      for (Operation *user :
           of(value).weight ? llvm::to_vector(value.getUsers()) : SmallVector<Operation *>()) {
        if (user->getBlock() != shift->getBlock() || user->getNumResults() != 1)
          return false;
        if (isFloat(dtypeOf(user->getResult(0))) && seen.insert(user).second)
          pending.push(user);
      }
      value = pending.empty() ? Value() : pending.top()->getResult(0);
      if (value) {
        pending.pop();
        Known response = through(value.getDefiningOp());
        if (!response)
          return false;
        responses[value] = *response;
      }
    }
    return true;
  }

private:
  Response of(Value value) const { return responses.lookup(value); }

  /// The response of a sum or a difference, or with `isFactor` that of a product or a quotient.
  static Known combined(const Response &a, const Response &b, double sign, bool isFactor) {
    if ((a.weight && a.isFactor != isFactor) || (b.weight && b.isFactor != isFactor) ||
        (a.weight && b.weight && !areAligned(a, b)))
      return std::nullopt;
    return Response{a.weight + sign * b.weight, isFactor, a.weight ? a.axes : b.axes};
  }

  static bool areAligned(const Response &a, const Response &b) {
    return llvm::equal(a.axes, b.axes,
                       [](int64_t x, int64_t y) { return x == y || std::min(x, y) == AxisView::lost; });
  }

  static Known ifAlike(const Response &a, const Response &b) {
    return a.weight == b.weight && a.isFactor == b.isFactor && areAligned(a, b) ? Known(a) : std::nullopt;
  }

  Known through(Operation *op) const {
    if (llvm::isa<StopGradientOp>(op))
      return Response();
    Response last = of(op->getOperands().back()), first = of(op->getOperand(0));
    if (llvm::isa<WithDerivativeOp>(op))
      return last;
    if (llvm::isa<ExpOp, LogOp>(op))
      return first.isFactor == llvm::isa<LogOp>(op) ? Known({first.weight, !first.isFactor, first.axes})
                                                    : std::nullopt;
    if (llvm::isa<NegOp>(op))
      return first.isFactor ? first : combined({}, first, -1, false);
    if (llvm::isa<AddOp, SubOp>(op))
      return first.isFactor && first.weight ? ifAlike(first, last)
                                            : combined(first, last, llvm::isa<AddOp>(op) ? 1 : -1, false);
    if (llvm::isa<MulOp, DivOp>(op))
      return combined(first, last, llvm::isa<MulOp>(op) ? 1 : -1, true);
    if (auto select = llvm::dyn_cast<SelectOp>(op)) {
      Response taken = of(select.getOnTrue());
      if (isGuard(select.getCondition()) && (numberOf(select.getOnTrue()) || numberOf(select.getOnFalse())))
        return taken.weight ? taken : last;
      return ifAlike(taken, last);
    }
    if (auto reduction = llvm::dyn_cast<ReduceOp>(op))
      return throughSum(reduction, first);
    if (llvm::isa<SliceOp, GatherOp>(op))
      return first.axes.empty() ? Known(first) : std::nullopt;
    return throughView(op, first);
  }

  static Known throughSum(ReduceOp op, Response terms) {
    if (op.getCombiner() != Combiner::Sum || !terms.isFactor)
      return std::nullopt;
    for (int64_t &axis : terms.axes) {
      if (llvm::is_contained(op.getAxes(), axis))
        return std::nullopt;
      axis -= llvm::count_if(op.getAxes(), [&](int64_t summed) { return summed < axis; });
    }
    return terms;
  }

  Known throughView(Operation *op, Response input) const {
    auto isInput = [&](const AxisView &view) { return view.base == op->getOperand(0); };
    AxisView view = viewOf(op->getResult(0), shapes, isInput);
    if (!isInput(view))
      return std::nullopt;
    for (int64_t &axis : input.axes)
      axis = axis == AxisView::lost ? axis : view.axes[axis];
    return input;
  }

  const ShapeAnalysis &shapes;
  llvm::DenseMap<Value, Response> responses;
};

} // namespace

mlir::LogicalResult detachShifts(FuncOp function) {
  SmallVector<Operation *> extremes;
  function.walk([&](Operation *op) {
    // At the first order the shares of a tie cancel anyway.
    if (isExtreme(op) && isFloat(dtypeOf(op->getResult(0))) && derivativeOrder(op->getBlock()) > 1 &&
        !op->getOperand(0).getDefiningOp<StopGradientOp>())
      extremes.push_back(op);
  });
  ShapeAnalysis shapes;
  if (!extremes.empty() && mlir::failed(shapes.run(function)))
    return mlir::failure();
  llvm::erase_if(extremes, [&](Operation *op) { return !Tracer(shapes).cancels(op); });
  for (Operation *op : extremes) {
    mlir::OpBuilder builder(op->getNextNode());
    Value shift = op->getResult(0);
    auto stop = StopGradientOp::create(builder, op->getLoc(), shift.getType(), shift, nullptr);
    shift.replaceAllUsesExcept(stop, stop);
  }
  return mlir::success();
}

} // namespace cofactor
