#include "passes/rewrite/Signs.h"

#include "passes/rewrite/Matching.h"

#include "dialects/cof/SearchLimit.h"
#include "llvm/ADT/TypeSwitch.h"

namespace cofactor {

using namespace cof;

namespace {

constexpr Sign positive{true, true}, nonnegative{true, false};

Sign both(Sign a, Sign b) { return {a.nonnegative && b.nonnegative, a.nonzero && b.nonzero}; }

/// Of a sum, whose terms must not cancel.
Sign added(Sign a, Sign b) {
  return a.nonnegative && b.nonnegative ? Sign{true, a.nonzero || b.nonzero} : Sign();
}

class Finder {
public:
  Sign of(Value value) {
    if (std::optional<double> number = numberOf(value))
      return {*number >= 0, *number != 0};
    Operation *op = value.getDefiningOp();
    if (!op || limit.stopsAt(op, ++steps))
      return {};
    if (has<Positive>(op))
      return positive;
    if (has<KeepsSign>(op))
      return of(op->getOperand(0));
    auto first = [&](Operation *) { return of(op->getOperand(0)); };
    auto second = [&] { return of(op->getOperand(1)); };
    return llvm::TypeSwitch<Operation *, Sign>(op)
        .Case([&](CastOp cast) { return isFloat(dtypeOf(cast.getInput())) ? first(op) : Sign(); })
        .Case<SqrtOp, AbsOp>([&](Operation *) { return Sign{true, first(op).nonzero}; })
        .Case([&](NegOp) { return Sign{false, first(op).nonzero}; })
        .Case([&](AddOp) { return added(first(op), second()); })
        .Case<MulOp, DivOp>([&](Operation *) {
          return op->getOperand(0) == op->getOperand(1) ? Sign{true, first(op).nonzero}
                                                        : both(first(op), second());
        })
        .Case([&](PowOp power) {
          Sign base = first(op);
          return Sign{base.nonnegative || std::fmod(numberOf(power.getRhs()).value_or(1), 2) == 0,
                      base.nonzero};
        })
        .Case([&](MaximumOp) {
          Sign a = first(op), b = second();
          return Sign{a.nonnegative || b.nonnegative, a.isPositive() || b.isPositive()};
        })
        .Case([&](MinimumOp) { return both(first(op), second()); })
        .Case([&](SelectOp select) { return ofSelect(select); })
        .Case([&](GatherOp gather) {
          bool isDiagonal = gather.getIndices().size() == 2 && llvm::all_equal(gather.getIndices());
          return isDiagonal && gather.getInput().getDefiningOp<CholeskyOp>() ? positive : first(op);
        })
        // A sum of nothing is 0, but it is not differentiated either.
        .Case<ReduceOp, CumulateOp>([&](Operation *) { return added(first(op), nonnegative); })
        .Case([&](EinsumOp product) {
          Sign all = product.getSemiring() == Semiring::Real ? positive : Sign();
          for (Value input : product.getInputs())
            all = both(all, of(input));
          return added(all, nonnegative);
        })
        .Default(Sign());
  }

private:
  /// Knows the guards `where(x == 0, c, x)` and `where(x > 0, x, c)`.
  Sign ofSelect(SelectOp select) {
    Sign onTrue = of(select.getOnTrue()), onFalse = of(select.getOnFalse());
    Operation *test = select.getCondition().getDefiningOp();
    if (llvm::isa_and_nonnull<EqOp>(test) && test->getOperand(0) == select.getOnFalse() &&
        numberOf(test->getOperand(1)) == 0)
      onFalse.nonzero = true;
    if (llvm::isa_and_nonnull<LtOp>(test) && test->getOperand(1) == select.getOnTrue() &&
        numberOf(test->getOperand(0)) >= 0)
      onTrue = positive;
    return both(onTrue, onFalse);
  }

  /// Bounds the work on long formulas.
  static constexpr SearchLimit limit = {"a proof that a value is not zero", 64};
  int steps = 0;
};

} // namespace

Sign signOf(Value value) { return Finder().of(value); }

} // namespace cofactor
