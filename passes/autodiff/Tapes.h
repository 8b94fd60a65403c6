// Saves values of a forward loop, branch or map for its backward pass. A *tape* is an extra result of the
// forward op, which holds the value from every run of the region. A vector of length n that a loop computes
// in each of k steps becomes a result of the shape [k, n].
#pragma once

#include "dialects/cof/ShapeAnalysis.h"

#include "llvm/ADT/MapVector.h"

namespace cofactor {

/// An op's results cannot change while the analysis is in use, so until commit() the new ones are
/// placeholders.
class Tapes {
public:
  explicit Tapes(ShapeAnalysis &shapes) : shapes(shapes) {}

  struct Saved {
    /// All the runs of the value. They are stacked along leading axes, which a branch does not have, unless
    /// `flat` says that their elements follow each other in one vector.
    Value all;
    bool flat;
  };
  /// For a value of a region of a branch, a loop or a map.
  Saved save(Value value);
  /// The sizes of such a value, as ops at the end of its region.
  SmallVector<Value> sizesOf(Value value);
  Value countOf(Value value);
  Shape shapeOf(Value value) const { return rankOf(value) ? shapes.shapeAtDefinition(value) : Shape(); }
  /// Whether its shape can differ from one run to the next.
  bool varies(Value value) const;

  void commit();

private:
  struct Addition {
    Value placeholder;
    bool flat;
  };

  Value resultFor(Value value) const;
  Shape leadingShape(Operation *op) const;
  void yieldFromBothSides(cof::IfOp op, Value value, const Shape &shape);

  ShapeAnalysis &shapes;
  llvm::DenseMap<Value, Saved> saved;
  llvm::DenseMap<Value, Value> counts;
  llvm::MapVector<Operation *, SmallVector<Addition>> additions;
};

/// A tensor type of that rank and the dtype of `like`, until the next analysis finds its sizes.
mlir::RankedTensorType typeOfRank(Value like, size_t rank);

} // namespace cofactor
