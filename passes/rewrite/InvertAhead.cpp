// `--cof-invert-ahead` replaces `solve(a, x)` in a long loop by `inv(a) @ x`, with the inverse computed
// before the loop.
//
// Substitution finds one unknown after another, so with few right-hand sides the CPU mostly waits for the
// previous result. The operations of a product are independent. But its residual is larger by up to the
// condition number, so that is estimated at run time, and the solve remains as the fallback.
#include "dialects/TargetDescription.h"
#include "passes/Passes.h"
#include "passes/RegionEdits.h"
#include "passes/rewrite/Simplify.h"
#include "passes/rewrite/structure/Matrix.h"
#include "passes/shape/GraphPass.h"

namespace cofactor {

#define GEN_PASS_DEF_INVERTAHEAD
#include "passes/Passes.h.inc"

using namespace cof;

namespace {

/// Smaller matrices are solved in registers. A larger inverse falls out of the cache sooner than its factors.
constexpr int64_t leastOrder = 9, mostOrder = 256;
/// With more right-hand sides, substitution has a vector's worth of independent work in each step.
constexpr int64_t mostColumns = 8;
/// The bound on an estimate of the condition number: the root mean square of the singular values, times that
/// of their reciprocals.
constexpr double mostCondition = 32;

struct Inverse {
  /// Empty unless the loop is long enough.
  Value matrix;
  Value isUsable;
  bool isTransposed;
};

/// A vector that straddles two cache lines takes two loads, so the rows start at multiples of the widest.
Shape paddedShape(const Size &order) {
  constexpr int64_t lanes = 16;
  return {order, floorDiv(order + (lanes - 1), lanes) * lanes};
}

/// `matrix @ x`, without most of the zeros of a triangle.
Formula triangleTimes(Formula matrix, Formula x, bool isLower) {
  constexpr int64_t unit = 32, mostStrips = 4;
  int64_t n = matrix.dim(0).constant().value_or(0), strips = std::min(n / unit, mostStrips);
  if (strips < 2)
    return matmul(matrix, x);
  Formulas parts;
  for (int64_t strip = 0, height = n / unit / strips * unit; strip < strips; ++strip) {
    int64_t top = strip * height, end = strip + 1 == strips ? n : top + height;
    int64_t first = isLower ? 0 : top, count = isLower ? end : n - top;
    parts.push_back(
        matmul(slice(slice(matrix, 0, top, end - top), 1, first, count), slice(x, 0, first, count)));
  }
  return concatenate(parts, 0);
}

using Inverses = llvm::DenseMap<Operation *, Inverse>;

bool isOnRareSide(Operation *op, Operation *root) {
  for (Region *region = op->getParentRegion(); region->getParentOp() != root;
       region = region->getParentRegion())
    if (region->getRegionNumber() == 1 && region->getParentOp()->hasAttr(guardAttr))
      return true;
  return false;
}

/// Puts the inverses before the outermost loops that their matrices do not change in.
class Inverter : public Rewriter {
public:
  using Rewriter::Rewriter;
  using Rewriter::visitAll;

  Inverses inverses;

private:
  void visit(Operation *op) override {
    auto loop = llvm::dyn_cast<LoopOp>(op);
    if (!loop)
      return;
    SmallVector<Operation *> solves;
    loop.walk([&](Operation *inner) {
      if (llvm::isa<LuSolveOp, TriangularSolveOp>(inner) && !isOnRareSide(inner, loop) &&
          columnsOf(inner) <= mostColumns && outermostLoopFor(inner) == loop)
        solves.push_back(inner);
    });
    for (Operation *solve : solves)
      invertFor(solve, loop);
  }

  int64_t columnsOf(Operation *solve) const {
    return shapes().shapeAtDefinition(solve->getResult(0))[1].constant().value_or(
        TargetDescription::assumedSize);
  }

  static Operation *outermostLoopFor(Operation *solve) {
    Operation *outermost = nullptr;
    for (Operation *op = solve->getParentOp(); llvm::isa<LoopOp, IfOp, MapOp>(op); op = op->getParentOp()) {
      if (op->isAncestor(sourceOf(solve).getParentRegion()->getParentOp()))
        break;
      outermost = llvm::isa<LoopOp>(op) ? op : outermost;
    }
    return outermost;
  }

  /// What the matrix of a solve is, or else is the transpose of.
  static Value sourceOf(Operation *solve) {
    auto turned = solve->getOperand(0).getDefiningOp<TransposeOp>();
    return turned && llvm::isa<TriangularSolveOp>(solve) ? turned.getInput() : solve->getOperand(0);
  }

  /// At least how often the loops run `solve`, if they take its branches. A `while` counts as once.
  Size stepsOf(Operation *solve, LoopOp outermost) const {
    Size steps = 1;
    for (auto loop = solve->getParentOfType<LoopOp>();; loop = loop->getParentOfType<LoopOp>()) {
      if (!loop.getCondition())
        if (Size count = shapes().sizeAtDefinition(loop.getCount());
            !shapes().dependsOn(count, outermost.getRegion()))
          steps = steps * min(max(count, 0), mostOrder);
      if (loop == outermost)
        return steps;
    }
  }

  void invertFor(Operation *solve, LoopOp loop) {
    auto triangular = llvm::dyn_cast<TriangularSolveOp>(solve);
    Formula matrix = of(sourceOf(solve));
    bool isTransposed =
        triangular ? matrix.value != solve->getOperand(0) : llvm::cast<LuSolveOp>(solve).getTransposed();
    bool isLower = triangular && triangular.getLower() != isTransposed,
         isUnit = triangular && triangular.getUnit();
    Size n = matrix.dim(0), steps = stepsOf(solve, loop);
    Condition isWorthInverting =
        Condition::all({Condition::lessEqual(leastOrder, n), Condition::lessEqual(n, mostOrder),
                        Condition::lessEqual(n, steps)});
    if (!steps.isValid() || decide(isWorthInverting) == Truth::False)
      return;
    reportFired(solve->getLoc(), Rule::InvertAhead);

    Formula isUsable = condition(isWorthInverting);
    Formulas made = computeUnless(~isUsable, {matrix, matrix}, {paddedShape(n), Shape{}}, [&] {
      // We solve for the rows of the inverse, not its columns, because a product with it then has the error
      // of substitution.
      SmallVector<StringRef, 2> flags(!isLower, triangular ? "lower" : "transposed");
      flags.append(isUnit, "unit");
      Formula one = identity(matrix, n);
      Formula rows = triangular ? matrixOp("triangular_solve", {transpose(matrix), one}, 1, flags)[0]
                                : matrixOp("lu_solve", {matrix, of(solve->getOperand(1)), one}, 1, flags)[0];
      // For an LU factorization, the condition number is estimated from U.
      Formula own = isUnit ? triangle(matrix, isLower, 1) + one : triangle(matrix, isLower);
      Formula padding = broadcast(matrix.like(0), {n, paddedShape(n)[1] - n});
      return Formulas{concatenate({rows, padding}, 1), sqrt(sum(own * own) * sum(rows * rows))};
    });
    isUsable = isUsable & (made[1] > 0) & (made[1] <= mostCondition * cast(size(n), matrix.dtype()));
    inverses[solve] = {made[0].value, isUsable.value, !isTransposed};
  }
};

class Replacer : public Traversal {
public:
  Replacer(FuncOp function, Inverses inverses) : Traversal(function), inverses(std::move(inverses)) {}

private:
  void visit(Operation *op) override {
    auto found = inverses.find(op);
    if (found == inverses.end())
      return;
    const Inverse &inverse = found->second;
    Formula x = of(op->getOperands().back());
    auto byProduct = [&] {
      Formula matrix = slice(reshape(of(inverse.matrix), paddedShape(x.dim(0))), 1, 0, x.dim(0));
      matrix = inverse.isTransposed ? transpose(matrix) : matrix;
      auto triangular = llvm::dyn_cast<TriangularSolveOp>(op);
      return Formulas{triangular ? triangleTimes(matrix, x, triangular.getLower()) : matmul(matrix, x)};
    };
    auto bySolve = [&] {
      mlir::IRMapping same;
      return all(clone(*op, same)->getResults());
    };
    // A right-hand side that is not finite takes the solve: in a product, inf times a zero of the triangle is
    // NaN.
    replace(op, choose(of(inverse.isUsable) & reduce(isFinite(x), Combiner::Min), byProduct, bySolve));
  }

  Inverses inverses;
};

struct InvertAhead : impl::InvertAheadBase<InvertAhead> {
  void runOnModule() override {
    FuncOp function = entryIn(getOperation(), GraphState::Fixed);
    if (!function)
      return signalPassFailure();
    auto isInLoop = [](Operation *op) {
      return llvm::isa<LuSolveOp, TriangularSolveOp>(op) && op->getParentOfType<LoopOp>();
    };
    if (!anyOp(function, isInLoop))
      return;
    Inverter inverter(function);
    if (mlir::failed(inverter.visitAll()))
      return signalPassFailure();
    if (!inverter.inverses.empty() &&
        (mlir::failed(Replacer(function, inverter.inverses).run()) || mlir::failed(simplify(function))))
      signalPassFailure();
  }
};

} // namespace
} // namespace cofactor
