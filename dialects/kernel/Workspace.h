// The matrix that a portable factorization works on: in registers if it is small, else in memory.
#pragma once

#include "dialects/kernel/Array.h"

namespace cofactor::kernel {

/// One algorithm serves both forms. In registers, loops are unrolled and every index must come out constant.
class Workspace {
public:
  /// Starts with the elements of `source`, a vector or a matrix.
  Workspace(const Array &source, bool inRegisters);
  /// Works on `buffer`, which has a layout, in place.
  explicit Workspace(Array buffer) : memory(std::move(buffer)) {}

  Scalar get(Index index) const;
  void set(Index index, Scalar value);
  /// The final contents.
  Array finish() const;

  bool isInRegisters() const { return inRegisters; }
  Scalars carry(Scalar begin, Scalar end, Index inits, llvm::function_ref<Scalars(Scalar, Index)> body) const;
  void loop(Scalar begin, Scalar end, llvm::function_ref<void(Scalar)> body) const;
  /// A loop whose iterations are independent.
  void parallel(Scalar begin, Scalar end, llvm::function_ref<void(Scalar)> body) const;
  /// The same, where a CPU does better to take them in order and vectorize inside them.
  void independent(Scalar begin, Scalar end, llvm::function_ref<void(Scalar)> body) const;
  /// Whether the threads of a block may share the work.
  bool isSharedByThreads() const { return !inRegisters && memory.emitter->target().needsParallelLoops; }

private:
  size_t registerOf(Index index) const;

  /// In registers, this gives only the shape.
  Array memory;
  bool inRegisters = false;
  SmallVector<Scalar, 0> registers;
};

} // namespace cofactor::kernel
