// The shape, lowering and derivative rules of the ops of Factorizations.td: LU, Cholesky, QR, `eigh`, SVD,
// and the solves with their factors. The portable algorithms are in dialects/kernel.
#include "dialects/kernel/Factorizations.h"

#include "dialects/cof/Lowering.h"
#include "dialects/cof/formula/Link.h"
#include "dialects/cof/ops/Matrices.h"
#include "runtime/routines/Routine.h"

namespace cofactor::cof {

void LuOp::inferShapes(ShapeAnalysis &shapes) {
  Size n = orderOf(getInput(), shapes);
  shapes.setShape(getFactors(), {n, n});
  shapes.setShape(getPivots(), {n});
}

void LuSolveOp::inferShapes(ShapeAnalysis &shapes) {
  Shape shape = solutionShape(getFactors(), getRhs(), shapes);
  if (shapes.expect(shapes.isFixed(), "the results of `cof.lu`"))
    shapes.setShape(*this, shape);
}

void CholeskyOp::inferShapes(ShapeAnalysis &shapes) {
  shapes.setShape(*this, Shape(2, orderOf(getInput(), shapes)));
}

void TriangularSolveOp::inferShapes(ShapeAnalysis &shapes) {
  shapes.setShape(*this, solutionShape(getMatrix(), getRhs(), shapes));
}

void QrOp::inferShapes(ShapeAnalysis &shapes) {
  auto [m, n] = sidesOf(getInput(), shapes);
  Size inner = getComplete() ? m : shapes.facts().simplify(min(m, n));
  shapes.setShape(getQ(), {m, inner});
  shapes.setShape(getR(), {inner, n});
}

void EighOp::inferShapes(ShapeAnalysis &shapes) {
  Size n = orderOf(getInput(), shapes);
  shapes.setShape(getValues(), {n});
  if (getVectors())
    shapes.setShape(getVectors(), {n, n});
}

void SvdOp::inferShapes(ShapeAnalysis &shapes) {
  auto [m, n] = sidesOf(getInput(), shapes);
  Size least = shapes.facts().simplify(min(m, n));
  shapes.setShape(getValues(), {least});
  if (getVectors().empty())
    return;
  shapes.setShape(getVectors()[0], {m, getComplete() ? m : least});
  shapes.setShape(getVectors()[1], {getComplete() ? n : least, n});
}

/// The array of `operand`, with the sizes in the form that the op's own rule found, which may know more.
static Array shaped(Lowering &lowering, Value operand, const Shape &shape) {
  Array array = lowering.array(operand);
  array.shape = shape;
  return array;
}

static void defineAll(Lowering &lowering, ValueRange results, ArrayRef<Array> arrays) {
  for (auto [result, array] : llvm::zip_equal(results, arrays)) {
    Array known = array;
    known.shape = lowering.shape(result);
    lowering.define(result, known);
  }
}

void LuOp::lower(Lowering &lowering) {
  auto [factors, pivots] = kernel::emitLu(shaped(lowering, getInput(), lowering.shape(getFactors())));
  defineAll(lowering, getResults(), {factors, pivots});
}

void LuSolveOp::lower(Lowering &lowering) {
  Shape shape = lowering.shape(*this);
  lowering.define(*this, kernel::emitLuSolve(shaped(lowering, getFactors(), Shape(2, shape[0])),
                                             shaped(lowering, getPivots(), {shape[0]}),
                                             shaped(lowering, getRhs(), shape), getTransposed()));
}

void CholeskyOp::lower(Lowering &lowering) {
  lowering.define(*this, kernel::emitCholesky(shaped(lowering, getInput(), lowering.shape(*this))));
}

void TriangularSolveOp::lower(Lowering &lowering) {
  Shape shape = lowering.shape(*this);
  kernel::Triangle triangle{shaped(lowering, getMatrix(), Shape(2, shape[0])), getLower(), getUnit()};
  lowering.define(*this, kernel::emitTriangularSolves(triangle, shaped(lowering, getRhs(), shape)));
}

void QrOp::lower(Lowering &lowering) {
  Shape left = lowering.shape(getQ()), right = lowering.shape(getR());
  auto [q, r] = kernel::emitQr(shaped(lowering, getInput(), {left[0], right[1]}), left[1]);
  defineAll(lowering, getResults(), {q, r});
}

void EighOp::lower(Lowering &lowering) {
  Array input = shaped(lowering, getInput(), Shape(2, lowering.shape(getValues())[0]));
  defineAll(lowering, getResults(), kernel::emitEigh(input, getNumResults() > 1, getGraded()));
}

void SvdOp::lower(Lowering &lowering) {
  defineAll(lowering, getResults(),
            kernel::emitSvd(lowering.array(getInput()), !getVectors().empty(), getComplete()));
}

void LuOp::pushForward(Derivatives &tangents) { tangents.set(getFactors(), tangents.of(getInput())); }

bool LuOp::pullBack(Derivatives &cotangents) {
  cotangents.add(getInput(), cotangents.of(getFactors()));
  return true;
}

namespace {

/// A solve `x = inv(a) @ b`, where `a` is a linear function of the op's first operand.
struct Solve {
  Operation *op;
  /// Solves with `a`, or with its transpose.
  std::function<Formula(Formula, bool transposed)> inverse;
  /// That linear function, which is its own transpose.
  std::function<Formula(Formula, Formula zero)> matrixOf;

  /// Each column of a solution depends on all of its column of `t`, and on no other.
  Formula solved(Formula t, bool transposed, bool keepsSigns) const {
    Formula x = inverse(t, transposed);
    return keepsSigns ? signZeros(reduce(isLastingZero(t), Combiner::Min, 0), x) : x;
  }

  /// dx = inv(a) @ (db - da @ x)
  void pushForward(Derivatives &tangents) const {
    Formula t = tangents.of(op->getOperands().back());
    Link d(tangents, op, 0);
    if (Formula ofMatrix = tangents.of(op->getOperand(0)))
      t = plus(
          t, d.negated(d.contraction(
                 "ik,kj->ij", {matrixOf(ofMatrix, d.zero(ofMatrix)), tangents.primal(op->getResult(0))}, 0)));
    tangents.set(op->getResult(0), solved(t, false, d.keepsSigns()));
  }

  bool pullBack(Derivatives &cotangents) const {
    Formula g = solved(cotangents.of(op->getResult(0)), true, cotangents.isSigned(op->getResult(0)));
    cotangents.add(op->getOperands().back(), g);
    if (!cotangents.isActive(op->getOperand(0)))
      return true;
    // Negating the product spares a copy of the right-hand sides, but would lose the signs of its zeros.
    Link d(cotangents, op, 0);
    Formula product =
        d.contraction("ik,jk->ij", {d.keepsSigns() ? d.negated(g) : g, g.with(op->getResult(0))}, 0);
    cotangents.add(op->getOperand(0), matrixOf(d.keepsSigns() ? product : 0 - product, d.zero(g)));
    return true;
  }
};

Formula luSolve(Operation *user, Formula b, bool transposed) {
  return matrixOp("lu_solve", {b.with(user->getOperand(0)), b.with(user->getOperand(1)), b}, 1,
                  ArrayRef<StringRef>("transposed").take_front(transposed))[0];
}

Solve solveOf(LuSolveOp op) {
  bool flipped = op.getTransposed();
  return {op, [=](Formula b, bool transposed) { return luSolve(op, b, transposed != flipped); },
          [=](Formula a, Formula) { return flipped ? transpose(a) : a; }};
}

Solve solveOf(TriangularSolveOp op) {
  bool lower = op.getLower(), unit = op.getUnit();
  auto inverse = [=, matrix = op.getMatrix()](Formula b, bool transposed) {
    SmallVector<StringRef, 2> flags(lower != transposed, "lower");
    flags.append(unit, "unit");
    return matrixOp("triangular_solve", {transposed ? transpose(b.with(matrix)) : b.with(matrix), b}, 1,
                    flags)[0];
  };
  return {op, inverse, [=](Formula a, Formula zero) { return triangle(a, lower, unit, zero); }};
}

/// `1 / gaps`, or NaN where a gap is so small beside the `values` that their rounding errors could have made
/// it. Those errors are some ulps of the largest, and grow with about the root of the order.
Formula inverseUnlessRounding(Formula gaps, Formula values) {
  constexpr double ulps = 64;
  Formula order = cast(values.rewriter->size(values.dim(0)), values.dtype());
  Formula noise = ulps * epsilonOf(values.dtype()) * sqrt(order) * largest(abs(stopGradient(values)));
  return 1 / select(abs(stopGradient(gaps)) <= noise, notANumberLike(gaps), gaps);
}

/// `1 / (values[j] - values[i])` off the diagonal, and 0 on it. Tied values give NaN.
Formula inverseGaps(Formula values) {
  Formula steps = iota(*values.rewriter, values.dim(0));
  return select(equal(column(steps), steps), values.like(0),
                inverseUnlessRounding(values - column(values), values));
}

/// `t * inverses`. A tangent that does not couple two tied vectors leaves them as they are. But a cotangent
/// that cancels between them says only that the result is smooth there, and not that this term is 0.
Formula overGaps(const Derivatives &tangents, Formula t, Formula inverses) {
  if (tangents.isInRule)
    return scale(t, inverses, {{ZeroRules::Signed, ZeroRules::Pole}});
  return scale(t, inverses, {{ZeroRules::Beats | ZeroRules::Lasts, 0}});
}

/// Past the first min(m, n), the columns of a complete factor are an arbitrary basis.
void requireNoSpareColumns(Formula factor, const Size &needed, StringRef message) {
  Rewriter &rewriter = *factor.rewriter;
  rewriter.graph().require(rewriter.condition(Condition::lessEqual(factor.dim(1), needed)).value, message);
}

} // namespace

void LuSolveOp::pushForward(Derivatives &tangents) { solveOf(*this).pushForward(tangents); }

bool LuSolveOp::pullBack(Derivatives &cotangents) { return solveOf(*this).pullBack(cotangents); }

void TriangularSolveOp::pushForward(Derivatives &tangents) { solveOf(*this).pushForward(tangents); }

bool TriangularSolveOp::pullBack(Derivatives &cotangents) { return solveOf(*this).pullBack(cotangents); }

void LuLogDetOp::inferShapes(ShapeAnalysis &shapes) {
  if (shapes.expect(shapes.isFixed(), "the results of `cof.lu`"))
    shapes.setShape(*this, {});
}

void LuLogDetOp::pushForward(Derivatives &tangents) {
  Formula t = tangents.of(getFactors());
  tangents.set(*this, sum(Link(tangents, *this, 0).slope(t, luSolve(*this, identity(t, t.dim(0)), true))));
}

/// dl = l @ phi(inv(l) @ da @ inv(l).T), where phi keeps the lower triangle and halves the diagonal.
void CholeskyOp::pushForward(Derivatives &tangents) {
  Formula l = tangents.primal(*this);
  Formula inner =
      solveTriangular(l, transpose(solveTriangular(l, symmetrized(tangents.of(getInput())), true)), true);
  tangents.set(*this, matmul(l, 0.5 * (triangle(inner, true) + triangle(inner, true, 1))));
}

/// The routine takes a sixth of the flops of the transposed rule above, but has no derivative of its own.
/// Small matrices, and those of a batch that may be small, are quicker in vector lanes.
bool CholeskyOp::pullBack(Derivatives &cotangents) {
  Formula l = cotangents.primal(*this);
  constexpr int64_t largestByFormula = 16;
  std::optional<int64_t> order = l.dim(0).constant();
  if (cotangents.rewriter.order() > 0 ||
      (order ? *order <= largestByFormula : (*this)->getParentOfType<MapOp>() != nullptr))
    return false;
  Formula term = l.with(cotangents.rewriter.graph().routine(Routine::CholeskyCotangent,
                                                            {l.value, cotangents.of(*this).value})[0]);
  cotangents.add(getInput(),
                 cotangents.isSigned(getInput()) ? cotangents.restoreZeroSigns(term, getResult()) : term);
  return true;
}

/// q.T @ dq is skew, and its lower triangle is that of q.T @ da @ inv(r), since dr is upper triangular. In a
/// wide matrix the first columns alone decide q.
void QrOp::pushForward(Derivatives &tangents) {
  Formula q = tangents.primal(getQ()), r = tangents.primal(getR()), t = tangents.of(getInput());
  if (getComplete())
    requireNoSpareColumns(q, r.dim(1),
                          "the complete `qr` of a tall matrix has no derivative; use mode=\"reduced\"");
  Size k = q.dim(1);
  Formula c = transpose(solveTriangular(transpose(slice(r, 1, 0, k)), transpose(slice(t, 1, 0, k)), true));
  Formula inner = transposedTimes(q, c), below = triangle(inner, true, 1), skew = below - transpose(below);
  tangents.set(getQ(), matmul(q, skew - inner) + c);
  tangents.set(getR(), triangle(transposedTimes(q, t) - matmul(skew, r), false));
}

void EighOp::pushForward(Derivatives &tangents) {
  Formulas eigen =
      getVectors() ? tangents.rewriter.all(getResults()) : matrixOp("eigh", tangents.primal(getInput()), 2);
  Formula v = eigen[1], moved = matmul(symmetrized(tangents.of(getInput())), v);
  tangents.set(getValues(), einsum("ki,ki->i", {v, moved}));
  if (getVectors() && tangents.isActive(getVectors()))
    tangents.set(getVectors(),
                 matmul(v, overGaps(tangents, transposedTimes(v, moved), inverseGaps(eigen[0]))));
}

void SvdOp::pushForward(Derivatives &tangents) {
  Formulas parts = getVectors().empty() ? matrixOp("svd", tangents.primal(getInput()), 3)
                                        : tangents.rewriter.all(getResults());
  Formula s = parts[0], t = tangents.of(getInput());
  Size k = s.dim(0);
  Formula u = slice(parts[1], 1, 0, k), v = transpose(slice(parts[2], 0, 0, k));
  tangents.set(getValues(), einsum("ki,ki->i", {u, matmul(t, v)}));

  // The tangent of the left vectors. That of the right ones is the same for the transpose.
  auto ofLeft = [&](Formula whole, Formula left, Formula change, Formula right) {
    if (getComplete())
      requireNoSpareColumns(
          whole, k,
          "the full singular vectors of an oblong matrix have no derivative; use full_matrices=False");
    Formula moved = matmul(change, right), inner = transposedTimes(left, moved);
    Formula isTall = s.rewriter->condition(Condition::lessEqual(k + 1, left.dim(0)));
    Formula sums = column(s) + s, beyond = select(isTall, moved - matmul(left, inner), s.like(0));
    // The quotient comes first, since a product of two singular values may overflow.
    Formula weighed = inner * (s / select(sums > 0, sums, s.like(1))), turned = weighed + transpose(weighed);
    return matmul(left, overGaps(tangents, turned, inverseGaps(s))) +
           overGaps(tangents, beyond, select(isTall, inverseUnlessRounding(s, s), s.like(0)));
  };
  if (getVectors().empty())
    return;
  if (tangents.isActive(getVectors()[0]))
    tangents.set(getVectors()[0], ofLeft(parts[1], u, t, v));
  if (tangents.isActive(getVectors()[1]))
    tangents.set(getVectors()[1], transpose(ofLeft(transpose(parts[2]), v, transpose(t), u)));
}

} // namespace cofactor::cof
