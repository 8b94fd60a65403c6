#include "passes/autodiff/SmoothForms.h"

#include "passes/RegionEdits.h"
#include "passes/autodiff/OpKinds.h"
#include "passes/rewrite/Distances.h"
#include "passes/rewrite/Matching.h"
#include "passes/rewrite/Signs.h"
#include "passes/rewrite/Traversal.h"

#include "dialects/cof/SearchLimit.h"
#include "llvm/ADT/TypeSwitch.h"

namespace cofactor {

using namespace cof;

namespace {

constexpr SearchLimit rootSearch = {"a root under a power", 8},
                      logarithmSearch = {"a logarithm under `exp`", 8};

bool isViewOrGather(Operation *op) { return has<View>(op) || llvm::isa<GatherOp>(op); }

/// Whether a value may depend on what some derivative is taken in.
bool mayVary(Value value) {
  llvm::SmallSetVector<Value, 16> sources;
  sources.insert(value);
  constexpr size_t most = 64;
  for (size_t i = 0; i < sources.size(); ++i) {
    Value source = sources[i];
    if (!isFloat(dtypeOf(source)) || derivativeOrder(source.getParentBlock()) == 0)
      continue;
    Operation *op = source.getDefiningOp();
    if (!op || op->getNumRegions() > 0 || i == most)
      return true;
    sources.insert_range(op->getOperands());
  }
  return false;
}

/// Whether a value is a product with a root or a magnitude among its factors.
bool hasRoot(Value value, int depth = 0) {
  Operation *op = value.getDefiningOp();
  if (!op || !isFloat(dtypeOf(value)) || rootSearch.stopsAt(op, depth))
    return false;
  if (isRoot(op) || llvm::isa<AbsOp, WithSquareOp>(op))
    return !signOf(op->getOperand(0)).nonzero && mayVary(value);
  if (llvm::isa<MulOp>(op) && hasRoot(op->getOperand(1), depth + 1))
    return true;
  return (isViewOrGather(op) || llvm::isa<MulOp, DivOp, NegOp>(op)) && hasRoot(op->getOperand(0), depth + 1);
}

/// Whether a value is a sum with a logarithm of what may be 0 among its terms.
bool hasLogarithm(Value value, int depth = 0) {
  Operation *op = value.getDefiningOp();
  if (!op || !isFloat(dtypeOf(value)) || logarithmSearch.stopsAt(op, depth))
    return false;
  auto test = [&](Value operand) { return hasLogarithm(operand, depth + 1); };
  if (llvm::isa<LogOp, Log1pOp>(op)) {
    Sign sign = signOf(op->getOperand(0));
    return !(llvm::isa<LogOp>(op) ? sign.nonzero : sign.nonnegative) && mayVary(value);
  }
  return llvm::isa<AddOp, SelectOp, ConcatOp>(op)
             ? llvm::any_of(op->getOperands(), test)
             : (isViewOrGather(op) || llvm::isa<SubOp>(op)) && test(op->getOperand(0));
}

/// The base of `x ** p` for p >= 2, of `x * x`, of `a * x * x` and of `x @ x`, if it has a root.
Value raisedRoot(Operation *op) {
  auto contraction = llvm::dyn_cast<EinsumOp>(op);
  if (!llvm::isa<PowOp, MulOp>(op) &&
      !(contraction && contraction.getSemiring() == Semiring::Real && op->getNumOperands() == 2))
    return {};
  Value a = op->getOperand(0), b = op->getOperand(1);
  auto inner = a.getDefiningOp<MulOp>();
  bool isPower = llvm::isa<PowOp>(op), isRaised = isPower ? numberOf(b) >= 2 : a == b;
  if (contraction) {
    auto [first, rest] = contraction.getSpec().split(',');
    isRaised &= first == rest.split('-').first;
  } else if (!isPower && inner) {
    isRaised |= inner.getRhs() == b;
  }
  return isRaised && hasRoot(isPower ? a : b) ? (isPower ? a : b) : Value();
}

bool isCandidate(Operation *op) {
  if (op->getNumResults() != 1 || !isFloat(dtypeOf(op->getResult(0))))
    return false;
  return raisedRoot(op) || (llvm::isa<ExpOp>(op) && hasLogarithm(op->getOperand(0))) ||
         (isRoot(op) && isExpandedDistance(op->getOperand(0)));
}

class Smoother : public Traversal {
public:
  using Traversal::Traversal;

private:
  void visit(Operation *op) override {
    if (order() == 0 || !isCandidate(op))
      return;
    if (llvm::isa<ExpOp>(op))
      return replace(op, weightedExponential(op->getOperand(0)));
    Formula value = copyOf(op);
    replace(op, withDerivative(value, [&] {
              return isRoot(op) ? distanceModel(value, of(op->getOperand(0))) : powerWithoutRoot(op, value);
            }));
  }

  Formula powerWithoutRoot(Operation *op, Formula asWritten) {
    Value base = raisedRoot(op);
    if (auto contraction = llvm::dyn_cast<EinsumOp>(op)) {
      auto [inputs, output] = contraction.getSpec().split("->");
      return einsum((inputs.split(',').first + "->" + output).str(), squareOf(base));
    }
    if (llvm::isa<MulOp>(op))
      return op->getOperand(0) == base
                 ? squareOf(base)
                 : of(op->getOperand(0).getDefiningOp()->getOperand(0)) * squareOf(base);
    double exponent = *numberOf(op->getOperand(1));
    Formula square = broadcast(squareOf(base), of(op->getResult(0)).shape());
    if (exponent == 2)
      return square;
    Formula size = power(square, exponent / 2);
    if (std::fmod(exponent, 2) == 0)
      return size;
    // An odd power keeps the sign of its base.
    if (!signOf(base).nonnegative)
      size = size * power(select(of(base) < 0, size.like(-1), size.like(1)), exponent);
    // This form has a pole at the zeros of the other factors too, where the power as written is smooth.
    Formula roots = rootsOf(base);
    return roots.value == base ? size : select(equal(roots, 0), size, asWritten);
  }

  /// The product of the roots and the magnitudes among the factors of a value that has some.
  Formula rootsOf(Value value) {
    Operation *op = value.getDefiningOp();
    if (!isViewOrGather(op) && !llvm::isa<MulOp, DivOp, NegOp>(op))
      return of(value);
    if (isViewOrGather(op))
      return copyOf(op, rootsOf(op->getOperand(0)));
    Formula all;
    for (Value factor : op->getOperands().take_front(llvm::isa<MulOp>(op) ? 2 : 1))
      if (hasRoot(factor))
        all = all ? all * rootsOf(factor) : rootsOf(factor);
    return broadcast(all, of(value).shape());
  }

  Formula squareOf(Value value) {
    if (!hasRoot(value))
      return of(value) * of(value);
    Operation *op = value.getDefiningOp();
    Formula x = of(op->getOperand(0));
    if (auto marked = llvm::dyn_cast<WithSquareOp>(op))
      return of(marked.getSquare());
    // The root of a negative number has no derivative either.
    if (isRoot(op))
      return signOf(x.value).nonnegative ? x : x * select(x < 0, notANumberLike(x), x.like(1));
    if (isViewOrGather(op))
      return copyOf(op, squareOf(x.value));
    if (llvm::isa<AbsOp, NegOp>(op))
      return squareOf(x.value);
    Formula other = of(op->getOperand(1));
    if (llvm::isa<DivOp>(op))
      return squareOf(x.value) / other / other;
    // Two products in turn do not overflow where the square of the plain factor would.
    if (!hasRoot(x.value))
      std::swap(x, other);
    return hasRoot(other.value) ? squareOf(x.value) * squareOf(other.value)
                                : squareOf(x.value) * other * other;
  }

  /// A norm has the derivative 0 at 0, and no higher one.
  static Formula distanceModel(Formula root, Formula square) {
    Formula isZero = equal(square, 0);
    return select(isZero, abs(square - stopGradient(square)), root);
  }

  /// exp(value) = weight * exp(rest), where the weight is 1 unless it is 0.
  struct Split {
    Formula weight, rest;
  };

  Split split(Value value) {
    Formula whole = of(value), one = whole.like(1);
    if (!hasLogarithm(value))
      return {one, whole};
    Operation *op = value.getDefiningOp();
    if (llvm::isa<LogOp, Log1pOp>(op)) {
      Formula x = of(op->getOperand(0)), weight = llvm::isa<LogOp>(op) ? x : 1 + x, isZero = equal(weight, 0);
      return {select(isZero, weight, one), select(isZero, whole.like(0), whole)};
    }
    if (llvm::isa<SubOp>(op) || isViewOrGather(op)) {
      Split inner = split(op->getOperand(0));
      Formula weight = broadcast(inner.weight, inner.rest.shape());
      return {isViewOrGather(op) ? copyOf(op, weight) : weight, copyOf(op, inner.rest)};
    }
    Formulas weights, rests;
    for (Value operand : op->getOperands()) {
      Split part = isFloat(dtypeOf(operand)) ? split(operand) : Split{of(operand), of(operand)};
      weights.push_back(llvm::isa<AddOp>(op) ? part.weight : broadcast(part.weight, part.rest.shape()));
      rests.push_back(part.rest);
    }
    if (!llvm::isa<AddOp>(op))
      return {copyOf(op, weights), copyOf(op, rests)};
    Formula weight = numberOf(weights[0].value) == 1   ? weights[1]
                     : numberOf(weights[1].value) == 1 ? weights[0]
                                                       : weights[0] * weights[1];
    return {weight, copyOf(op, rests)};
  }

  /// exp(log(w) + t) is w * exp(t). That form is used only at w = 0, since elsewhere exp(t) may overflow.
  Formula weightedExponential(Value exponent) {
    Split parts = split(exponent);
    Formula product = parts.weight * exp(parts.rest);
    Formula isZero = equal(parts.weight, 0) & (parts.rest < std::numeric_limits<double>::infinity());
    return withDerivative(select(isZero, product.like(0), product), [&] { return product; });
  }
};

} // namespace

mlir::LogicalResult modelSmoothForms(FuncOp function) {
  bool hasWork =
      anyOp(function, [](Operation *op) { return derivativeOrder(op->getBlock()) > 0 && isCandidate(op); });
  if (hasWork && mlir::failed(Smoother(function).run()))
    return mlir::failure();
  function.walk([](WithSquareOp op) {
    op.replaceAllUsesWith(op.getInput());
    op.erase();
  });
  return mlir::success();
}

} // namespace cofactor
