// Estimates of what loops cost, and the choice of the axis and the width to vectorize them at.
#pragma once

#include "passes/cpu/CpuTarget.h"
#include "passes/cpu/Lanes.h"

namespace cofactor {

/// The most that an i64 can be, if simple reasoning about the loops around it shows that.
std::optional<int64_t> upperBound(Value value);

/// About the cycles that one scalar op without regions takes, when enough others keep the CPU busy.
double cyclesOf(Operation *op);

struct VectorPlan {
  /// Nothing if the loop stays scalar. Its inner loops then have plans of their own.
  std::optional<unsigned> axis;
  /// The lanes of one register, and those of the main loop, which LLVM splits into independent registers.
  unsigned lanes = 1, width = 1;
  /// The body is too large to emit twice, so every iteration is masked and no tail follows.
  bool alwaysMasked = false;
  double cycles = 0;
};

class VectorPlanner {
public:
  explicit VectorPlanner(const CpuTarget &target) : vectorBytes(target.vectorBytes) {}

  /// For a `kernel.parallel` or a `kernel.reduce`.
  VectorPlan plan(Operation *loop);

private:
  double scalarCycles(Block &block);
  VectorPlan planAxis(const Lanes &lanes) const;

  unsigned vectorBytes;
  llvm::DenseMap<Operation *, VectorPlan> plans;
};

} // namespace cofactor
