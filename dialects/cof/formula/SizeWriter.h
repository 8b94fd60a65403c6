// Turns symbolic sizes back into ops of the graph: `2 * n + 1` becomes a `cof.dim` of a tensor that has an
// axis of size `n`, a `cof.mul` and a `cof.add`.
#pragma once

#include "dialects/cof/ShapeAnalysis.h"

namespace cofactor {

/// Spells sizes and conditions as ops of the graph. It does not show them to the analysis.
class SizeWriter {
public:
  SizeWriter(const ShapeAnalysis &analysis, Operation *before, Location loc)
      : builder(before), loc(loc), analysis(analysis) {}
  /// Writes where `position` does, and tells `listener` of each op.
  SizeWriter(const ShapeAnalysis &analysis, const mlir::OpBuilder &position,
             mlir::OpBuilder::Listener *listener, Location loc)
      : builder(position.getInsertionBlock(), position.getInsertionPoint(), listener), loc(loc),
        analysis(analysis) {}

  Value size(const Size &size);
  SmallVector<Value> sizes(ArrayRef<Size> sizes);
  Value condition(const Condition &condition);

  mlir::OpBuilder builder;
  Location loc;

private:
  Value constant(mlir::TypedAttr scalar);
  Value atom(const SizeAtom &atom);
  template <typename Op>
  Value binary(Value a, Value b) {
    return a ? Op::create(builder, loc, a.getType(), a, b) : b;
  }

  const ShapeAnalysis &analysis;
  llvm::SmallDenseMap<SymbolId, Value> definitions;
};

} // namespace cofactor
