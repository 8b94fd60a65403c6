#include "dialects/cof/formula/Link.h"
#include "dialects/cof/SearchLimit.h"

namespace cofactor {

using Zero = cof::ZeroRules;

Link::Link(const Derivatives &derivatives, Operation *op, size_t operand)
    : derivatives(derivatives), op(op), operand(operand),
      from(derivatives.hazards.lookup(op->getOperand(operand))),
      to(derivatives.hazards.lookup(op->getResult(0))),
      isReverse(derivatives.mode == Derivatives::Mode::Reverse),
      signsIn(isReverse ? to.afterPole : from.beforePole && !to.linear),
      signsOut(isReverse ? from.afterPole : to.beforePole && !to.linear),
      isPastPole(isReverse ? to.beforePole : from.afterPole) {}

Formula Link::zero(Formula t) const {
  return derivatives.zero(isReverse ? op->getOperand(operand) : op->getResult(0), t);
}

Formula Link::negated(Formula t) const { return signsOut ? slope(t, t.like(-1)) : -t; }

int Link::flagCancellingLaterPoles() const { return isReverse ? Zero::Beats : Zero::Lasts; }

int Link::byConvention() const { return flagCancellingLaterPoles() | Zero::Constant; }

int Link::flagCancellingEarlierPoles() const { return isReverse ? Zero::Lasts : Zero::Beats; }

int Link::flagsOfDerivative() const {
  return Zero::Beats | (signsIn ? Zero::Signed : Zero::Lasts) |
         (isReverse && to.beforeSelection ? Zero::Selected : 0);
}

Formula Link::product(Formula t, int ofT, Formula s, int ofS) const {
  double number = scalarConstant(s.value).value_or(NAN);
  if (std::isfinite(number) && (number > 0 || (!signsOut && (number < 0 || !(ofS & Zero::Beats)))))
    return t * s;
  // Reverse mode meets a later zero slope first, and lets it beat an earlier overflow. Forward mode meets the
  // overflow first, so it needs this flag to give the same result.
  if (!isReverse && from.afterOverflow && !isPastPole)
    ofS |= Zero::Beats;
  return scale(t, s, {{ofT, ofS}, signsOut});
}

Formula Link::slope(Formula t, Formula s) const { return product(t, flagsOfDerivative(), s, 0); }

Formula Link::pole(Formula t, Formula s, Mask at, Mask stays) const {
  if (Formula square = derivatives.primal(op->getOperand(operand)); to.isNorm)
    return kink(t, select(equal(square, 0), s.like(0), s), square);
  int ofT = flagsOfDerivative(), ofS = 0;
  if (stays && (to.beforePole || (from.afterPole && !mayJump())) &&
      !(hidesKink() && derivatives.isActive(op->getOperand(1 - operand)))) {
    s = signZeros(stays(), s);
    ofS = Zero::Signed;
  }
  if (!to.atPole)
    return product(t, ofT, s, ofS);
  // A norm has no second derivative at 0, not even an infinite one, so an infinite slope becomes NaN. The NaN
  // is added rather than selected, because a selected constant would have the derivative 0.
  if (from.inNorm && s.rewriter->order() > 0)
    s = s + select(isFinite(s), s.like(0), notANumberLike(s));
  Formula strict = product(t, ofT & ~(Zero::Beats | Zero::Lasts), s, ofS | Zero::Pole);
  return at ? select(at(), strict, product(t, ofT, s, ofS)) : strict;
}

Formula Link::decay(Formula t, Formula s) const {
  bool mayMeetInfinity = to.beforePole || (!isReverse && from.afterOverflow && isPastPole);
  // An operand after a steep pole, such as log(0), is infinite too, but only at that point, so the zero slope
  // does not last.
  if (from.afterSteepPole || !mayMeetInfinity)
    return slope(t, s);
  Formula x = derivatives.primal(op->getOperand(operand));
  return product(t, flagsOfDerivative(), signZeros(~isFinite(x), s), Zero::Signed);
}

Formula jumpingAt(Formula s, llvm::function_ref<Formula()> gap) {
  if (s.rewriter->order() == 0)
    return s;
  Formula model = s + apply("jump", gap());
  return withDerivative(broadcast(s, model.shape()), [&] { return model; });
}

Formula Link::kink(Formula t, Formula s, Formula gap) const {
  return product(t, flagsOfDerivative(), jumpingAt(s, [&] { return gap; }), byConvention());
}

Formula Link::jump(Formula t, Formula s) const {
  return product(t, flagsOfDerivative() & ~Zero::Beats, s, Zero::Pole | Zero::Beats | Zero::Lasts);
}

Formula Link::flat(Formula t, Formula s) const {
  return product(t, flagsOfDerivative(), s, to.underRoot ? byConvention() : 0);
}

int Link::flagsOfFactor(Value factor, int stored) const {
  int flags = stored & Zero::Constant ? 0 : stored;
  // A zero that may not last, such as that of a derivative or a slope, beats an overflow but not a pole.
  if (isPastPole && ((flags & Zero::Signed) || !(flags & Zero::Lasts)))
    flags &= ~Zero::Beats;
  if (derivatives.isInRule)
    return flags;
  if (!derivatives.isActive(factor)) {
    int needed = (isPastPole ? Zero::Beats : 0) | (signsOut ? Zero::Lasts : 0);
    return flags | needed | (flags & (Zero::Signed | Zero::Beats | Zero::Lasts) ? 0 : Zero::Constant);
  }
  if (to.underRoot)
    flags |= byConvention();
  // If a vanishes with a finite slope and b is continuous, the derivative of a * b is da * b.
  Hazards own = derivatives.hazards.lookup(factor);
  if (derivatives.isOnlyOrder && !own.afterSteepPole && (own.mayStayZero ? from.afterPole : from.atPole))
    flags |= flagCancellingEarlierPoles();
  return flags;
}

Formula Link::factor(Formula t, Formula other) const {
  int ofT = flagsOfDerivative(), flags = flagsOfFactor(other.value, Zero::of(op).factors[1 - operand]);
  if ((flags & Zero::Pole) && signsIn)
    ofT &= ~Zero::Beats;
  // The derivative of a * b is da * b + a * db. Where a is 0 and b is not, the product changes only as a
  // does. So the term da * b alone shows whether a stays 0, and in the term a * db the zero can count as
  // lasting.
  Formula own = derivatives.primal(op->getOperand(operand));
  bool isUnsettled = (to.beforePole && !(flags & flagCancellingLaterPoles())) ||
                     (from.afterPole && !(flags & flagCancellingEarlierPoles()));
  bool maySettle =
      isUnsettled && own.value != other.value && derivatives.hazards.lookup(other.value).mayStayZero;
  if (maySettle && !mayJump() && !hidesKink() && !(flags & Zero::Signed)) {
    // Where both factors are 0, only one of the two terms may be treated so: the other has to show the
    // change.
    Formula settles = mayStayZero(own) ? ~equal(own, 0) : equal(other, 0);
    // Nor can we rely on the other term where this operand is itself a derivative's lasting zero, which it
    // may be by a convention that holds for one order only.
    if (!mayStayZero(own) && (Zero::of(op).factors[operand] & Zero::Signed))
      settles = settles & ~isLastingZero(own);
    return product(t, ofT, signZeros(settles, other), flags | Zero::Signed);
  }
  // If b may jump, a zero of a cannot cancel the poles of b. It still cancels those that follow the product.
  if (maySettle && mayJump() && to.beforePole && !flags && llvm::isa<cof::MulOp>(op)) {
    Formula held = product(t, ofT, other, byConvention());
    return mayStayZero(own) ? select(equal(own, 0), product(t, ofT, other, 0), held) : held;
  }
  return product(t, ofT, other, flags);
}

bool Link::isWeighted(Value value, int depth) const {
  constexpr SearchLimit limit = {"a product with data that holds zeros", 7};
  Operation *source = value.getDefiningOp();
  if (!source || !derivatives.isActive(value) || limit.stopsAt(source, depth))
    return false;
  if (llvm::isa<cof::ReshapeOp, cof::TransposeOp, cof::MulOp>(source))
    return isWeighted(source->getOperand(0), depth + 1);
  // A product that is near overflow or underflow has its factors multiplied by scalars, even the vector of
  // ones that stands for a sum. Look through those scalars.
  auto unscaled = [](Value data) {
    while (auto scaled = data.getDefiningOp<cof::MulOp>()) {
      if (rankOf(scaled.getRhs()) > 0)
        break;
      data = scaled.getLhs();
    }
    return data;
  };
  return llvm::isa<cof::EinsumOp>(source) && llvm::any_of(source->getOperands(), [&](Value factor) {
           return derivatives.isActive(factor) ? isWeighted(factor, depth + 1)
                                               : derivatives.mayStayZero(unscaled(factor));
         });
}

Formula Link::contraction(StringRef spec, ArrayRef<Formula> operands, size_t position) const {
  bool isOwn = llvm::isa<cof::EinsumOp>(op);
  Zero rules = isOwn ? Zero::of(op) : Zero{SmallVector<int, 3>(operands.size())};
  bool isSelected = (flagsOfDerivative() | rules.factors[position]) & Zero::Selected;
  for (auto [i, flags] : llvm::enumerate(rules.factors))
    if (i != position)
      flags = flagsOfFactor(isOwn ? op->getOperand(i) : operands[i].value, flags);
  // When `a @ (u @ v)` is regrouped, the zeros of the data `a` end up in a factor that varies. That factor's
  // own term of the derivative shows whether they stay 0, so here they can count as lasting, provided that
  // the other factor is not treated in the same way.
  if (isOwn && operands.size() == 2 && (from.afterPole || to.beforePole) && !mayJump() &&
      !derivatives.isInRule && !op->hasAttr("zeros") && isWeighted(op->getOperand(1 - position)) &&
      !isWeighted(op->getOperand(position)))
    rules.factors[1 - position] |= (from.afterPole && !hidesKink() ? flagCancellingEarlierPoles() : 0) |
                                   (to.beforePole ? flagCancellingLaterPoles() : 0) | Zero::Constant;
  rules.factors[position] = isSelected ? flagsOfDerivative() | Zero::Selected
                            : signsOut ? flagsOfDerivative()
                                       : 0;
  rules.keepsSigns = signsOut;
  return einsum(spec, operands, rules);
}

} // namespace cofactor
