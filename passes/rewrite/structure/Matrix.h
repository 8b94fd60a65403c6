// Describes a structured matrix as a tree, whose leaves are values of the graph. `kron(a, b) + s * eye(n)` is
// a Sum of a Diagonal and a Kron of two Dense parts. Rewrites look only at this tree, so they do not depend
// on how the program spelt the matrix.
#pragma once

#include "passes/rewrite/Traversal.h"

namespace cofactor {

/// What is proved of a matrix, or promised by `assume`.
struct Facts {
  bool symmetric = false, lower = false, upper = false, orthogonal = false;
  /// Both imply `symmetric`, and the second implies the first.
  bool semidefinite = false, definite = false;
};

struct Matrix {
  enum class Kind : uint8_t {
    /// `value`, or its transpose if `flipped`.
    Dense,
    /// Square. `value` is the diagonal, or a scalar for a multiple of the identity.
    Diagonal,
    /// These four have two or more `parts`. `Blocks` is block-diagonal.
    Kron,
    Blocks,
    Product,
    Sum,
    /// The scalar `value` times the one part.
    Scaled,
    Inverse,
    /// Chosen at run time: the first part if the flag `value` holds, and otherwise the second, a dense
    /// fallback. The fallback is an empty tensor whenever it is not needed.
    Guarded,
  };

  Kind kind = Kind::Dense;
  Size rows, columns;
  Formula value;
  bool flipped = false;
  Facts facts;
  std::vector<Matrix> parts;
  /// The value in the graph that holds the whole matrix, if there is one.
  Formula original;
  /// Whether it has other uses, or is used in a loop, so that building it once may pay.
  bool shared = false;
  /// Whether the parts of a product were not written to be multiplied from the left to the right.
  bool isRegrouped = false;
  /// None, or one matrix that is cheaper to factor, and has the same value and the same first derivatives.
  std::vector<Matrix> nearby;

  bool is(Kind other) const { return kind == other; }
  /// A value of the matrix's dtype.
  Formula sample() const { return parts.empty() ? value : parts.front().sample(); }
  Rewriter &rewriter() const { return *sample().rewriter; }
  bool isSquare() const { return rewriter().same(rows, columns); }
  bool hasSquareParts() const;
  size_t nodeCount() const;
};

Matrix denseMatrix(Formula value, Facts facts = {});
/// `entries` is a vector, or a scalar.
Matrix diagonal(Formula entries, const Size &order);
Matrix kronOf(ArrayRef<Matrix> factors);
Matrix blocksOf(ArrayRef<Matrix> blocks);
Matrix productOf(const Matrix &a, const Matrix &b);
Matrix sumOf(const Matrix &a, const Matrix &b);
Matrix scaled(const Matrix &a, Formula factor);
Matrix transposed(const Matrix &a);
Matrix inverseOf(const Matrix &a);
/// Nothing if there is no cheaper way than to factor the whole matrix.
std::optional<Matrix> choleskyOf(const Matrix &a);
/// With the elements in a wider dtype.
Matrix converted(const Matrix &a, DType dtype);
/// With `function` of each float that the matrix is made of.
Matrix withValues(Matrix a, llvm::function_ref<Formula(Formula)> function);
/// Whether a second derivative is taken of a Kronecker product with two factors that may become skew. The
/// product of two skew changes is symmetric, so the factors cannot be made symmetric one by one.
bool hasSymmetricCrossTerms(const Matrix &kron);
/// `fast` if `condition` holds, else the result of `plain`, which is computed only then.
Matrix guarded(Formula condition, const Matrix &fast, llvm::function_ref<Formula()> plain, Facts plainFacts);
/// The second part of a guarded matrix, in the branch where it is needed.
Matrix plainSideOf(const Matrix &a);

/// Emits a branch that gives the results of `compute`, or empty tensors if `skip` holds. `like` gives their
/// dtypes, and `shapes` their shapes when they are computed. Unlike values that are computed inside each
/// branch that needs them, these can be shared by several uses and hoisted out of loops.
Formulas computeUnless(Formula skip, ArrayRef<Formula> like, ArrayRef<Shape> shapes,
                       llvm::function_ref<Formulas()> compute);

/// All the elements. rebuilt() computes them from the parts here, and so keeps no earlier dense value alive.
Formula dense(const Matrix &a);
Formula rebuilt(const Matrix &a);
/// `a @ x` for a matrix `x`.
Formula multiply(const Matrix &a, Formula x);
/// Applies each factor of a Kronecker product along its own axis of the rows of `x`.
Formula alongFactors(ArrayRef<Size> inputSizes, Formula x,
                     llvm::function_ref<Formula(size_t, Formula)> applyFactor);
/// The diagonal as a vector.
Formula diagonalOf(const Matrix &a);
/// Two dense factors of a product, which meet at its narrowest point.
std::pair<Matrix, Matrix> splitAtNarrowest(const Matrix &product);

} // namespace cofactor
