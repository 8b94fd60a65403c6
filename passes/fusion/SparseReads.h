// Finds the large tensors of which a program reads so little that computing entries on demand beats storing
// them.
#pragma once

#include "dialects/cof/ShapeAnalysis.h"

namespace cofactor {

class SparseReads {
public:
  /// Shape inference must have written the known sizes into the types.
  explicit SparseReads(Block &function);

  /// Whether `value` may be large, and its readers take only a small share of it, as in `(u @ v.T)[rows,
  /// columns]` or in a pivoted factorization. It looks through elementwise ops, transpositions and maps.
  bool contains(Value value, const Shape &shape) const;

private:
  void measure(Block &block);
  void measure(Value value);

  /// What reading each tensor on demand would cost, as a share of the cost of all its entries, one by one.
  llvm::DenseMap<Value, double> shares;
};

} // namespace cofactor
