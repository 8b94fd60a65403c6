// The vocabulary in which rewrites write their right-hand sides.
#pragma once

#include "passes/rewrite/Rewriter.h"

namespace cofactor {

/// An elementwise op, by its mnemonic.
Expr apply(StringRef mnemonic, ArrayRef<Expr> operands);

#define COF_BINARY(name, mnemonic, first, second)                                                            \
  inline Expr name(Expr a, Expr b) { return apply(mnemonic, {first, second}); }                              \
  inline Expr name(Expr a, double b) { return name(a, a.like(b)); }                                          \
  inline Expr name(double a, Expr b) { return name(b.like(a), b); }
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
COF_BINARY(maximum, "maximum", a, b)
#undef COF_BINARY

inline Expr operator-(Expr x) { return apply("neg", x); }
inline Expr operator~(Expr x) { return apply("not", x); }
inline Expr abs(Expr x) { return apply("abs", x); }
inline Expr sqrt(Expr x) { return apply("sqrt", x); }
inline Expr exp(Expr x) { return apply("exp", x); }
inline Expr log(Expr x) { return apply("log", x); }
inline Expr isNan(Expr x) { return apply("ne", {x, x}); }
inline Expr select(Expr condition, Expr a, Expr b) { return apply("select", {condition, a, b}); }
Expr notANumberLike(Expr x);
Expr isFinite(Expr x);
Expr sign(Expr x);
Expr cast(Expr x, DType dtype);
double epsilonOf(DType dtype);

Expr broadcast(Expr x, ArrayRef<Size> shape);
Expr reshape(Expr x, ArrayRef<Size> shape);
/// Inserts an axis of size 1 at each of `axes`, which ascend and count in the result.
Expr insertAxes(Expr x, ArrayRef<int64_t> axes);
Expr transpose(Expr x, ArrayRef<int64_t> permutation = {1, 0});
Expr slice(Expr x, int64_t axis, const Size &first, const Size &length);
Expr concatenate(ArrayRef<Expr> parts, int64_t axis);
Expr iota(Rewriter &rewriter, const Size &size);

Expr reduce(Expr x, cof::Combiner combiner, ArrayRef<int64_t> axes);
/// Over all axes.
Expr reduce(Expr x, cof::Combiner combiner);
inline Expr sum(Expr x) { return reduce(x, cof::Combiner::Sum); }
inline Expr any(Expr x) { return reduce(x, cof::Combiner::Max); }
inline Expr largest(Expr x) { return reduce(x, cof::Combiner::Max); }
Expr einsum(StringRef spec, ArrayRef<Expr> operands, cof::Semiring semiring = cof::Semiring::Real);

inline Expr matmul(Expr a, Expr b) { return einsum("ik,kj->ij", {a, b}); }
/// A vector as a matrix of one column.
inline Expr column(Expr v) { return insertAxes(v, 1); }
Expr diagonalOf(Expr matrix);
/// The square matrix with `d` on its diagonal.
Expr diagonalMatrix(Expr d);
/// `like` gives the dtype.
Expr identity(Expr like, const Size &order);
/// Of two vectors or two matrices.
Expr kron(Expr a, Expr b);
/// An op of Factorizations.td or Matrices.td.
Exprs matrixOp(StringRef mnemonic, ArrayRef<Expr> operands, size_t resultCount = 1,
               ArrayRef<StringRef> flags = {});
/// Whether some entry differs from its mirror image by more than `tolerance` times the largest. NaN does not.
Expr isAsymmetric(Expr matrix, double tolerance);

} // namespace cofactor
