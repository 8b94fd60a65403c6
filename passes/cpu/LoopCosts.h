// Estimates of what loops cost, and the choice of the axis and the width to vectorize them at.
#pragma once

#include "passes/LoopEstimates.h"
#include "passes/cpu/CpuTarget.h"
#include "passes/cpu/Rows.h"

namespace cofactor {

/// Whether an inner reduction is so long, and its body so cheap, that it mostly waits for the previous
/// addition. It then gets several *chains*: independent partial results that are combined at the end.
bool needsChains(Operation *reduce);

/// Marks a loop that takes so little of the program's time that code which compiles sooner serves it better.
inline constexpr llvm::StringLiteral coldName = "kernel.cold";
void markColdLoops(mlir::ModuleOp module, const CpuTarget &target);

struct VectorPlan {
  /// Nothing if the loop stays scalar. Its inner loops then have plans of their own.
  std::optional<unsigned> axis;
  /// The lanes of one register, and those of the main loop, which LLVM splits into independent registers.
  unsigned lanes = 1, width = 1;
  /// The body is too large to emit twice, so every iteration is masked and no tail follows.
  bool alwaysMasked = false;
  /// The body has inner sums, so each further vector along the axis takes another pass over the data that
  /// they read.
  bool accumulates = false;
  /// The number of chains of a long inner reduction. It is the same in the main loop and in the tail, so that
  /// neither an element's position nor the number of threads changes its rounding.
  unsigned chains = 1;
  /// Before AVX-512, a masked store is many times slower than a plain one on some CPUs.
  bool maskedStoresAreFast = false;
  Rows rows;
  double cycles = 0;
};

class VectorPlanner {
public:
  /// With `isProgramLong`, loops outside other loops get compact code: there, compiling a short loop that
  /// runs once costs far more than unrolling it could save.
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
