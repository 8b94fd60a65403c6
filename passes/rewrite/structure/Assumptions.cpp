#include "passes/rewrite/structure/Assumptions.h"

namespace cofactor {

static Formula violates(Formula a, StringRef fact) {
  Formula tolerance = a.like(std::sqrt(epsilonOf(a.dtype())));
  if (fact == "symmetric")
    return isAsymmetric(a, tolerance);
  if (fact == "positive_definite")
    return isAsymmetric(a, tolerance) | (any(isNan(diagonalOf(matrixOp("cholesky", a)[0]))) & ~any(isNan(a)));
  if (fact == "orthogonal")
    return largest(abs(matmul(transpose(a), a) - identity(a, a.dim(0)))) > tolerance;
  Formula rows = column(iota(*a.rewriter, a.dim(0))), columns = iota(*a.rewriter, a.dim(1));
  Formula outside = fact == "diagonal"           ? ~equal(rows, columns)
                    : fact == "lower_triangular" ? rows < columns
                                                 : rows > columns;
  return any(outside & (abs(a) > 0));
}

void checkAssumptions(cof::AssumeOp op, Rewriter &rewriter) {
  GraphBuilder &graph = rewriter.graph();
  for (StringRef fact : op.getFacts().getAsValueRange<mlir::StringAttr>()) {
    Operation *map = graph.beginMap(op.getMatrix(), rankOf(op.getMatrix()) - 2, true);
    Formula element = rewriter.of(graph.open(map)[0]);
    graph.yield(violates(element, fact).value);
    graph.close();
    Formula holds = ~any(rewriter.of(graph.finish(map)[0]));
    Message message;
    message << "`assume` promises that this matrix is \"" << fact << "\", but it is not";
    graph.assertion(holds.value, message.format());
  }
}

} // namespace cofactor
