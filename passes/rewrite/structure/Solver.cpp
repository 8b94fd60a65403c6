#include "passes/rewrite/structure/Solver.h"

#include "passes/rewrite/Range.h"

namespace cofactor {

using Kind = Matrix::Kind;

LogDet LogDet::ofProduct(Formula entries) {
  // Adding 0 turns -0 into 0.
  return {reduce(cofactor::sign(entries), cof::Combiner::Prod) + 0, sum(log(abs(entries)))};
}

LogDet LogDet::power(const Size &exponent) const {
  Formula count = sign.rewriter->size(exponent), isZero = equal(count, 0);
  return {select(isZero, sign.like(1), select(equal(count & 1, 0), sign * sign, sign)),
          select(isZero, sign.like(0), cast(count, sign.dtype()) * logAbs)};
}

Formula Solver::det() const {
  auto fromLogarithm = [&] {
    LogDet parts = logDet();
    return Formulas{parts.sign * exp(parts.logAbs) + 0};
  };
  if (!pivots)
    return fromLogarithm()[0];
  // The plain product is exact for small integers, so it is preferred. But a partial product may overflow or
  // underflow although the determinant does not, and then we go through the logarithm.
  Formula product = reduce(pivots(), cof::Combiner::Prod);
  return product.rewriter->choose(isNormal(product), [&] { return Formulas{product}; }, fromLogarithm)[0];
}

static Solver fromPivots(std::function<Formula(Formula)> solve, const std::function<Formula()> &pivots) {
  return {std::move(solve), [=] { return LogDet::ofProduct(pivots()); }, pivots};
}

Solver reporting(Solver solver, Rewriter &rewriter, Rule ofSolve, Rule ofDet) {
  auto wrap = [&rewriter](auto &function, Rule rule) {
    if (function)
      function = [&rewriter, rule, inner = function](auto... arguments) {
        fired(rewriter, rule);
        return inner(arguments...);
      };
  };
  wrap(solver.solve, ofSolve);
  wrap(solver.logDet, ofDet);
  wrap(solver.pivots, ofDet);
  return solver;
}

Formulas luOf(Formula matrix) {
  auto [factors, swaps] = matrix.rewriter->graph().lu(matrix.value);
  return {matrix.with(factors), matrix.with(swaps)};
}

Solver luSolver(Formula factors, Formula swaps, bool transposed) {
  auto solve = [=](Formula x) {
    return matrixOp("lu_solve", {factors, swaps, x}, 1,
                    ArrayRef<StringRef>("transposed").take_front(transposed))[0];
  };
  // The tangent of the factors is that of the matrix, and says nothing of the pivots.
  auto pivots = [=] {
    Formula entries = diagonalOf(stopGradient(factors));
    return select(equal(swaps, iota(*swaps.rewriter, swaps.dim(0))), entries, -entries);
  };
  auto logDet = [=] {
    LogDet plain = LogDet::ofProduct(pivots());
    return LogDet{plain.sign,
                  withDerivative(plain.logAbs, [&] { return matrixOp("lu_log_det", {factors, swaps})[0]; })};
  };
  return {solve, logDet, pivots};
}

Solver eitherSolver(Formula condition, const Solver &a, const std::function<Solver()> &otherwise) {
  auto choose = [=](llvm::function_ref<Formulas(const Solver &)> use, ArrayRef<Shape> shapes = {}) {
    return condition.rewriter->choose(
        condition, [&] { return use(a); }, [&] { return use(otherwise()); }, shapes);
  };
  return {[=](Formula x) {
            return choose([&](const Solver &side) { return Formulas{reshape(side.solve(x), x.shape())}; },
                          x.shape())[0];
          },
          [=] {
            Formulas parts = choose([](const Solver &side) {
              LogDet result = side.logDet();
              return Formulas{result.sign, result.logAbs};
            });
            return LogDet{parts[0], parts[1]};
          },
          nullptr};
}

namespace {

Solver denseSolver(const Matrix &a) {
  Rewriter &rewriter = a.rewriter();
  Formula matrix = dense(a);
  if (a.facts.lower || a.facts.upper)
    return reporting(
        fromPivots([=, lower = a.facts.lower](Formula x) { return solveTriangular(matrix, x, lower); },
                   [=] { return diagonalOf(matrix); }),
        rewriter, Rule::TriangularSolve, Rule::TriangularDet);
  if (a.facts.definite) {
    Formula factor = matrixOp("cholesky", matrix)[0];
    auto solve = [=](Formula x) {
      return solveTriangular(transpose(factor), solveTriangular(factor, x, true), false);
    };
    auto logDet = [=] {
      Formula logAbs = 2 * sum(log(diagonalOf(factor)));
      return LogDet{select(isNan(logAbs), logAbs, logAbs.like(1)), logAbs};
    };
    return reporting({solve, logDet, nullptr}, rewriter, Rule::CholeskySolve, Rule::CholeskyDet);
  }
  // A matrix and its transpose share their factors.
  Matrix plain = denseMatrix(matrix);
  Formulas lu = luOf(plain.value);
  Solver solver = luSolver(lu[0], lu[1], plain.flipped);
  if (a.facts.orthogonal)
    solver.solve = [=](Formula x) {
      fired(*x.rewriter, Rule::OrthogonalSolve);
      return matmul(transpose(matrix), x);
    };
  return solver;
}

Solver diagonalSolver(const Matrix &a) {
  return reporting(fromPivots([=](Formula x) { return x / (a.value.rank() ? column(a.value) : a.value); },
                              [=] { return diagonalOf(a); }),
                   a.rewriter(), Rule::DiagonalSolve, Rule::DiagonalDet);
}

SmallVector<Solver, 0> solversOfParts(const Matrix &a) { return llvm::map_to_vector<0>(a.parts, solverFor); }

/// The product over the parts of their determinants, each to some power.
std::function<LogDet()> logDetOfParts(const SmallVector<Solver, 0> &parts, const Shape &exponents) {
  return [=] {
    std::optional<LogDet> total;
    for (auto [part, exponent] : llvm::zip_equal(parts, exponents)) {
      LogDet factor = exponent == Size(1) ? part.logDet() : part.logDet().power(exponent);
      total = total ? *total * factor : factor;
    }
    return LogDet{total->sign + 0, total->logAbs};
  };
}

Shape ordersOfParts(const Matrix &a) {
  return llvm::map_to_vector<4>(a.parts, [](const Matrix &part) { return part.rows; });
}

Solver kronSolver(const Matrix &a) {
  SmallVector<Solver, 0> parts = solversOfParts(a);
  Shape orders = ordersOfParts(a), exponents;
  for (size_t i = 0; i < orders.size(); ++i)
    exponents.push_back(elementCount(ArrayRef(orders).take_front(i)) *
                        elementCount(ArrayRef(orders).drop_front(i + 1)));
  auto solve = [=](Formula x) {
    return withOverflowFallback([&](Rescale rescale) {
      return alongFactors(orders, x, [&](size_t i, Formula y) { return parts[i].solve(rescale(y)); });
    });
  };
  return reporting({solve, logDetOfParts(parts, exponents), nullptr}, a.rewriter(), Rule::KronSolve,
                   Rule::KronDet);
}

Solver blockSolver(const Matrix &a) {
  SmallVector<Solver, 0> parts = solversOfParts(a);
  auto solve = [parts, orders = ordersOfParts(a)](Formula x) {
    Formulas pieces;
    Size first = 0;
    for (auto [part, order] : llvm::zip_equal(parts, orders)) {
      pieces.push_back(part.solve(slice(x, 0, first, order)));
      first = first + order;
    }
    return concatenate(pieces, 0);
  };
  return reporting({solve, logDetOfParts(parts, Shape(parts.size(), 1)), nullptr}, a.rewriter(),
                   Rule::BlockSolve, Rule::BlockDet);
}

/// A square Kronecker product or block-diagonal matrix with an oblong part lacks full rank, unless it is
/// empty.
Solver ofSquareParts(const Matrix &a, Solver (*make)(const Matrix &)) {
  if (a.hasSquareParts())
    return make(a);
  Rewriter &rewriter = a.rewriter();
  Condition square = Condition::all({});
  for (const Matrix &part : a.parts)
    square.parts.push_back(Condition::equal(part.rows, part.columns));
  Formula like = a.sample();
  Solver singular{
      [=](Formula x) { return broadcast(notANumberLike(like), x.shape()); },
      [=, order = a.rows] { return LogDet{like.like(0), log(like.like(0))}.power(min(order, 1)); }, nullptr};
  bool isKron = a.is(Kind::Kron);
  singular = reporting(singular, rewriter, isKron ? Rule::KronSolve : Rule::BlockSolve,
                       isKron ? Rule::KronDet : Rule::BlockDet);
  // The parts are factored inside the branch, where they are known to be square.
  Solver regular{[=](Formula x) { return make(a).solve(x); }, [=] { return make(a).logDet(); }, nullptr};
  return eitherSolver(rewriter.condition(square), regular, [=] { return singular; });
}

bool hasCheapSolver(const Matrix &a) {
  return !a.is(Kind::Dense) || a.facts.lower || a.facts.upper || a.facts.orthogonal;
}

/// Solves with one factor after another. Factoring two dense matrices costs about as much as multiplying them
/// and factoring the product, so this pays only if at most one factor lacks structure.
std::optional<Solver> productSolver(const Matrix &a) {
  if (!a.hasSquareParts() || llvm::count_if(a.parts, std::not_fn(hasCheapSolver)) > 1)
    return std::nullopt;
  SmallVector<Solver, 0> parts = solversOfParts(a);
  auto solve = [=](Formula b) {
    return withOverflowFallback([&](Rescale rescale) {
      Formula x = b;
      for (const Solver &part : parts)
        x = part.solve(rescale(x));
      return x;
    });
  };
  return reporting({solve, logDetOfParts(parts, Shape(parts.size(), 1)), nullptr}, a.rewriter(),
                   Rule::ProductSolve, Rule::ProductDet);
}

Solver scaledSolver(const Matrix &a) {
  Solver inner = solverFor(a.parts[0]);
  auto logDet = [=] {
    LogDet total = inner.logDet() * LogDet{sign(a.value), log(abs(a.value))}.power(a.rows);
    return LogDet{total.sign + 0, total.logAbs};
  };
  auto solve = [=](Formula x) {
    return withOverflowFallback([&](Rescale rescale) { return rescale(inner.solve(rescale(x))) / a.value; });
  };
  return {solve, logDet, nullptr};
}

Solver inverseSolver(const Matrix &a) {
  auto logDet = [=] {
    LogDet inner = solverFor(a.parts[0]).logDet();
    return LogDet{inner.sign, -inner.logAbs};
  };
  return reporting({[=](Formula x) { return multiply(a.parts[0], x); }, logDet, nullptr}, a.rewriter(),
                   Rule::OfInverse, Rule::OfInverse);
}

/// Solves with `a.nearby`, which differs from `a` only in the second order, and corrects the derivatives by a
/// step of refinement. The determinant needs no correction: the difference adds a product of traces of skew
/// matrices to it, which is of the fourth order.
Solver nearbySolver(const Matrix &a) {
  Solver solver = solverFor(a.nearby[0]);
  solver.solve = [a, near = solver.solve](Formula b) {
    Formula x = near(b);
    return withDerivative(x, [&] { return x + near(b - multiply(a, x)); });
  };
  return solver;
}

std::optional<Solver> structuredSolver(const Matrix &a) {
  if (!a.nearby.empty() && a.rewriter().order() < 4)
    return nearbySolver(a);
  switch (a.kind) {
  case Kind::Dense:
    return std::nullopt;
  case Kind::Diagonal:
    return diagonalSolver(a);
  case Kind::Kron:
    return ofSquareParts(a, kronSolver);
  case Kind::Blocks:
    return ofSquareParts(a, blockSolver);
  case Kind::Product:
    return productSolver(a);
  case Kind::Sum:
    if (std::optional<Solver> solver = shiftedKronSolver(a))
      return solver;
    return lowRankSolver(a);
  case Kind::Scaled:
    return scaledSolver(a);
  case Kind::Inverse:
    return inverseSolver(a);
  case Kind::Guarded:
    break;
  }
  return eitherSolver(a.value, solverFor(a.parts[0]), [=] { return solverFor(plainSideOf(a)); });
}

} // namespace

Solver solverFor(const Matrix &a) {
  std::optional<Solver> solver = structuredSolver(a);
  return solver ? *solver : denseSolver(a);
}

} // namespace cofactor
