// How the values in a loop's body differ between neighbouring iterations, which become the lanes of a vector.
//
// For a loop over i, `n` is *uniform*, the offset `i * n + 3` is *linear* with the stride `n`, and `x[i]` is
// *varying*. A linear value with the stride 1 is *consecutive*, so a load at it is one vector load.
#pragma once

#include "dialects/kernel/Kernel.h"

namespace cofactor {

struct Lane {
  /// The same in all lanes; an i64 that grows by a uniform stride from lane to lane; or anything.
  enum class Kind : uint8_t { Uniform, Linear, Varying };
  Kind kind = Kind::Uniform;
  /// Of a linear value, if it is constant.
  std::optional<int64_t> stride;

  bool isUniform() const { return kind == Kind::Uniform; }
  bool isLinear() const { return kind == Kind::Linear; }
  bool isConsecutive() const { return isLinear() && stride == 1; }
};

/// Whether the op is a check, or has one inside.
bool hasChecks(Operation *op);

/// The largest buffer that one iteration may allocate. Beyond this, the buffers of all lanes together would
/// not fit in the L1 cache.
inline constexpr int64_t largestPrivateBytes = 5 << 10;
/// The same beside a long scalar recurrence, which gains far more from the lanes than its tapes lose.
inline constexpr int64_t largestStreamedBytes = 1 << 20;
/// Marks a loop that runs only after a test that its buffers are within that bound
/// (VersionSmallMatrices.cpp).
inline constexpr llvm::StringLiteral smallMatricesName = "kernel.small_matrices";

/// Analyzes one axis of a `kernel.parallel` or a `kernel.reduce`.
class Lanes {
public:
  Lanes(Operation *loop, unsigned axis);

  /// False if the lanes cannot run in lockstep: the length of a parallel loop differs between them, or the
  /// body calls out.
  bool isFeasible() const { return feasible; }
  Lane of(Value value) const { return lanes.lookup(value); }
  /// Whether the op is a branch or a sequential loop whose condition or length differs between the lanes.
  bool diverges(Operation *op) const;
  /// Whether the buffer is allocated in the body. Such a buffer interleaves the lanes' elements.
  bool isPrivate(Value buffer) const {
    auto alloc = buffer.getDefiningOp<kernel::AllocOp>();
    return alloc && loop->isAncestor(alloc);
  }

  Operation *const loop;
  const unsigned axis;

private:
  void visit(Block &block);
  void visit(Operation *op);
  void visitLoop(Block &body, ValueRange inits, ArrayRef<ValueRange> receivers);
  Lane ofArithmetic(Operation *op) const;
  void vary(Value value) { lanes[value] = {Lane::Kind::Varying, std::nullopt}; }
  void requireUniform(ValueRange values);

  llvm::DenseMap<Value, Lane> lanes;
  bool isRecurrent, feasible = true;
};

} // namespace cofactor
