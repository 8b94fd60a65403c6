// How much work and memory a statement needs, as far as that can be said before it runs.
#pragma once

#include "dialects/kernel/Emitter.h"
#include "passes/Surgery.h"

namespace cofactor::gpu {

using namespace kernel;

/// What `--cof-map-to-grid` puts on the statements that `--cof-offload` moves to the device. The first is a
/// block for the whole statement, which it shares with its neighbours. The others are for a
/// `kernel.parallel`: the number of threads in the block of each member, or a thread for each.
inline constexpr llvm::StringLiteral oneBlockName = "grid.one_block", blocksName = "grid.blocks",
                                     threadsName = "grid.threads";

inline constexpr int64_t warpSize = 32, usualThreads = 256;
/// Two integers up to this multiply safely.
inline constexpr int64_t largestFactor = int64_t{1} << 31;
/// Stands for a number that has no known bound.
inline constexpr double unbounded = std::numeric_limits<double>::infinity();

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

  /// At least 0, and constant if it can be. Where the arithmetic might overflow it is the largest i64.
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
