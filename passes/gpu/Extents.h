// How much work and memory a statement needs, as far as that can be said before it runs.
#pragma once

#include "dialects/kernel/Emitter.h"
#include "passes/RegionEdits.h"

namespace cofactor::gpu {

using namespace kernel;

/// The attributes with which `--cof-map-to-grid` tells `--cof-offload` how the device runs a statement. With
/// `grid.one_block`, one block runs the whole statement, in one kernel with its neighbours. The other two are
/// for a `kernel.parallel`: `grid.blocks` gives each iteration a block of that many threads, and
/// `grid.threads` gives each one thread.
inline constexpr llvm::StringLiteral oneBlockName = "grid.one_block", blocksName = "grid.blocks",
                                     threadsName = "grid.threads";

inline constexpr int64_t warpSize = 32, usualThreads = 256;
/// Two integers up to this multiply safely.
inline constexpr int64_t largestFactor = int64_t{1} << 31;
/// Stands for a number that has no known bound.
inline constexpr double unbounded = std::numeric_limits<double>::infinity();

/// Whether `op` is a loop whose iterations threads can run at once. Their number is called its width.
inline bool isWide(Operation *op) { return llvm::isa<ParallelOp, ReduceOp>(op); }

/// The most that the product of `sizes` can be.
double mostOf(ValueRange sizes);
/// The most iterations of any parallel loop or reduction inside `op`.
double widestInside(Operation *op);
/// The size of a block in which there are `width` things to do at once.
int64_t threadsFor(double width);

/// Emits, ahead of a statement, bounds on integers that are computed inside it.
class Bounds {
public:
  explicit Bounds(Operation *statement)
      : e(mlir::OpBuilder(statement), statement->getLoc()), statement(statement) {}

  /// An upper bound on the product of `sizes`, which is at least 0 and is a constant where possible. It is
  /// the largest i64 if the arithmetic might overflow, and nothing if there is no bound.
  std::optional<Scalar> productOf(ValueRange sizes);

  Emitter e;

private:
  /// An end that is not known is null.
  struct Range {
    Scalar low, high;
    /// Whether the ends may have overflowed. Null for never.
    Scalar isDoubtful;
  };
  Range rangeOf(Value value);
  Range combine(Operation *op);

  Operation *statement;
  llvm::DenseMap<Value, Range> ranges;
};

} // namespace cofactor::gpu
