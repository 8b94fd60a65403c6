// The ways to cut a statement into independent parts along one axis, and what each part then touches.
#pragma once

#include "passes/loops/Affine.h"

namespace cofactor {

/// The elements of one buffer that a statement touches.
struct Footprint {
  Value buffer;
  bool isWritten = false;
  /// If this is not 0, the buffer is a series of spans of this length, and a fraction of the cut axis touches
  /// only that fraction of each span. For the rows of a matrix, the span is the matrix. For its columns, it
  /// is a row.
  int64_t span = 0;
  /// An estimate, for the whole statement.
  double bytes = 0;
};

/// One axis of a loop or of a matrix product.
struct Cut {
  Operation *statement;
  /// The loop that has the axis. It is the statement or a reduction directly inside it, and null for a
  /// product.
  Operation *loop;
  /// The loop's axis, or the GemmParameter of the product's size.
  unsigned axis;
  int64_t size;
  /// The number of totals, if the statement sums over this axis, and else 0. Each part then gives partial
  /// totals, and the statement's results exist only after all parts have run.
  int64_t totals = 0;
  SmallVector<Footprint, 4> footprints;
  /// The buffers that those results go to.
  SmallVector<Value, 1> lateWrites;
};

/// The outermost axes come first. Only statements of known sizes have any.
SmallVector<Cut, 2> cutsOf(Operation *statement);

/// The part of a cut axis that one tile covers.
struct Part {
  Value tile, begin, length;
  int64_t tileCount;
};

/// The buffers of which each tile has its own share, with the length of a span before and after.
using Shrunk = llvm::DenseMap<Value, std::pair<int64_t, int64_t>>;

/// Moves the work of one part to `inside`, which is in the loop over the tiles. What adds up the partial
/// totals stays where the statement was.
void moveIntoTile(const Cut &cut, const Part &part, const Shrunk &shrunk, mlir::OpBuilder &inside);

} // namespace cofactor
