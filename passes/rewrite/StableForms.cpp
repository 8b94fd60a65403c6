// `--cof-stable-forms` replaces formulas that overflow, underflow or cancel as written, and applies trivial
// identities such as x * 1 = x. Rules.def lists them all. For example:
//
//     log(1 + x) = log1p(x)
//     log(sum(exp(x))) = logsumexp(x)
#include "dialects/cof/SearchLimit.h"
#include "dialects/cof/ops/Axes.h"
#include "dialects/cof/ops/EinsumSpec.h"
#include "passes/Passes.h"
#include "passes/rewrite/Matching.h"
#include "passes/rewrite/Traversal.h"
#include "passes/shape/GraphPass.h"

#include <numbers>

namespace cofactor {

#define GEN_PASS_DEF_STABLEFORMS
#include "passes/Passes.h.inc"

using namespace cof;

namespace {

/// The formula of a value, whatever its derivative is modelled on.
Value formulaOf(Value value) {
  auto marked = value.getDefiningOp<WithDerivativeOp>();
  return marked ? marked.getInput() : value;
}

Value behindViews(Value value) {
  while (has<View>(value.getDefiningOp()) || value != formulaOf(value))
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

/// The first operand of `value`'s op, if that is an `Op`.
template <typename Op>
Value operandOf(Value value) {
  auto op = value ? value.getDefiningOp<Op>() : nullptr;
  return op ? op->getOperand(0) : Value();
}

/// The `x` of `1 + x` or `x + 1`.
Value matchOnePlus(Value value, double one = 1) {
  if (auto sum = value.getDefiningOp<AddOp>())
    for (unsigned side : {0, 1})
      if (numberOf(sum->getOperand(side)) == one && rankOf(sum->getOperand(1 - side)) == rankOf(value))
        return sum->getOperand(1 - side);
  return {};
}

/// The `x` of `1 - x`.
Value matchOneMinus(Value value) {
  auto difference = value.getDefiningOp<SubOp>();
  return difference && numberOf(difference.getLhs()) == 1 && rankOf(difference.getRhs()) == rankOf(value)
             ? difference.getRhs()
             : Value();
}

// These sums of two exponentials choose a side with `select`, and not with `maximum` or `abs`. Each side is
// smooth across the point where they meet, so the derivatives there are right.

Formula softplus(Formula x) {
  return select(x > 0, x, x.like(0)) + apply("log1p", exp(select(x > 0, -x, x)));
}

Formula log1mexp(Formula x) {
  return select(x > -std::numbers::ln2, log(0 - apply("expm1", x)), apply("log1p", -exp(x)));
}

Formula logaddexp(Formula a, Formula b) {
  for (auto [zero, other] : {std::pair(a, b), std::pair(b, a)})
    if (zero.rank() == 0 && numberOf(zero.value) == 0)
      return softplus(other);
  Formula high = select(a > b, a, b), gap = select(a > b, b - a, a - b);
  // Equal infinities have no difference, and no derivative.
  return select(equal(a, b) & ~isFinite(a), stopGradient(high), high + apply("log1p", exp(gap)));
}

Formula sigmoid(Formula x) {
  return withDerivative(1 / (1 + exp(-x)), [&] { return 0.5 + 0.5 * apply("tanh", 0.5 * x); });
}

/// log(erfc(x) / 2), which is log(ndtr(-x * sqrt(2))).
Formula logOfTail(Formula x) {
  // Beyond this, erfc nears underflow, and the next term of its asymptotic series is below 1e-18 (2e-11 in
  // f32).
  double far = x.dtype() == DType::F32 ? 9 : 25;
  Formula tail = 0.5 * apply("erfc", select(x < 0, -x, x)), large = select(x > far, x, x.like(far));
  Formula ratio = -0.5 / large / large, series = x.like(0);
  for (int k = 7; k > 0; --k)
    series = (2 * k - 1) * ratio * (1 + series);
  Formula logarithm = log(select(x > far, (1 + series) * (0.5 * std::numbers::inv_sqrtpi) / large, tail));
  return select(x < 0, apply("log1p", -tail), logarithm - select(x > far, x * x, x.like(0)));
}

/// The `x` of `0.5 * erfc(x)`.
Value tailOf(Value value) {
  if (auto product = value.getDefiningOp<MulOp>())
    for (unsigned side : {0, 1})
      if (numberOf(product->getOperand(side)) == 0.5 &&
          rankOf(product->getOperand(1 - side)) == rankOf(value))
        return operandOf<ErfcOp>(product->getOperand(1 - side));
  return {};
}

/// The float that a value is rounded from, or else the value.
Value beforeRounding(Value value) {
  Value wide = operandOf<CastOp>(value);
  return wide && isFloat(dtypeOf(wide)) ? wide : value;
}

/// The derivative is that of `logAbs` for either sign, as for `log` itself.
Formula logOrNan(Formula sign, Formula logAbs) {
  return logAbs + select(sign < 0, notANumberLike(logAbs), logAbs.like(0));
}

class StableRewriter : public Traversal {
public:
  using Traversal::Traversal;

private:
  void visit(Operation *op) override {
    if (!op->hasTrait<Elementwise>() || !isFloat(dtypeOf(op->getResult(0))) ||
        op->getParentOfType<CompositeOp>())
      return;
    Formula better = llvm::TypeSwitch<Operation *, Formula>(op)
                         .Case([&](LogOp logarithm) { return ofLog(logarithm.getInput()); })
                         .Case([&](Log1pOp logarithm) { return ofLog1p(logarithm.getInput()); })
                         .Case<AddOp, SubOp>([&](Operation *) { return ofDifference(op->getResult(0)); })
                         .Case([&](DivOp quotient) { return ofQuotient(quotient); })
                         .Case([&](SqrtOp root) { return ofRoot(root.getInput()); })
                         .Default(Formula());
    if (!better)
      better = ofIdentity(op);
    if (better)
      replace(op, better);
  }

  Formula by(Rule rule, Formula result) {
    fired(rule);
    return result;
  }

  /// The number of exponentials in a formula whose logarithm can be taken term by term, or nothing for any
  /// other.
  std::optional<int> exponentialsIn(Value value, int &steps) {
    constexpr SearchLimit limit = {"a sum or product of exponentials", 48};
    value = behindViews(beforeRounding(behindViews(value)));
    Operation *op = value.getDefiningOp();
    if (!op || limit.stopsAt(op, ++steps) ||
        rankOf(value) > static_cast<int64_t>(EinsumSpec::alphabet.size()))
      return std::nullopt;
    if (llvm::isa<ExpOp, ErfcOp>(op))
      return 1;
    Value count = operandOf<CastOp>(value);
    if (numberOf(value) > 0 ||
        (count && isSizeLike(count) && shapes().provablyLessEqual(0, shapes().sizeOf(count))))
      return 0;
    auto reduction = llvm::dyn_cast<ReduceOp>(op);
    auto contraction = llvm::dyn_cast<EinsumOp>(op);
    if (!llvm::isa<AddOp, MulOp, DivOp>(op) && !(reduction && reduction.getCombiner() == Combiner::Sum) &&
        !(contraction && contraction.getSemiring() == Semiring::Real))
      return std::nullopt;
    int total = 0;
    for (Value operand : op->getOperands()) {
      std::optional<int> inner = exponentialsIn(operand, steps);
      if (!inner)
        return std::nullopt;
      total += *inner;
    }
    return total;
  }

  bool isExponential(Value value) {
    int steps = 0;
    return exponentialsIn(value, steps) > 0;
  }

  Formula inLogSpace(Value value) {
    if (!isExponential(value))
      return numberOf(value) == 1 && rankOf(value) == 0 ? of(value).like(0) : log(of(value));
    Operation *op = formulaOf(value).getDefiningOp();
    if (llvm::isa<ExpOp>(op))
      return of(op->getOperand(0));
    if (Value x = tailOf(op->getResult(0)))
      return logOfTail(of(x));
    if (llvm::isa<ErfcOp>(op))
      return logOfTail(of(op->getOperand(0))) + std::numbers::ln2;
    if (has<View>(op) || llvm::isa<CastOp>(op))
      return copyOf(op, inLogSpace(op->getOperand(0)));
    auto x = llvm::map_to_vector<2>(op->getOperands(), [&](Value operand) { return inLogSpace(operand); });
    if (auto reduction = llvm::dyn_cast<ReduceOp>(op)) {
      std::string letters = EinsumSpec::alphabet.take_front(x[0].rank()).str();
      return einsum(EinsumSpec{{letters}, without(letters, reduction.getAxes())}.str(), x, Semiring::Log);
    }
    if (auto contraction = llvm::dyn_cast<EinsumOp>(op))
      return einsum(contraction.getSpec(), x, Semiring::Log);
    return llvm::isa<AddOp>(op) ? logaddexp(x[0], x[1]) : llvm::isa<MulOp>(op) ? x[0] + x[1] : x[0] - x[1];
  }

  Formula logOfDet(Formula matrix, bool ofAbs) {
    Formulas parts = matrixOp("slogdet", matrix, 2);
    return ofAbs ? parts[1] : logOrNan(parts[0], parts[1]);
  }

  /// A second map beside the one that gives the determinants.
  Formula logOfBatchedDet(MapOp map, Value matrix, bool ofAbs) {
    Operation *twin = graph().beginMap(map.getInputs(), map.getBatchRanks(), map.getExact());
    Value element = graph().open(twin)[llvm::cast<mlir::BlockArgument>(matrix).getArgNumber()];
    graph().yield(logOfDet(of(element), ofAbs).value);
    graph().close();
    return of(graph().finish(twin)[0]);
  }

  Formula ofLog(Value x) {
    if (Value rest = matchOnePlus(x))
      return isExponential(rest) ? ofLog1p(rest) : by(Rule::Log1p, apply("log1p", of(rest)));
    if (Value rest = matchOneMinus(x))
      return by(Rule::Log1p, apply("log1p", -of(rest)));
    auto fromZero = x.getDefiningOp<SubOp>();
    Value negated = fromZero && numberOf(fromZero.getLhs()) == 0 ? fromZero.getRhs() : operandOf<NegOp>(x);
    if (Value y = operandOf<Expm1Op>(negated); y && rankOf(y) == rankOf(x))
      return by(Rule::Log1mexp, log1mexp(of(y)));
    if (Value y = operandOf<Expm1Op>(x))
      return by(Rule::Log1mexp, select(of(y) > 1, of(y) + apply("log1p", -exp(-of(y))), log(of(x))));
    if (isExponential(x))
      return by(Rule::LogSpace, inLogSpace(x));

    Value magnitude = operandOf<AbsOp>(x), inner = magnitude ? magnitude : x;
    if (Value matrix = operandOf<DetOp>(inner))
      return by(Rule::LogDet, logOfDet(of(matrix), magnitude != nullptr));
    if (auto map = inner.getDefiningOp<MapOp>()) {
      Value matrix = operandOf<DetOp>(map.getRegion().front().getTerminator()->getOperand(
          llvm::cast<mlir::OpResult>(inner).getResultNumber()));
      if (matrix && llvm::is_contained(map.getRegion().getArguments(), matrix))
        return by(Rule::LogDet, logOfBatchedDet(map, matrix, magnitude != nullptr));
    }
    if (auto product = inner.getDefiningOp<ReduceOp>(); product && product.getCombiner() == Combiner::Prod) {
      Formula factors = of(product.getInput()),
              logAbs = reduce(log(abs(factors)), Combiner::Sum, product.getAxes());
      return by(Rule::LogProd,
                magnitude ? logAbs
                          : logOrNan(reduce(sign(factors), Combiner::Prod, product.getAxes()), logAbs));
    }
    return {};
  }

  Formula ofLog1p(Value x) {
    if (isExponential(x))
      return by(Rule::Softplus, softplus(inLogSpace(x)));
    Value negated = operandOf<NegOp>(x), y = operandOf<ExpOp>(negated);
    if (Value z = negated ? tailOf(beforeRounding(negated)) : Value())
      return by(Rule::LogSpace, cast(logOfTail(-of(z)), dtypeOf(x)));
    return y ? by(Rule::Log1mexp, log1mexp(of(y))) : Formula();
  }

  Formula ofDifference(Value value) {
    auto difference = value.getDefiningOp<SubOp>();
    bool lessOne =
        difference && numberOf(difference.getRhs()) == 1 && rankOf(difference.getLhs()) == rankOf(value);
    if (Value x = operandOf<ExpOp>(lessOne ? difference.getLhs() : matchOnePlus(value, -1)))
      return by(Rule::Expm1, apply("expm1", of(x)));
    Value taken = matchOneMinus(value);
    if (Value x = operandOf<ExpOp>(taken))
      return by(Rule::Expm1, 0 - apply("expm1", of(x)));
    if (Value x = operandOf<ErfOp>(taken ? taken : matchOnePlus(value)))
      return by(Rule::ErfComplement, apply("erfc", taken ? of(x) : -of(x)));
    if (Value x = taken ? tailOf(beforeRounding(taken)) : Value())
      return by(Rule::ErfComplement, cast(0.5 * apply("erfc", -of(x)), dtypeOf(value)));
    auto quotient = taken ? formulaOf(taken).getDefiningOp<DivOp>() : nullptr;
    if (quotient && numberOf(quotient.getLhs()) == 1 && rankOf(quotient.getRhs()) == rankOf(value))
      if (Value x = operandOf<ExpOp>(matchOnePlus(quotient.getRhs())))
        return by(Rule::SigmoidComplement, sigmoid(of(x)));
    return {};
  }

  Formula ofQuotient(DivOp op) {
    Value x = operandOf<ExpOp>(op.getLhs());
    if (!x || rankOf(x) != rankOf(op))
      return {};
    if (matchOnePlus(op.getRhs()) == op.getLhs())
      return by(Rule::Softmax, sigmoid(of(x)));
    auto total = behindViews(op.getRhs()).getDefiningOp<ReduceOp>();
    if (!total || total.getCombiner() != Combiner::Sum || total.getInput() != op.getLhs())
      return {};
    // The shift cancels only if each sum divides the very elements that went into it.
    SmallVector<int64_t> kept = without(allAxes(rankOf(x)), total.getAxes());
    AxisView view = viewOf(op.getRhs(), shapes());
    auto shifted = x.getDefiningOp<SubOp>();
    if (view.base != total || !view.shows(kept) ||
        (shifted && behindViews(shifted.getRhs()).getDefiningOp<ReduceOp>()))
      return {};
    Formula terms = exp(of(x) - insertAxes(finitePeak(of(x), total.getAxes()), total.getAxes()));
    return by(Rule::Softmax,
              terms / insertAxes(reduce(terms, Combiner::Sum, total.getAxes()), total.getAxes()));
  }

  Formula ofRoot(Value square) {
    Operation *op = square.getDefiningOp();
    if (!llvm::isa_and_nonnull<PowOp, MulOp>(op) || rankOf(op->getOperand(0)) != rankOf(square))
      return {};
    bool squares =
        llvm::isa<PowOp>(op) ? numberOf(op->getOperand(1)) == 2 : op->getOperand(0) == op->getOperand(1);
    return squares ? by(Rule::RootOfSquare, abs(of(op->getOperand(0)))) : Formula();
  }

  Formula ofIdentity(Operation *op) {
    Value same;
    if (llvm::isa<NegOp>(op))
      same = operandOf<NegOp>(op->getOperand(0));
    else if (llvm::isa<MulOp, DivOp, PowOp, SubOp>(op) &&
             numberOf(op->getOperand(1)) == !llvm::isa<SubOp>(op))
      same = op->getOperand(0);
    else if (llvm::isa<MulOp>(op) && numberOf(op->getOperand(0)) == 1)
      same = op->getOperand(1);
    return same && rankOf(same) == rankOf(op->getResult(0)) ? by(Rule::Identity, of(same)) : Formula();
  }
};

struct StableForms : impl::StableFormsBase<StableForms> {
  void runOnModule() override {
    FuncOp function = entryIn(getOperation(), GraphState::Fixed);
    if (!function || mlir::failed(StableRewriter(function).run()))
      signalPassFailure();
  }
};

} // namespace
} // namespace cofactor
