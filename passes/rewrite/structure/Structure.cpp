// `--cof-structure` computes solves, determinants, products and diagonals from the structure of their
// matrices:
//
//     solve(diag(d), x) = x / d[:, None]
//     kron(a, b) @ vec(x) = vec(a @ x @ b.T)
//
// The Recognizer describes each matrix as a tree of parts (Matrix.h). Solver.h and Evaluation.cpp turn such a
// tree into ops.
#include "dialects/cof/ops/Axes.h"
#include "dialects/cof/ops/EinsumSpec.h"
#include "passes/Passes.h"
#include "passes/rewrite/ContractionOrder.h"
#include "passes/rewrite/Matching.h"
#include "passes/rewrite/Tidy.h"
#include "passes/rewrite/structure/Assumptions.h"
#include "passes/rewrite/structure/Chain.h"
#include "passes/rewrite/structure/LoopVersions.h"
#include "passes/rewrite/structure/Recognizer.h"
#include "passes/rewrite/structure/Solver.h"
#include "passes/rewrite/structure/ZeroBlocks.h"
#include "passes/shape/GraphPass.h"

#include <numeric>

namespace cofactor {

#define GEN_PASS_DEF_STRUCTURE
#include "passes/Passes.h.inc"

using namespace cof;

namespace {

/// Replaces each op that uses a matrix by ops on the matrix's parts. The ops that build the matrix are left
/// as they are, and are removed afterwards if nothing needs its elements.
class StructureRewriter : public Traversal {
public:
  StructureRewriter(FuncOp function, bool enabled, MatrixObserver observer = nullptr)
      : Traversal(function), enabled(enabled), observer(observer) {}

private:
  using Kind = Matrix::Kind;

  Matrix matrixOf(Value value) {
    return enabled ? recognizer.of(value)
                   : Matrix{Kind::Dense, of(value).dim(0), of(value).dim(1), of(value)};
  }

  void visit(Operation *op) override {
    if (op->use_empty())
      return;
    if (observer && factorsMatrix(op))
      observer(op, matrixOf(op->getOperand(0)));
    llvm::TypeSwitch<Operation *>(op)
        .Case([&](SolveOp solve) {
          replace(op, solverFor(matrixOf(solve.getMatrix())).solve(of(solve.getRhs())));
        })
        .Case([&](DetOp det) { replace(op, determinantOf(matrixOf(det.getMatrix()))); })
        .Case([&](SlogdetOp slogdet) {
          LogDet result = solverFor(matrixOf(slogdet.getMatrix())).logDet();
          replace(op, {result.sign, result.logAbs});
        })
        .Case([&](InverseOp inverse) { replaceByMatrix(op, inverseOf(matrixOf(inverse.getMatrix()))); })
        .Default([&](Operation *) {
          if (enabled)
            improve(op);
          else if (auto assumption = llvm::dyn_cast<AssumeOp>(op))
            checkAssumptions(assumption, *this);
        });
  }

  void improve(Operation *op) {
    llvm::TypeSwitch<Operation *>(op)
        .Case([&](CholeskyOp cholesky) {
          if (std::optional<Matrix> factor = choleskyOf(matrixOf(cholesky.getInput())))
            return replaceByMatrix(op, *factor);
          recognizer.note(cholesky, denseMatrix(of(cholesky), {.lower = true}));
        })
        .Case([&](TriangularSolveOp solve) {
          Matrix matrix = matrixOf(solve.getMatrix());
          if (!matrix.is(Kind::Dense) && !solve.getUnit() &&
              (solve.getLower() ? matrix.facts.lower : matrix.facts.upper))
            replace(op, solverFor(matrix).solve(of(solve.getRhs())));
        })
        .Case([&](EinsumOp einsum) { improveContraction(einsum); })
        .Case([&](GatherOp gather) { improveDiagonal(gather); })
        .Case([&](ReduceOp reduction) { improveSum(reduction); })
        .Default([&](Operation *) { recognizer.study(op); });
  }

  void replaceByMatrix(Operation *op, const Matrix &matrix) {
    Formula elements = dense(matrix);
    replace(op, elements);
    recognizer.note(elements.value, matrix);
  }

  /// The matrix as a factor of a product. One that has other uses is built once, unless its parts are much
  /// smaller.
  Matrix asFactor(Value value) {
    Matrix matrix = matrixOf(value);
    const Matrix &core = matrix.is(Kind::Scaled) ? matrix.parts[0] : matrix;
    if (!matrix.shared || !(core.is(Kind::Product) || core.is(Kind::Sum)))
      return matrix;
    Condition isCompact = Condition::lessEqual(2 * applyCost(matrix), matrix.rows * matrix.columns);
    if (decide(isCompact) == Truth::True || !isCompact.lhs.isValid() || !isCompact.rhs.isValid())
      return matrix;
    bool isBuiltAnyway = llvm::any_of(value.getUsers(), [](Operation *user) {
      return !llvm::isa<EinsumOp, GatherOp, ReduceOp, TransposeOp, AddOp, SubOp, MulOp, DivOp, SolveOp, DetOp,
                        SlogdetOp, InverseOp, AssumeOp>(user);
    });
    if (isBuiltAnyway || decide(isCompact) == Truth::False ||
        shapes().provablyLessEqual(isCompact.rhs, isCompact.lhs))
      return denseMatrix(of(value), matrix.facts);
    return guarded(condition(isCompact), matrix, [&] { return rebuilt(matrix); }, matrix.facts);
  }

  /// `matrix` times `x` along one axis of `x`.
  Formula multiplyAlong(const Matrix &matrix, Formula x, int64_t axis) {
    SmallVector<int64_t> toFront = without(allAxes(x.rank()), axis), back = allAxes(x.rank());
    toFront.insert(toFront.begin(), axis);
    std::rotate(back.begin(), back.begin() + 1, back.begin() + axis + 1);
    Shape rest = without(x.shape(), axis);
    Formula flat = reshape(transpose(x, toFront), {x.dim(axis), elementCount(rest)});
    rest.insert(rest.begin(), matrix.rows);
    return transpose(reshape(multiply(matrix, flat), rest), back);
  }

  /// The factors in order, if the contraction is a product of matrices.
  std::vector<Matrix> asMatrixChain(EinsumOp op, const EinsumSpec &spec) {
    constexpr size_t longest = 8;
    if (spec.output.size() != 2 || spec.inputs.size() < 2 || spec.inputs.size() > longest ||
        spec.summed().size() + 1 != spec.inputs.size())
      return {};
    SmallVector<std::pair<size_t, bool>> path;
    char letter = spec.output[0];
    for (size_t step = 0; step < spec.inputs.size(); ++step) {
      auto *next = llvm::find_if(spec.inputs, [&](const std::string &term) {
        return term.size() == 2 && llvm::count(term, letter) == 1 &&
               (path.empty() || &term != &spec.inputs[path.back().first]);
      });
      if (next == spec.inputs.end() || llvm::count(spec.str(), letter) != 2)
        return {};
      path.emplace_back(next - spec.inputs.begin(), next->back() == letter);
      letter = path.back().second ? next->front() : next->back();
    }
    std::vector<Matrix> factors;
    for (auto [operand, flipped] : letter == spec.output[1] ? path : decltype(path)()) {
      Matrix matrix = asFactor(op.getInputs()[operand]);
      factors.push_back(flipped ? transposed(matrix) : matrix);
    }
    return factors;
  }

  /// Applies one structured operand to another operand, and takes it out of the contraction.
  bool absorbOperand(EinsumSpec &spec, Formulas &operands) {
    auto count = [&](char letter) { return llvm::count(spec.str(), letter); };
    for (auto [i, term] : llvm::enumerate(spec.inputs)) {
      Value value = operands[i].value;
      if (term.size() != 2 || term[0] == term[1])
        continue;
      if (!Recognizer::isMatrix(value) || matrixOf(value).is(Kind::Dense))
        continue;
      for (size_t side : {1, 0}) {
        char summed = term[side], kept = term[1 - side];
        auto *other = llvm::find_if(spec.inputs, [&](const std::string &each) {
          return &each != &term && llvm::is_contained(each, summed);
        });
        if (other == spec.inputs.end() || count(summed) != 2 || llvm::is_contained(*other, kept))
          continue;
        Matrix matrix = asFactor(value);
        if (matrix.is(Kind::Dense))
          break;
        size_t axis = other->find(summed);
        Formula &target = operands[other - spec.inputs.begin()];
        target = multiplyAlong(side == 1 ? matrix : transposed(matrix), target, static_cast<int64_t>(axis));
        (*other)[axis] = kept;
        operands.erase(operands.begin() + i);
        spec.inputs.erase(spec.inputs.begin() + i);
        return true;
      }
    }
    return false;
  }

  void improveContraction(EinsumOp op) {
    EinsumSpec spec = EinsumSpec::parse(op.getSpec());
    Formulas operands = llvm::map_to_vector<2>(op.getInputs(), [&](Value input) { return of(input); });
    if (op.getSemiring() != Semiring::Real || !isFloat(dtypeOf(op.getResult()))) {
      dropBroadcastAxes(spec, operands);
      if (operands.size() > 2)
        replace(op, contractInPairs(spec, operands, op.getSemiring()));
      return;
    }
    if (std::vector<Matrix> factors = asMatrixChain(op, spec); !factors.empty()) {
      Matrix product = std::accumulate(factors.begin() + 1, factors.end(), factors.front(), productOf);
      if (factors.size() == 2 && factors[0].is(Kind::Dense) && factors[1].is(Kind::Dense))
        return recognizer.note(op, product);
      return replaceByMatrix(op, product);
    }
    if (spec.inputs.size() == 2 && spec.inputs[0].size() == 1 && spec.inputs[1].size() == 1 &&
        spec.output.size() == 2) {
      bool inOrder = spec.output[0] == spec.inputs[0][0];
      return recognizer.note(op, productOf(denseMatrix(column(operands[!inOrder])),
                                           transposed(denseMatrix(column(operands[inOrder])))));
    }
    // The cotangent of a broadcast operand would have the size of the broadcast.
    bool changed = (dropBroadcastAxes(spec, operands) && order() > 0) || operands.size() > 2;
    for (auto [term, operand] : llvm::zip_equal(spec.inputs, operands)) {
      if (term.size() == 2 && term[0] == term[1] && !matrixOf(operand.value).is(Kind::Dense)) {
        operand = diagonalOf(matrixOf(operand.value));
        term.pop_back();
        changed = true;
      }
    }
    while (absorbOperand(spec, operands))
      changed = true;
    if (changed)
      replace(op, contractInPairs(spec, operands, Semiring::Real, /*guardsOverflow=*/true));
  }

  void improveDiagonal(GatherOp op) {
    if (!Recognizer::isMatrix(op.getInput()) || op.getIndices().size() != 2 ||
        !llvm::all_of(op.getIndices(), [&](Value index) { return isIota(index, shapes()); }))
      return;
    Matrix matrix = matrixOf(op.getInput());
    if (!matrix.is(Kind::Dense))
      replace(op, slice(diagonalOf(matrix), 0, 0, of(op).dim(0)));
  }

  void improveSum(ReduceOp op) {
    if (op.getCombiner() != Combiner::Sum || !Recognizer::isMatrix(op.getInput()) || op.getAxes().empty())
      return recognizer.study(op);
    Matrix matrix = matrixOf(op.getInput());
    if (matrix.is(Kind::Dense) || (matrix = asFactor(op.getInput())).is(Kind::Dense))
      return;
    fired(Rule::MatrixSum);
    if (op.getAxes() == ArrayRef<int64_t>{0})
      matrix = transposed(matrix);
    Formula sums = reshape(multiply(matrix, broadcast(of(op).like(1), {matrix.columns, 1})), matrix.rows);
    replace(op, op.getAxes().size() == 2 ? sum(sums) : sums);
  }

  bool enabled;
  MatrixObserver observer;
  Recognizer recognizer{*this};
};

struct Structure : impl::StructureBase<Structure> {
  using Base::Base;

  void runOnModule() override {
    FuncOp function = entryIn(getOperation(), GraphState::Fixed);
    if (!function)
      return signalPassFailure();
    tidy(function);
    auto rewriteCopy = [](FuncOp copy, MatrixObserver observer) {
      std::ignore = StructureRewriter(copy, true, observer).run();
    };
    if ((enable && (mlir::failed(skipZeroBlocks(function)) ||
                    mlir::failed(versionLoopsByRank(function, rewriteCopy)))) ||
        mlir::failed(StructureRewriter(function, enable).run()))
      return signalPassFailure();
    function.walk([](AssumeOp op) {
      if (derivativeOrder(op->getBlock()) > 0)
        return;
      op.replaceAllUsesWith(op.getMatrix());
      op.erase();
    });
  }
};

} // namespace
} // namespace cofactor
