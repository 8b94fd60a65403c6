// Writes one `gpu.func`, and the host's launch of it.
#pragma once

#include "passes/gpu/Extents.h"

namespace cofactor::gpu {

/// What the kernels of one function share.
class DeviceProgram {
public:
  /// With `mayFail`, each kernel first looks whether an earlier one has failed.
  DeviceProgram(mlir::ModuleOp module, Emitter &host, bool mayFail);
  /// Gives the module its messages.
  void finish();

  Emitter &host;

private:
  friend class KernelWriter;
  mlir::ModuleOp module;
  Block *kernels;
  std::string messages;
  size_t count = 0;
  bool mayFail;
};

class KernelWriter {
public:
  KernelWriter(DeviceProgram &program, Location loc, int64_t threads);

  Emitter &host() { return program.host; }
  /// A value of the host's, as the kernel sees it.
  Value import(Value value);
  Scalar import(Scalar scalar) { return e.wrap(import(scalar.value), scalar.dtype); }

  /// Each gives nothing once its kind of memory has run out.
  std::optional<Buffer> shared(DType dtype, int64_t count);
  std::optional<Buffer> local(DType dtype, int64_t count);
  /// Device memory, of which each of a block's `owners` has the host's `count` of elements.
  Buffer scratch(DType dtype, Scalar count, int64_t owners);
  /// One i32 of shared memory, the same each time.
  Buffer flag();
  /// For a `kernel.resume`.
  mlir::IntegerAttr newLabel() { return e.builder.getI64IntegerAttr(++labels); }

  // All the threads of a block must reach these two together.
  void barrier();
  /// What all the threads' values combine to. It is the same in each to the bit, and ends with a barrier.
  Scalar combineBlock(Combiner combiner, Scalar value);

  /// Records the failure of `check` with these values. Of the threads that fail, the least `key` wins.
  void report(CheckOp check, Scalar key, Index values);

  /// Tells `explain` what this kernel does for the source at `loc`.
  void note(Location loc, const llvm::Twine &words) const;
  /// Ends the kernel, which must cope with getting fewer than the blocks that it wants.
  void launch(Scalar wanted);

  const int64_t threads;

private:
  struct Scratch {
    DType dtype;
    Scalar count;
    int64_t owners;
    size_t argument;
  };

  Value addArgument(Value given, mlir::Type type);
  Buffer allocateAtEntry(DType dtype, int64_t count, Space space);

  DeviceProgram &program;
  std::string name;
  Block *entry;
  SmallVector<Value> arguments;
  llvm::DenseMap<Value, Value> imported;
  SmallVector<Scratch> scratches;
  std::map<DType, Buffer> partials;
  std::optional<Buffer> theFlag;
  int64_t sharedBytes = 0, localBytes = 0, labels = 0;
  bool cooperates = false;

public:
  Emitter e;
  Scalar thread, block, blocks;
};

} // namespace cofactor::gpu
