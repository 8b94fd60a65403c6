#include "passes/rewrite/structure/PivotedLowRank.h"

namespace cofactor {

using cof::Combiner;

LowRank LowRank::with(llvm::function_ref<Formula(Formula)> function) const {
  Formula left = function(u);
  return {function(d), left, isSymmetric() ? left : function(v)};
}

namespace {

/// Up to this order a dense factorization takes some microseconds.
constexpr int64_t largestDense = 64;

Formula widened(Formula x) { return cast(x, DType::F64); }

Formula written(Formula x, Formula position, Formula entry) {
  Window window;
  window.addPosition(0, position.value);
  return x.with(x.rewriter->graph().update(x.value, window, entry.value));
}

/// Fills `rows` with the heavy rows, by Gram and Schmidt's method with pivoting. A row's weight is how far
/// its low-rank part exceeds its diagonal, in the directions that the rows before it do not span.
Formula heavyRows(const LowRank &a, Formula rows, double heavy) {
  Rewriter &rewriter = *rows.rewriter;
  auto lengths = [](Formula x) { return sqrt(sum(x * x, 1)); };
  auto over = [](Formula x, Formula length) { return x / select(length > 0, length, length.like(1)); };
  Formula lengthsOfU = lengths(a.u), lengthsOfV = a.isSymmetric() ? lengthsOfU : lengths(a.v),
          directions = over(a.u, column(lengthsOfU));
  if (!a.isSymmetric())
    directions = concatenate({directions, over(a.v, column(lengthsOfV))}, 1);
  Formula weights = select(equal(a.d, 0), a.d.like(INFINITY), lengthsOfU * lengthsOfV / abs(a.d));
  auto step = [&](Formula i, ArrayRef<Formula> before) {
    Formula left = before[1],
            scores = select(isFinite(before[2]), before[2] * sum(left * left, 1), before[2]);
    Formula row = left.with(rewriter.graph().argReduce(scores.value, Combiner::Max, 0));
    Formula pivot = subtensorAt(left, row), unit = over(pivot, sqrt(sum(pivot * pivot)));
    return Formulas{written(before[0], i, select(subtensorAt(scores, row) > heavy, row, row.like(-1))),
                    left - column(einsum("ij,j->i", {left, unit})) * unit,
                    written(before[2], row, left.like(0))};
  };
  Formula count = select(largest(weights) > heavy, rewriter.size(directions.dim(1)), rewriter.size(0));
  return rewriter.loop(count, {rows, directions, weights}, step)[0];
}

} // namespace

/// With S for the rows of the block and R for the rest, the Schur complement of the block is
/// diag(d[R]) + u[R] @ middle @ v[R].T.
struct PivotedLowRank::Factors {
  /// `narrow` is `whole`, but with the rank 0 if that is high.
  LowRank whole, narrow;
  /// A place in the block that no row fills has -1, and is a row of the identity.
  Formula rows;
  Formulas block, capacitance;
  Formula middle;

  Formula positions() const { return maximum(rows, 0); }
  Formula ofBlock(Formula x, double unfilled = 0) const {
    Formula taken = x.with(x.rewriter->graph().gather(x.value, positions().value, 0));
    return select(x.rank() > 1 ? column(rows < 0) : rows < 0, x.like(unfilled), taken);
  }
  Formula addedToBlock(Formula x, Formula part) const {
    return x.with(x.rewriter->graph().scatter(x.value, positions().value, 0, part.value, true));
  }
  Formula isInBlock() const {
    return addedToBlock(broadcast(rows.like(0), whole.d.shape()), cast(~(rows < 0), DType::I64)) > 0;
  }
  Formula reciprocals() const { return column(select(isInBlock(), whole.d.like(0), 1 / whole.d)); }

  void factor() {
    Formula d = ofBlock(whole.d, 1), u = ofBlock(narrow.u), v = ofBlock(narrow.v),
            one = identity(d, u.dim(1));
    block = luOf(diagonalMatrix(d) + einsum("ik,jk->ij", {ofBlock(whole.u), ofBlock(whole.v)}));
    Solver ofRows = luSolver(block[0], block[1], false);
    // The difference cancels to almost nothing. A step of refinement of d * x = u @ middle restores its
    // digits.
    Formula x = ofRows.solve(u), rough = one - transposedTimes(v, x);
    middle = rough - transposedTimes(v, ofRows.solve(matmul(u, rough) - column(d) * x));
    // A zero that is left on the diagonal makes the matrix singular, which its pivot shows.
    Formula weights = select(column(equal(whole.d, 0)), d.like(0), reciprocals());
    capacitance = luOf(one + transposedTimes(narrow.v, matmul(narrow.u, middle) * weights));
  }

  Formula solveOnce(Formula b, bool isTransposed) const {
    LowRank a = isTransposed ? narrow.transposed() : narrow;
    Solver ofRows = luSolver(block[0], block[1], isTransposed),
           ofRank = luSolver(capacitance[0], capacitance[1], isTransposed);
    Formula weights = reciprocals(), own = ofBlock(b);
    Formula left = b - matmul(a.u, transposedTimes(ofBlock(a.v), ofRows.solve(own)));
    Formula small = transposedTimes(a.v, left * weights);
    small = isTransposed ? ofRank.solve(transposedTimes(middle, small)) : matmul(middle, ofRank.solve(small));
    Formula rest = (left - matmul(a.u, small)) * weights;
    return addedToBlock(rest, ofRows.solve(own - matmul(ofBlock(a.u), transposedTimes(a.v, rest))));
  }

  /// The second step refines the first.
  Formula solve(Formula b, bool isTransposed) const {
    LowRank a = isTransposed ? whole.transposed() : whole;
    auto step = [&](Formula, ArrayRef<Formula> x) {
      return Formulas{x[0] + solveOnce(b - a.times(x[0]), isTransposed)};
    };
    return b.rewriter->loop(b.rewriter->size(2), zerosLike(b), step)[0];
  }

  LogDet logDet() const {
    return LogDet::ofProduct(select(isInBlock(), whole.d.like(1), whole.d)) *
           luSolver(block[0], block[1], false).logDet() *
           luSolver(capacitance[0], capacitance[1], false).logDet();
  }
};

PivotedLowRank::PivotedLowRank(const LowRank &matrix, const Size &lowRank, Formula isSkipped)
    : matrix(matrix) {
  Rewriter &rewriter = *isSkipped.rewriter;
  Formula n = rewriter.size(matrix.d.dim(0)), none = rewriter.size(0);
  isDense = (n <= largestDense) | (rewriter.size(lowRank) < rewriter.size(matrix.u.dim(1)));
  auto sizeOf = [&](Formula count) { return rewriter.shapes().sizeOf(count.value); };
  rank = sizeOf(select(isDense, none, rewriter.size(lowRank)));
  blockOrder = sizeOf(select(isDense, n, rewriter.size(matrix.isSymmetric() ? lowRank : 2 * lowRank)));
  // The rows that are left to Woodbury's identity magnify rounding errors by up to this factor. For f64 it is
  // the factor that LowRank.cpp allows. The work is done in f64 even for an f32 matrix, whose result has 29
  // bits fewer, so there a factor of 2^24 does not show.
  double heavy = matrix.d.dtype() == DType::F32 ? 1 << 24 : 64;
  Formula real = widened(none);
  SmallVector<Shape> shapes = {{blockOrder}, {blockOrder, blockOrder}, {blockOrder}, {rank, rank}, {rank},
                               {rank, rank}};
  packedFactors = computeUnless(isSkipped, {none, real, none, real, none, real}, shapes, [&] {
    Factors factors = unpacked();
    Formula rows = select(isDense, iota(rewriter, blockOrder), none.like(-1));
    factors.rows = rank == Size(0) ? rows : heavyRows(factors.narrow.with(stopGradient), rows, heavy);
    factors.factor();
    return Formulas{factors.rows,           factors.block[0],       factors.block[1],
                    factors.capacitance[0], factors.capacitance[1], factors.middle};
  });
}

PivotedLowRank::Factors PivotedLowRank::unpacked() const {
  LowRank whole = matrix.with(widened);
  Factors factors{whole, whole.with([&](Formula x) {
                    return x.rank() == 2 && x.dim(1) != rank ? slice(x, 1, 0, rank) : x;
                  })};
  if (packedFactors.empty())
    return factors;
  factors.rows = reshape(packedFactors[0], blockOrder);
  factors.block = {reshape(packedFactors[1], {blockOrder, blockOrder}),
                   reshape(packedFactors[2], blockOrder)};
  factors.capacitance = {reshape(packedFactors[3], {rank, rank}), reshape(packedFactors[4], rank)};
  factors.middle = reshape(packedFactors[5], {rank, rank});
  return factors;
}

Solver PivotedLowRank::solver() const {
  DType dtype = matrix.d.dtype();
  return {[=, *this](Formula b) { return cast(unpacked().solve(widened(b), false), dtype); },
          [=, *this] {
            LogDet wide = unpacked().logDet();
            return LogDet{cast(wide.sign, dtype) + 0, cast(wide.logAbs, dtype)};
          },
          nullptr};
}

LowRankSlopes PivotedLowRank::slopes() const {
  Factors factors = unpacked();
  const LowRank &a = factors.whole;
  Formula isOwn = equal(column(iota(*a.d.rewriter, a.d.dim(0))), factors.rows);
  Formula both = factors.solve(concatenate({a.u, cast(isOwn, DType::F64)}, 1), false);
  Formula slopeOfV = slice(both, 1, 0, a.u.dim(1)), ofBlock = slice(both, 1, a.u.dim(1), blockOrder);
  // Outside the block, this is the diagonal of inv(a) @ a = 1.
  Formula slopeOfD = select(factors.isInBlock(), sum(select(isOwn, ofBlock, a.d.like(0)), 1),
                            (1 - sum(slopeOfV * a.v, 1)) / a.d);
  Formulas slopes = {slopeOfD, slopeOfV};
  if (!a.isSymmetric())
    slopes.push_back(factors.solve(a.v, true));
  return llvm::map_to_vector<2>(slopes, [&](Formula x) { return cast(x, matrix.d.dtype()); });
}

} // namespace cofactor
