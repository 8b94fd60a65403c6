// Finds the structure of each matrix in a graph, from the op that makes it and the structure of that op's
// operands. For example, `eye(n) * d` and `diag(d)` both become the same diagonal Matrix.
#pragma once

#include "passes/rewrite/structure/Matrix.h"

namespace cofactor {

class Recognizer {
public:
  explicit Recognizer(Rewriter &rewriter) : rewriter(rewriter) {}

  static bool isMatrix(Value value) { return rankOf(value) == 2 && isFloat(dtypeOf(value)); }

  /// What is known of a matrix that was defined earlier.
  Matrix of(Value matrix) const;
  /// Looks at an op that only builds a matrix, and leaves it as it is.
  void study(Operation *op);
  /// Notes that `value`, which has all its uses by now, holds `matrix`.
  void note(Value value, Matrix matrix);

private:
  std::optional<Matrix> recognize(Operation *op) const;
  std::optional<Matrix> ofSelect(cof::SelectOp op) const;
  std::optional<Matrix> ofProduct(Operation *op) const;
  std::optional<Matrix> ofSum(Operation *op) const;
  std::optional<Matrix> ofKron(cof::ReshapeOp op) const;
  std::optional<Matrix> ofBlocks(cof::ConcatOp op) const;
  /// The matrix of which `value` shows the rows on one axis and the columns on another, repeated on the rest.
  std::optional<Matrix> spreadOver(Value value, int64_t rowAxis, int64_t columnAxis) const;
  /// The vector that a matrix repeats, and shows along `axis`.
  Formula vectorAlong(Value matrix, int64_t axis) const;

  Rewriter &rewriter;
  llvm::DenseMap<Value, Matrix> known;
};

} // namespace cofactor
