// What a real and a simulated GPU do differently for one kernel. All else is lowered alike.
#pragma once

#include "cofactor/abi.h"
#include "dialects/kernel/Kernel.h"

namespace cofactor::gpu {

enum class Coordinate : uint8_t { Thread, Block, Blocks };

class Backend {
public:
  explicit Backend(mlir::ModuleOp module)
      : builder(module.getContext()), loc(module.getLoc()), module(module) {}
  virtual ~Backend() = default;

  /// Starts a function, and leaves the builder at the end of its first block. Gives the kernel's arguments.
  virtual SmallVector<Value> begin(StringRef name, int64_t threads, mlir::TypeRange arguments,
                                   ArrayRef<bool> areReadOnly) = 0;
  /// An i64.
  virtual Value coordinate(Coordinate which) = 0;
  virtual Value sharedMemory(int64_t offset, int64_t bytes) = 0;
  /// The pointer to use for an address in device or shared memory.
  virtual Value access(Value address, int64_t bytes, cof_access_t kind) = 0;
  virtual void barrier() = 0;
  /// `bits` is an i32 or an i64, and `mask` an i32.
  virtual Value shuffle(Value bits, Value mask) = 0;

  mlir::OpBuilder builder;
  Location loc;

protected:
  mlir::ModuleOp module;
};

/// Adds functions to the host's module.
std::unique_ptr<Backend> simulatorBackend(mlir::ModuleOp module);
/// Fills an empty module, for assemblePtx().
std::unique_ptr<Backend> nvvmBackend(mlir::ModuleOp module);
void registerNvvm(mlir::DialectRegistry &registry);

/// Reports failures as errors at the module.
std::optional<std::string> assemblePtx(mlir::ModuleOp kernels, StringRef architecture);
/// Replaces the functions of C's math library by calls to libdevice, or by code of our own.
void lowerMath(mlir::ModuleOp kernels);

} // namespace cofactor::gpu
