#include "passes/rewrite/structure/Solver.h"

namespace cofactor {

using Kind = Matrix::Kind;

LogDet LogDet::ofProduct(Expr entries) {
  // Adding 0 turns -0 into 0.
  return {reduce(cofactor::sign(entries), cof::Combiner::Prod) + 0, sum(log(abs(entries)))};
}

LogDet LogDet::power(const Size &exponent) const {
  Expr count = sign.rewriter->size(exponent), isZero = equal(count, 0);
  return {select(isZero, sign.like(1), select(equal(count & 1, 0), sign * sign, sign)),
          select(isZero, sign.like(0), cast(count, sign.dtype()) * logAbs)};
}

Expr Solver::det() const {
  auto fromLogarithm = [&] {
    LogDet parts = logDet();
    return Exprs{parts.sign * exp(parts.logAbs) + 0};
  };
  if (!pivots)
    return fromLogarithm()[0];
  // The product is exact for small integers, but its partial products can leave the range that it ends in.
  Expr product = reduce(pivots(), cof::Combiner::Prod);
  double least =
      product.dtype() == DType::F32 ? std::numeric_limits<float>::min() : std::numeric_limits<double>::min();
  return product.rewriter->choose(
      isFinite(product) & (abs(product) > least), [&] { return Exprs{product}; }, fromLogarithm)[0];
}

static Solver fromPivots(std::function<Expr(Expr)> solve, const std::function<Expr()> &pivots) {
  return {std::move(solve), [=] { return LogDet::ofProduct(pivots()); }, pivots};
}

/// Reports one rule for each use of a solver.
static Solver reporting(Solver solver, Rewriter &rewriter, Rule ofSolve, Rule ofDet) {
  auto wrap = [&rewriter](auto &function, Rule rule) {
    if (function)
      function = [&rewriter, rule, inner = function](auto... arguments) {
        rewriter.fired(rule);
        return inner(arguments...);
      };
  };
  wrap(solver.solve, ofSolve);
  wrap(solver.logDet, ofDet);
  wrap(solver.pivots, ofDet);
  return solver;
}

Exprs luOf(Expr matrix) {
  auto [factors, swaps] = matrix.rewriter->graph().lu(matrix.value);
  return {matrix.with(factors), matrix.with(swaps)};
}

Solver luSolver(Expr factors, Expr swaps, bool transposed) {
  return fromPivots(
      [=](Expr x) {
        return matrixOp("lu_solve", {factors, swaps, x}, 1,
                        transposed ? ArrayRef<StringRef>("transposed") : ArrayRef<StringRef>())[0];
      },
      [=] {
        Expr entries = diagonalOf(factors);
        return select(equal(swaps, iota(*swaps.rewriter, swaps.dim(0))), entries, -entries);
      });
}

Solver eitherSolver(Expr condition, const Solver &a, const std::function<Solver()> &otherwise) {
  auto choose = [=](llvm::function_ref<Exprs(const Solver &)> use, ArrayRef<Shape> shapes = {}) {
    return condition.rewriter->choose(
        condition, [&] { return use(a); }, [&] { return use(otherwise()); }, shapes);
  };
  return {[=](Expr x) {
            return choose([&](const Solver &side) { return Exprs{reshape(side.solve(x), x.shape())}; },
                          x.shape())[0];
          },
          [=] {
            Exprs parts = choose([](const Solver &side) {
              LogDet result = side.logDet();
              return Exprs{result.sign, result.logAbs};
            });
            return LogDet{parts[0], parts[1]};
          },
          nullptr};
}

namespace {

Expr solveTriangular(Expr matrix, Expr x, bool lower) {
  return matrixOp("triangular_solve", {matrix, x}, 1,
                  lower ? ArrayRef<StringRef>("lower") : ArrayRef<StringRef>())[0];
}

Solver denseSolver(const Matrix &a) {
  Rewriter &rewriter = a.rewriter();
  Expr matrix = dense(a);
  if (a.facts.lower || a.facts.upper)
    return reporting(
        fromPivots([=, lower = a.facts.lower](Expr x) { return solveTriangular(matrix, x, lower); },
                   [=] { return diagonalOf(matrix); }),
        rewriter, Rule::TriangularSolve, Rule::TriangularDet);
  if (a.facts.definite) {
    Expr factor = matrixOp("cholesky", matrix)[0];
    auto solve = [=](Expr x) {
      return solveTriangular(transpose(factor), solveTriangular(factor, x, true), false);
    };
    auto logDet = [=] {
      Expr logAbs = 2 * sum(log(diagonalOf(factor)));
      return LogDet{select(isNan(logAbs), logAbs, logAbs.like(1)), logAbs};
    };
    return reporting({solve, logDet, nullptr}, rewriter, Rule::CholeskySolve, Rule::CholeskyDet);
  }
  // A matrix and its transpose share their factors.
  Matrix plain = denseMatrix(matrix);
  Exprs lu = luOf(plain.value);
  Solver solver = luSolver(lu[0], lu[1], plain.flipped);
  if (a.facts.orthogonal)
    solver.solve = [=](Expr x) {
      x.rewriter->fired(Rule::OrthogonalSolve);
      return matmul(transpose(matrix), x);
    };
  return solver;
}

Solver diagonalSolver(const Matrix &a) {
  return reporting(fromPivots([=](Expr x) { return x / (a.value.rank() ? column(a.value) : a.value); },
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
  auto solve = [=](Expr x) {
    return alongFactors(orders, x, [&](size_t i, Expr y) { return parts[i].solve(y); });
  };
  return reporting({solve, logDetOfParts(parts, exponents), nullptr}, a.rewriter(), Rule::KronSolve,
                   Rule::KronDet);
}

Solver blockSolver(const Matrix &a) {
  SmallVector<Solver, 0> parts = solversOfParts(a);
  auto solve = [parts, orders = ordersOfParts(a)](Expr x) {
    Exprs pieces;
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
  Expr like = a.sample();
  Solver singular{
      [=](Expr x) { return broadcast(notANumberLike(like), x.shape()); },
      [=, order = a.rows] { return LogDet{like.like(0), log(like.like(0))}.power(min(order, 1)); }, nullptr};
  bool isKron = a.is(Kind::Kron);
  singular = reporting(singular, rewriter, isKron ? Rule::KronSolve : Rule::BlockSolve,
                       isKron ? Rule::KronDet : Rule::BlockDet);
  // The parts are factored inside the branch, where they are known to be square.
  Solver regular{[=](Expr x) { return make(a).solve(x); }, [=] { return make(a).logDet(); }, nullptr};
  return eitherSolver(rewriter.condition(square), regular, [=] { return singular; });
}

bool hasCheapSolver(const Matrix &a) {
  return !a.is(Kind::Dense) || a.facts.lower || a.facts.upper || a.facts.orthogonal;
}

/// Two dense factorizations cost about as much as one product and one, so only structure makes this pay.
std::optional<Solver> productSolver(const Matrix &a) {
  if (!a.hasSquareParts() || llvm::count_if(a.parts, std::not_fn(hasCheapSolver)) > 1)
    return std::nullopt;
  SmallVector<Solver, 0> parts = solversOfParts(a);
  auto solve = [=](Expr x) {
    for (const Solver &part : parts)
      x = part.solve(x);
    return x;
  };
  return reporting({solve, logDetOfParts(parts, Shape(parts.size(), 1)), nullptr}, a.rewriter(),
                   Rule::ProductSolve, Rule::ProductDet);
}

/// A multiple of the identity, plus a multiple of a Kronecker product.
std::optional<Solver> shiftedKronSolver(const Matrix &a) {
  if (a.parts.size() != 2 || !a.parts[0].is(Kind::Diagonal))
    return std::nullopt;
  const Matrix &term = a.parts[1], &product = term.is(Kind::Scaled) ? term.parts[0] : term;
  if (!product.is(Kind::Kron))
    return std::nullopt;
  Rewriter &rewriter = a.rewriter();
  // That the product is symmetric is not enough: so is that of two skew-symmetric factors.
  if (a.parts[0].value.rank() > 0 ||
      !llvm::all_of(product.parts, [](const Matrix &factor) { return factor.facts.symmetric; })) {
    rewriter.declined(
        Rule::KronPlusIdentity,
        a.parts[0].value.rank() > 0
            ? "the diagonal term is not a multiple of the identity"
            : "a factor is not known to be symmetric; `assume(a, \"symmetric\")` on each would allow it");
    return std::nullopt;
  }
  Expr spectrum;
  Exprs bases;
  for (const Matrix &factor : product.parts) {
    Exprs eigen =
        factor.is(Kind::Diagonal) ? Exprs{diagonalOf(factor), Expr()} : matrixOp("eigh", dense(factor), 2);
    spectrum = spectrum ? kron(spectrum, eigen[0]) : eigen[0];
    bases.push_back(eigen[1]);
  }
  spectrum = (term.is(Kind::Scaled) ? term.value * spectrum : spectrum) + a.parts[0].value;
  auto solve = [=, orders = ordersOfParts(product)](Expr x) {
    x = alongFactors(orders, x,
                     [&](size_t i, Expr y) { return bases[i] ? matmul(transpose(bases[i]), y) : y; });
    return alongFactors(orders, x / column(spectrum),
                        [&](size_t i, Expr y) { return bases[i] ? matmul(bases[i], y) : y; });
  };
  return reporting({solve, [=] { return LogDet::ofProduct(spectrum); }, nullptr}, rewriter,
                   Rule::KronPlusIdentity, Rule::KronPlusIdentity);
}

Solver scaledSolver(const Matrix &a) {
  Solver inner = solverFor(a.parts[0]);
  auto logDet = [=] {
    LogDet total = inner.logDet() * LogDet{sign(a.value), log(abs(a.value))}.power(a.rows);
    return LogDet{total.sign + 0, total.logAbs};
  };
  return {[=](Expr x) { return inner.solve(x) / a.value; }, logDet, nullptr};
}

Solver inverseSolver(const Matrix &a) {
  auto logDet = [=] {
    LogDet inner = solverFor(a.parts[0]).logDet();
    return LogDet{inner.sign, -inner.logAbs};
  };
  return reporting({[=](Expr x) { return multiply(a.parts[0], x); }, logDet, nullptr}, a.rewriter(),
                   Rule::OfInverse, Rule::OfInverse);
}

std::optional<Solver> structuredSolver(const Matrix &a) {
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
