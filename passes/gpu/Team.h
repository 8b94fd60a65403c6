// Writes statements into a kernel, for a team of one thread or of one block.
//
// The threads of a block run a statement together: each computes every scalar and takes every branch, the
// first alone stores, and they share out the iterations of parallel loops and reductions. Inside such an
// iteration a thread is alone. Barriers stand wherever two statements touch one buffer and either writes it.
#pragma once

#include "passes/gpu/KernelWriter.h"

#include "mlir/IR/IRMapping.h"

namespace cofactor::gpu {

/// A copy of a loop or a branch, whose blocks `fill` completes with all but their terminators.
void cloneControl(mlir::OpBuilder &builder, Operation *op, mlir::IRMapping &values,
                  llvm::function_ref<void(Block &)> fill);

class Team {
public:
  /// `onHost` maps the sizes of the statements' buffers.
  Team(KernelWriter &kernel, const mlir::IRMapping &onHost, bool isBlock)
      : key(kernel.thread), k(kernel), e(kernel.e), onHost(onHost), isTogether(isBlock) {}

  void emit(Operation *op);
  /// Shares the iterations of `op` among the teams of the grid.
  void emitMembers(ParallelOp op);
  /// Stores scalars once the kernel is done with their places.
  void finish(llvm::function_ref<void()> stores);

  /// From the values of the statements to those of the kernel.
  mlir::IRMapping values;

private:
  /// A team's own elements of a buffer.
  struct Share {
    Scalar first, step;
    bool isOfThread = false;
  };
  /// How a thread that fails tells the others of its block: it sets `flag`, and leaves the loop for `label`.
  struct Escape {
    Buffer flag;
    mlir::IntegerAttr label;
  };
  /// Buffers that were touched since the last barrier.
  struct Accesses {
    llvm::SmallDenseSet<Value> reads, writes, writesOfFirst;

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
  /// Returns the term, for a reduction.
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

  /// Orders this thread's fault among those of the launch.
  Scalar key;
  KernelWriter &k;
  Emitter &e;
  const mlir::IRMapping &onHost;
  bool isTogether;
  Accesses pending;
  /// Set while a thread is alone in a loop of its block that may fail.
  std::optional<Escape> escape;
  llvm::DenseMap<Value, Share> shares;
};

} // namespace cofactor::gpu
