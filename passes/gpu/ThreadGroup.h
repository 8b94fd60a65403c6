// Writes statements into a GPU kernel, for the group of threads that runs each of them: one thread, or one
// whole block.
//
// In a block, every thread computes every scalar and takes every branch, but only thread 0 stores. The
// threads divide the iterations of parallel loops and reductions among themselves, and inside such an
// iteration the group is a single thread. A barrier separates any two statements that touch one buffer if
// either writes it.
#pragma once

#include "passes/gpu/KernelWriter.h"

#include "mlir/IR/IRMapping.h"

namespace cofactor::gpu {

/// A copy of a loop or a branch, whose blocks `fill` completes with all but their terminators.
void cloneControl(mlir::OpBuilder &builder, Operation *op, mlir::IRMapping &values,
                  llvm::function_ref<void(Block &)> fill);

class ThreadGroup {
public:
  /// `onHost` gives the host's values for the sizes of the buffers that the statements allocate.
  ThreadGroup(KernelWriter &kernel, const mlir::IRMapping &onHost, bool isBlock)
      : key(kernel.thread), k(kernel), e(kernel.e), onHost(onHost), isWholeBlock(isBlock) {}

  void emit(Operation *op);
  /// Divides the iterations of `op` among all the groups of the grid.
  void emitGridLoop(ParallelOp op);
  /// Has thread 0 run `stores` at the end, once no other thread can still read what they overwrite.
  void finish(llvm::function_ref<void()> stores);

  /// From the values of the statements to those of the kernel.
  mlir::IRMapping values;

private:
  /// Where a group's own copy of a buffer lies in memory that serves all groups: its element i is at first +
  /// i * step.
  struct Portion {
    Scalar first, step;
    bool isPrivate = false;
  };
  /// How a thread that fails tells the others of its block: it sets `flag`, and leaves the loop for `label`.
  struct Escape {
    Buffer flag;
    mlir::IntegerAttr label;
  };
  /// Buffers that were touched since the last barrier.
  struct Accesses {
    llvm::SmallDenseSet<Value> reads, writes, writesOfThreadZero;

    static Accesses in(Operation *op);
    static Accesses in(Block *block);
    void add(const Accesses &other);
    bool conflictsWith(const Accesses &later) const;
  };

  Scalar scalar(Value value) { return e.wrap(values.lookup(value)); }
  Scalars scalars(ValueRange given) {
    return llvm::map_to_vector<4>(given, [&](Value value) { return scalar(value); });
  }
  std::pair<Buffer, Scalar> element(Value buffer, Value offset);

  void barrier();
  void prepareFor(const Accesses &accesses);
  void emitBody(Block &body);
  /// Emits the body of `loop` for one index. For a reduction it returns the term that the body yields.
  Scalar emitIteration(Operation *loop, Index index);
  Scalar emitInTurn(Operation *loop, Scalars index, Scalar total);
  /// Runs the iterations first, first + step, and so on.
  Scalar emitStrided(Operation *loop, Scalar first, Scalar step, Scalar total,
                     llvm::function_ref<Scalar(Scalar)> keyOf);
  void emitWide(Operation *loop);
  void emitControl(Operation *op);
  void emitAlloc(AllocOp alloc);
  void emitWrite(Operation *op, Value value, Value buffer, Value offset);
  void emitCheck(CheckOp check);

  /// If several threads of a launch fail, the fault of the one with the least key is reported.
  Scalar key;
  KernelWriter &k;
  Emitter &e;
  const mlir::IRMapping &onHost;
  bool isWholeBlock;
  Accesses pending;
  /// Set inside an iteration that one thread of a block runs, if a check in it may fail.
  std::optional<Escape> escape;
  llvm::DenseMap<Value, Portion> portions;
};

} // namespace cofactor::gpu
