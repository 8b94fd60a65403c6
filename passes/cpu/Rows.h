// Avoids gathers where each lane works along a row of its own, as in `sum(a, axis=1)` with one row in each
// lane. Loading one element at a time from all the rows is slow. This analysis finds three cases in which
// whole vectors can be loaded from each row, and transposed in registers:
//
//     a run              several loads at nearby constant offsets, such as a[i, 0], a[i, 1] and a[i, 2]
//     a row reduction    each row is reduced in vectors of its own, and only the results are transposed
//     a tile             an inner loop reads or writes through a square buffer that holds a transposed block
#pragma once

#include "passes/cpu/Lanes.h"

namespace cofactor {

class Rows {
public:
  /// Finds nothing.
  Rows() = default;
  /// For vectors of `width` lanes, a power of 2.
  Rows(const Lanes &lanes, int64_t width);

  /// Loads of one block that lie within `span` elements of each other. One transposition serves them all.
  struct Run {
    int64_t span;
    /// With their places in the span.
    SmallVector<std::pair<kernel::LoadOp, int64_t>> loads;
  };

  /// Whether each row is reduced along its length, which takes one transposition for all the results.
  bool isReducedAlong(Operation *reduce) const { return reducedAlong.contains(reduce); }
  /// Whether a load or a store of an inner loop goes through a tile, which is transposed every `width` steps.
  bool isTiled(Operation *access) const { return tiled.contains(access); }
  const Run *runOf(Operation *load) const { return runs.lookup(load).get(); }

  int64_t width = 0;

private:
  void visit(const Lanes &lanes, Block &block);
  void visitNest(const Lanes &lanes, Operation *nest);
  void findRuns(const Lanes &lanes, Block &block);
  void addRuns(SmallVector<std::pair<kernel::LoadOp, int64_t>> loads);

  llvm::DenseSet<Value> written;
  llvm::DenseSet<Operation *> reducedAlong, tiled;
  llvm::DenseMap<Operation *, std::shared_ptr<Run>> runs;
};

/// If `loop` reads or writes a matrix against its order, gives it an inner loop over a block of the axis that
/// the matrix is contiguous along. The accesses then have rows.
void nestIfTransposing(kernel::ParallelOp loop);

/// The buffer and the offset of a load or a store, and else nulls.
std::pair<Value, Value> placeOf(Operation *access);

} // namespace cofactor
