#include "dialects/cof/formula/Formulas.h"

#include "dialects/cof/ops/Axes.h"

namespace cofactor {

static GraphBuilder &graphOf(const Formula &x) { return x.rewriter->graph(); }

Formula apply(StringRef mnemonic, ArrayRef<Formula> operands) {
  Shape common = operands[0].rewriter->shapes().commonShape(
      llvm::map_to_vector(operands, [](const Formula &x) { return x.shape(); }));
  auto values = llvm::map_to_vector(
      operands, [&](const Formula &x) { return x.rank() ? broadcast(x, common).value : x.value; });
  return operands[0].with(graphOf(operands[0]).elementwise(mnemonic, values));
}

Formula scale(Formula a, Formula b, const cof::ZeroRules &rules) {
  Formula product = apply("scale", {a, b});
  rules.setOn(product.value.getDefiningOp());
  return product;
}

Formula notANumberLike(Formula x) { return x.like(std::numeric_limits<double>::quiet_NaN()); }

Formula isFinite(Formula x) { return abs(x) < std::numeric_limits<double>::infinity(); }

Formula isNormal(Formula x) { return isFinite(x) & (abs(x) > leastNormalOf(x.dtype())); }

Formula sign(Formula x) { return select(x > 0, x.like(1), select(x < 0, x.like(-1), abs(x))); }

Formula cast(Formula x, DType dtype) { return x.with(graphOf(x).cast(x.value, dtype)); }

Formula stopGradient(Formula x) { return x.rewriter->order() ? x.with(graphOf(x).stopGradient(x.value)) : x; }

Formula withDerivative(Formula value, llvm::function_ref<Formula()> model) {
  return value.rewriter->order() ? value.with(graphOf(value).withDerivative(value.value, model().value))
                                 : value;
}

Formula broadcast(Formula x, ArrayRef<Size> shape) {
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

Formula reshape(Formula x, ArrayRef<Size> shape) {
  return ArrayRef(x.shape()) == shape ? x : x.with(graphOf(x).reshape(x.value, x.rewriter->sizes(shape)));
}

Formula insertAxes(Formula x, ArrayRef<int64_t> axes) {
  Shape shape = x.shape();
  for (int64_t axis : axes)
    shape.insert(shape.begin() + axis, 1);
  return reshape(x, shape);
}

Formula transpose(Formula x, ArrayRef<int64_t> permutation) {
  return llvm::is_sorted(permutation) ? x : x.with(graphOf(x).transpose(x.value, permutation));
}

Formula slice(Formula x, int64_t axis, const Size &first, const Size &length) {
  Window window;
  SmallVector<Value> bounds = x.rewriter->sizes({first, length, 1});
  window.addRange(axis, bounds[0], bounds[1], bounds[2]);
  return x.with(graphOf(x).slice(x.value, window));
}

Formula subtensorAt(Formula x, ArrayRef<Formula> positions) {
  Window window;
  for (auto [axis, position] : llvm::enumerate(positions))
    window.addPosition(static_cast<int64_t>(axis), position.value);
  return positions.empty() ? x : x.with(graphOf(x).slice(x.value, window));
}

Formula moveAxis(Formula x, int64_t from, int64_t to) {
  SmallVector<int64_t> order = cof::without(cof::allAxes(x.rank()), from);
  order.insert(order.begin() + to, from);
  return transpose(x, order);
}

Formula flip(Formula x, int64_t axis) {
  Window window;
  SmallVector<Value> bounds = x.rewriter->sizes({x.dim(axis) - 1, x.dim(axis), -1});
  window.addRange(axis, bounds[0], bounds[1], bounds[2]);
  return x.with(graphOf(x).slice(x.value, window));
}

Formula concatenate(ArrayRef<Formula> parts, int64_t axis) {
  return parts.size() == 1 ? parts[0] : parts[0].with(graphOf(parts[0]).concat(valuesOf(parts), axis));
}

Formula iota(Rewriter &rewriter, const Size &size) {
  return rewriter.of(rewriter.graph().iota(rewriter.size(size).value));
}

Formula reduce(Formula x, cof::Combiner combiner, ArrayRef<int64_t> axes) {
  return x.with(graphOf(x).reduce(x.value, combiner, axes));
}

Formula reduce(Formula x, cof::Combiner combiner) { return reduce(x, combiner, cof::allAxes(x.rank())); }

Formula cumulate(Formula x, cof::Combiner combiner, int64_t axis) {
  return x.with(graphOf(x).cumulate(x.value, combiner, axis));
}

Formula finitePeak(Formula x, ArrayRef<int64_t> axes) {
  Formula peak = reduce(stopGradient(x), cof::Combiner::Max, axes);
  return select(isFinite(peak), peak, x.like(0));
}

Formula aligned(Formula x, StringRef own, StringRef letters) {
  SmallVector<int64_t> order, missing;
  for (auto [axis, letter] : llvm::enumerate(letters))
    own.contains(letter) ? order.push_back(static_cast<int64_t>(own.find(letter)))
                         : missing.push_back(static_cast<int64_t>(axis));
  return insertAxes(transpose(x, order), missing);
}

Formula einsum(StringRef spec, ArrayRef<Formula> operands, cof::Semiring semiring) {
  return operands[0].with(graphOf(operands[0]).einsum(spec, valuesOf(operands), semiring));
}

Formula einsum(StringRef spec, ArrayRef<Formula> operands, const cof::ZeroRules &rules) {
  Formula product = einsum(spec, operands);
  if (!rules.isPlain())
    rules.setOn(product.value.getDefiningOp());
  return product;
}

Formula diagonalOf(Formula matrix) {
  Size length = matrix.rewriter->shapes().facts().simplify(min(matrix.dim(0), matrix.dim(1)));
  Value steps = iota(*matrix.rewriter, length).value;
  return matrix.with(graphOf(matrix).gather(matrix.value, {steps, steps}, {0, 1}));
}

Formula diagonalMatrix(Formula d) {
  Formula steps = iota(*d.rewriter, d.dim(0));
  return select(equal(column(steps), steps), column(d), d.like(0));
}

Formula triangle(Formula matrices, bool lower, int64_t offset, Formula rest) {
  Formula rows = column(iota(*matrices.rewriter, matrices.dim(matrices.rank() - 2)));
  Formula columns = iota(*matrices.rewriter, matrices.dim(matrices.rank() - 1));
  auto margin = static_cast<double>(offset);
  return select(lower ? columns + margin <= rows : rows + margin <= columns, matrices,
                rest ? rest : matrices.like(0));
}

Formula symmetrized(Formula matrices) {
  return 0.5 * (matrices + moveAxis(matrices, matrices.rank() - 1, matrices.rank() - 2));
}

Formula solveTriangular(Formula matrix, Formula x, bool lower) {
  return matrixOp("triangular_solve", {matrix, x}, 1,
                  lower ? ArrayRef<StringRef>("lower") : ArrayRef<StringRef>())[0];
}

Formula identity(Formula like, const Size &order) { return diagonalMatrix(broadcast(like.like(1), order)); }

Formula kron(Formula a, Formula b) {
  if (a.rank() == 1)
    return reshape(column(a) * b, a.dim(0) * b.dim(0));
  return reshape(insertAxes(a, {1, 3}) * insertAxes(b, {0, 2}), {a.dim(0) * b.dim(0), a.dim(1) * b.dim(1)});
}

Formulas matrixOp(StringRef mnemonic, ArrayRef<Formula> operands, size_t resultCount,
                  ArrayRef<StringRef> flags) {
  return llvm::map_to_vector<2>(
      graphOf(operands[0]).matrixOp(mnemonic, valuesOf(operands), resultCount, flags),
      [&](Value result) { return operands[0].with(result); });
}

Formula isAsymmetric(Formula matrix, Formula tolerance) {
  return largest(abs(matrix - transpose(matrix))) > tolerance * maximum(largest(abs(matrix)), 0);
}

} // namespace cofactor
