// The functions and operators in which rewrites and derivative rules are written. Each one adds ops to the
// graph of its arguments, so `select(x > 0, x, x.like(0))` emits a comparison and a `cof.select`.
#pragma once

#include "dialects/FloatLimits.h"
#include "dialects/cof/formula/Rewriter.h"
#include "dialects/cof/ops/Zeros.h"

namespace cofactor {

/// An elementwise op, by its mnemonic.
Formula apply(StringRef mnemonic, ArrayRef<Formula> operands);

#define COF_BINARY(name, mnemonic, first, second)                                                            \
  inline Formula name(Formula a, Formula b) { return apply(mnemonic, {first, second}); }                     \
  inline Formula name(Formula a, double b) { return name(a, a.like(b)); }                                    \
  inline Formula name(double a, Formula b) { return name(b.like(a), b); }
COF_BINARY(operator+, "add", a, b)
COF_BINARY(operator-, "sub", a, b)
COF_BINARY(operator*, "mul", a, b)
COF_BINARY(operator/, "div", a, b)
COF_BINARY(operator&, "and", a, b)
COF_BINARY(operator|, "or", a, b)
COF_BINARY(operator<, "lt", a, b)
COF_BINARY(operator<=, "le", a, b)
COF_BINARY(operator>, "lt", b, a)
COF_BINARY(equal, "eq", a, b)
COF_BINARY(power, "pow", a, b)
COF_BINARY(maximum, "maximum", a, b)
COF_BINARY(minimum, "minimum", a, b)
#undef COF_BINARY

inline Formula operator-(Formula x) { return apply("neg", x); }
inline Formula operator~(Formula x) { return apply("not", x); }
inline Formula abs(Formula x) { return apply("abs", x); }
inline Formula sqrt(Formula x) { return apply("sqrt", x); }
inline Formula exp(Formula x) { return apply("exp", x); }
inline Formula log(Formula x) { return apply("log", x); }
inline Formula isNan(Formula x) { return apply("ne", {x, x}); }
inline Formula select(Formula condition, Formula a, Formula b) { return apply("select", {condition, a, b}); }
Formula scale(Formula a, Formula b, const cof::ZeroRules &rules);
Formula notANumberLike(Formula x);
Formula isFinite(Formula x);
/// Whether a float is finite and has all its digits, which 0 and the subnormal numbers do not.
Formula isNormal(Formula x);
Formula sign(Formula x);
Formula cast(Formula x, DType dtype);

/// `x`, with the derivative 0. Like withDerivative(), it emits no op where no derivative is taken.
Formula stopGradient(Formula x);
/// `value`, but differentiated as if it were the formula that `model` writes. A *model* is a formula whose
/// derivatives are used in the place of another's.
Formula withDerivative(Formula value, llvm::function_ref<Formula()> model);

Formula broadcast(Formula x, ArrayRef<Size> shape);
inline Formula zerosLike(Formula x) { return broadcast(x.like(0), x.shape()); }
Formula reshape(Formula x, ArrayRef<Size> shape);
/// Inserts an axis of size 1 at each of `axes`, which ascend and count in the result.
Formula insertAxes(Formula x, ArrayRef<int64_t> axes);
Formula transpose(Formula x, ArrayRef<int64_t> permutation = {1, 0});
Formula slice(Formula x, int64_t axis, const Size &first, const Size &length);
/// What stands at `positions` on the leading axes.
Formula subtensorAt(Formula x, ArrayRef<Formula> positions);
Formula moveAxis(Formula x, int64_t from, int64_t to);
Formula flip(Formula x, int64_t axis);
Formula concatenate(ArrayRef<Formula> parts, int64_t axis);
Formula iota(Rewriter &rewriter, const Size &size);

Formula reduce(Formula x, cof::Combiner combiner, ArrayRef<int64_t> axes);
/// Over all axes.
Formula reduce(Formula x, cof::Combiner combiner);
inline Formula sum(Formula x) { return reduce(x, cof::Combiner::Sum); }
inline Formula sum(Formula x, ArrayRef<int64_t> axes) {
  return axes.empty() ? x : reduce(x, cof::Combiner::Sum, axes);
}
Formula cumulate(Formula x, cof::Combiner combiner, int64_t axis);
/// The largest element along `axes`, or 0 where that is not finite. As a shift that cancels, it has no
/// derivative.
Formula finitePeak(Formula x, ArrayRef<int64_t> axes);
inline Formula any(Formula x) { return reduce(x, cof::Combiner::Max); }
inline Formula every(Formula x) { return reduce(x, cof::Combiner::Min); }
inline Formula largest(Formula x) { return reduce(x, cof::Combiner::Max); }
Formula einsum(StringRef spec, ArrayRef<Formula> operands, cof::Semiring semiring = cof::Semiring::Real);
Formula einsum(StringRef spec, ArrayRef<Formula> operands, const cof::ZeroRules &rules);

/// Transposes `x`, whose axes have the einsum letters `own`, into the order of `letters`. Each letter that
/// `x` lacks becomes an axis of size 1.
Formula aligned(Formula x, StringRef own, StringRef letters);

inline Formula matmul(Formula a, Formula b) { return einsum("ik,kj->ij", {a, b}); }
inline Formula transposedTimes(Formula a, Formula b) { return einsum("ki,kj->ij", {a, b}); }
/// A vector as a matrix of one column.
inline Formula column(Formula v) { return insertAxes(v, 1); }
Formula diagonalOf(Formula matrix);
/// The square matrix with `d` on its diagonal.
Formula diagonalMatrix(Formula d);
/// The entries of the last two axes that lie `offset` or more below the diagonal, or above it, and else
/// `rest` or 0.
Formula triangle(Formula matrices, bool lower, int64_t offset = 0, Formula rest = {});
/// The mean of the matrices on the last two axes and their transposes.
Formula symmetrized(Formula matrices);
Formula solveTriangular(Formula matrix, Formula x, bool lower);
/// The identity matrix, with the dtype of `like`.
Formula identity(Formula like, const Size &order);
/// The Kronecker product of two vectors or of two matrices.
Formula kron(Formula a, Formula b);
/// An op of Factorizations.td or Matrices.td.
Formulas matrixOp(StringRef mnemonic, ArrayRef<Formula> operands, size_t resultCount = 1,
                  ArrayRef<StringRef> flags = {});
/// Whether some entry differs from its mirror image by more than `tolerance` times the largest entry. A NaN
/// does not count as a difference.
Formula isAsymmetric(Formula matrix, Formula tolerance);

} // namespace cofactor
