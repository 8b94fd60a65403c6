// Estimates of what loops cost, and the choice of the axis and the width to vectorize them at.
#pragma once

#include "passes/LoopEstimates.h"
#include "passes/cpu/CpuTarget.h"
#include "passes/cpu/Rows.h"

namespace cofactor {

/// Whether an inner reduction is long and light enough to wait for its running result.
bool needsChains(Operation *reduce);

struct VectorPlan {
  /// Nothing if the loop stays scalar. Its inner loops then have plans of their own.
  std::optional<unsigned> axis;
  /// The lanes of one register, and those of the main loop, which LLVM splits into independent registers.
  unsigned lanes = 1, width = 1;
  /// The body is too large to emit twice, so every iteration is masked and no tail follows.
  bool alwaysMasked = false;
  /// The body has inner sums, so each further stretch of the axis is another pass over what they read.
  bool accumulates = false;
  /// The partial results that a long inner reduction keeps. They are the same in all stretches, so that
  /// neither a lane's place nor the threads change its rounding.
  unsigned chains = 1;
  /// Before AVX-512, a masked store is many times slower than a plain one on some CPUs.
  bool hasMaskedStores = false;
  Rows rows;
  double cycles = 0;
};

class VectorPlanner {
public:
  /// In a long program, compiling a short loop that runs once costs far more than it could ever save.
  explicit VectorPlanner(const CpuTarget &target, bool isProgramLong = false)
      : vectorBytes(target.vectorBytes), isProgramLong(isProgramLong) {}

  /// For a `kernel.parallel` or a `kernel.reduce`.
  VectorPlan plan(Operation *loop);

private:
  double scalarCycles(Block &block);
  VectorPlan planAxis(const Lanes &lanes) const;

  unsigned vectorBytes;
  bool isProgramLong;
  llvm::DenseMap<Operation *, VectorPlan> plans;
};

} // namespace cofactor
