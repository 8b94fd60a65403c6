// Which buffers generated code keeps on its stack.
#pragma once

#include "dialects/kernel/Kernel.h"
#include "passes/Targets.h"

namespace cofactor {

/// For a module whose kernels, if it has any for a device, have been lowered.
inline const TargetDescription &targetOf(mlir::ModuleOp module) {
  return module->hasAttr(kernel::messagesName) ? anyGpu : anyCpu;
}

/// The size of a buffer that may go on the stack, or nothing for any other.
inline std::optional<int64_t> stackBytesOf(kernel::AllocOp alloc, const TargetDescription &target) {
  std::optional<int64_t> bytes = alloc.getStaticBytes();
  // A buffer whose size was not yet known when its function was outlined is passed on by its address, and so
  // outlives that function's stack.
  auto isPassedOn = [&](Operation *user) {
    return llvm::isa<kernel::SpillOp>(user) && llvm::cast<kernel::SpillOp>(user).getValue() == alloc;
  };
  bool suits = target.offloadsKernels ? alloc.getSpace() == kernel::Space::Host
                                      : !alloc.getResultIndex() && bytes <= target.largestStackBuffer &&
                                            llvm::none_of(alloc->getUsers(), isPassedOn);
  return suits ? bytes : std::nullopt;
}

} // namespace cofactor
