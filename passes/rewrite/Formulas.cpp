#include "passes/rewrite/Formulas.h"

#include "dialects/cof/ops/Axes.h"

namespace cofactor {

static SmallVector<Value> valuesOf(ArrayRef<Expr> exprs) {
  return llvm::map_to_vector(exprs, [](const Expr &expr) { return expr.value; });
}

static GraphBuilder &graphOf(const Expr &x) { return x.rewriter->graph(); }

Expr apply(StringRef mnemonic, ArrayRef<Expr> operands) {
  Shape common = operands[0].rewriter->shapes().commonShape(
      llvm::map_to_vector(operands, [](const Expr &x) { return x.shape(); }));
  auto values = llvm::map_to_vector(
      operands, [&](const Expr &x) { return x.rank() ? broadcast(x, common).value : x.value; });
  return operands[0].with(graphOf(operands[0]).elementwise(mnemonic, values));
}

Expr notANumberLike(Expr x) { return x.like(std::numeric_limits<double>::quiet_NaN()); }

Expr isFinite(Expr x) { return abs(x) < std::numeric_limits<double>::infinity(); }

Expr sign(Expr x) { return select(x > 0, x.like(1), select(x < 0, x.like(-1), abs(x))); }

Expr cast(Expr x, DType dtype) { return x.with(graphOf(x).cast(x.value, dtype)); }

double epsilonOf(DType dtype) {
  return dtype == DType::F32 ? std::numeric_limits<float>::epsilon() : std::numeric_limits<double>::epsilon();
}

Expr broadcast(Expr x, ArrayRef<Size> shape) {
  SmallVector<int64_t> stretched;
  for (auto [axis, own, wanted] : llvm::enumerate(x.shape(), shape.take_back(x.rank())))
    if (own == Size(1) && wanted != Size(1))
      stretched.push_back(static_cast<int64_t>(axis));
  if (stretched.empty() && x.rank() == static_cast<int64_t>(shape.size()))
    return x;
  Value result = graphOf(x).broadcast(x.value, x.rewriter->sizes(shape));
  result.getDefiningOp<cof::BroadcastOp>().setStretched(stretched);
  return x.with(result);
}

Expr reshape(Expr x, ArrayRef<Size> shape) {
  return ArrayRef(x.shape()) == shape ? x : x.with(graphOf(x).reshape(x.value, x.rewriter->sizes(shape)));
}

Expr insertAxes(Expr x, ArrayRef<int64_t> axes) {
  Shape shape = x.shape();
  for (int64_t axis : axes)
    shape.insert(shape.begin() + axis, 1);
  return reshape(x, shape);
}

Expr transpose(Expr x, ArrayRef<int64_t> permutation) {
  return llvm::is_sorted(permutation) ? x : x.with(graphOf(x).transpose(x.value, permutation));
}

Expr slice(Expr x, int64_t axis, const Size &first, const Size &length) {
  Window window;
  SmallVector<Value> bounds = x.rewriter->sizes({first, length, 1});
  window.addRange(axis, bounds[0], bounds[1], bounds[2]);
  return x.with(graphOf(x).slice(x.value, window));
}

Expr concatenate(ArrayRef<Expr> parts, int64_t axis) {
  return parts.size() == 1 ? parts[0] : parts[0].with(graphOf(parts[0]).concat(valuesOf(parts), axis));
}

Expr iota(Rewriter &rewriter, const Size &size) {
  return rewriter.of(rewriter.graph().iota(rewriter.size(size).value));
}

Expr reduce(Expr x, cof::Combiner combiner, ArrayRef<int64_t> axes) {
  return x.with(graphOf(x).reduce(x.value, combiner, axes));
}

Expr reduce(Expr x, cof::Combiner combiner) { return reduce(x, combiner, cof::allAxes(x.rank())); }

Expr einsum(StringRef spec, ArrayRef<Expr> operands, cof::Semiring semiring) {
  return operands[0].with(graphOf(operands[0]).einsum(spec, valuesOf(operands), semiring));
}

Expr diagonalOf(Expr matrix) {
  Size length = matrix.rewriter->shapes().facts().simplify(min(matrix.dim(0), matrix.dim(1)));
  Value steps = iota(*matrix.rewriter, length).value;
  return matrix.with(graphOf(matrix).gather(matrix.value, {steps, steps}, {0, 1}));
}

Expr diagonalMatrix(Expr d) {
  Expr steps = iota(*d.rewriter, d.dim(0));
  return select(equal(column(steps), steps), column(d), d.like(0));
}

Expr identity(Expr like, const Size &order) { return diagonalMatrix(broadcast(like.like(1), order)); }

Expr kron(Expr a, Expr b) {
  if (a.rank() == 1)
    return reshape(column(a) * b, a.dim(0) * b.dim(0));
  return reshape(insertAxes(a, {1, 3}) * insertAxes(b, {0, 2}), {a.dim(0) * b.dim(0), a.dim(1) * b.dim(1)});
}

Exprs matrixOp(StringRef mnemonic, ArrayRef<Expr> operands, size_t resultCount, ArrayRef<StringRef> flags) {
  return llvm::map_to_vector<2>(
      graphOf(operands[0]).matrixOp(mnemonic, valuesOf(operands), resultCount, flags),
      [&](Value result) { return operands[0].with(result); });
}

Expr isAsymmetric(Expr matrix, double tolerance) {
  return largest(abs(matrix - transpose(matrix))) > tolerance * maximum(largest(abs(matrix)), 0);
}

} // namespace cofactor
