// What the kernels of Factorizations.h share: the choice between a portable kernel and the runtime, and the
// arithmetic that keeps squares from overflowing.
#pragma once

#include "dialects/FloatLimits.h"
#include "dialects/kernel/Workspace.h"
#include "runtime/routines/Routine.h"

namespace cofactor::kernel {

/// The largest order of a matrix that lives in registers.
inline constexpr int64_t largestInRegisters = 8;

inline bool isKnownAtMost(const Size &size, int64_t limit) {
  return size.constant().value_or(limit + 1) <= limit;
}

/// Emits only the side that is taken if `condition` is known at compile time, and otherwise a branch.
void either(Scalar condition, llvm::function_ref<void()> onTrue, llvm::function_ref<void()> onFalse);
/// min(size, limit) on a CPU, where a portable kernel runs only for sizes up to `limit` anyway. Later passes
/// then see that its loops are short, and keep them off the thread pool. On a device the size stays as it is.
Size boundedBy(int64_t limit, const Emitter &emitter, const Size &size);
Array boundedBy(int64_t limit, Array matrix);

/// Builds a `kernel.call`. The arguments are added in the order of the routine's record.
class RoutineCall {
public:
  RoutineCall(Emitter &emitter, Routine routine) : e(emitter), routine(routine) {}

  RoutineCall &integers(ArrayRef<Size> values);
  /// A buffer that is only read, with its strides. An array without a layout is stored first.
  RoutineCall &reads(const Array &array);
  /// A whole buffer that is written or updated.
  RoutineCall &writes(const Array &array);
  void emit();
  /// The same in code for a device, where the routine may decline the work. Returns whether it did.
  Scalar offer();

private:
  Emitter &e;
  Routine routine;
  SmallVector<Value> arguments;
};

/// Work that both a library routine and a portable kernel can do.
struct MatrixJob {
  Routine routine;
  /// Whether the portable kernel is the faster on a CPU.
  Scalar isSmall;
  /// The longest side of the matrix.
  Size side;
  /// How many independent runs of the portable kernel it takes, such as one for each right-hand side.
  Size runCount = 1;
};

/// Emits the portable kernel, the call, or both and a test. On a CPU, small matrices get the kernel. On a
/// device the kernel takes any size, and runs if the routine declines.
void chooseKernel(const MatrixJob &job, llvm::function_ref<void(Scalar run)> portable,
                  llvm::function_ref<void(RoutineCall &)> addArguments);
/// Tells `explain` that a device runs `algorithm` as straight-line code or short loops.
void noteInlineKernel(const Emitter &emitter, StringRef algorithm);

/// A new buffer with the dtype of `model`.
Array allocateLike(const Array &model, const Shape &shape);
/// An array with the dtype of `model` whose elements `element` computes. It does not record which buffers it
/// reads, so it must be consumed at once, by copied(), write() or a Workspace.
Array computed(const Array &model, const Shape &shape, Array::Element element);
Array identityLike(const Array &model, const Size &rows, const Size &columns);

/// The largest power of 2 that is normal and at most `magnitude`, or the least normal one. Dividing by it is
/// exact. It is inf for inf and NaN.
Scalar powerOfTwoBelow(Scalar magnitude);

/// Returns `start` minus the sum, over begin <= i < end, of the product of the two values `factors(i)`. The
/// sum is unrolled if `loops` is in registers.
Scalar subtractProducts(const Workspace &loops, Scalar start, Scalar begin, Scalar end,
                        llvm::function_ref<std::pair<Scalar, Scalar>(Scalar)> factors);

} // namespace cofactor::kernel
