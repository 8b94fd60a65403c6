// LLVM's descriptions of CPUs. One takes a millisecond or two to set up, so each is kept for the next
// compilation.
#pragma once

#include "passes/cpu/CpuTarget.h"

namespace llvm {
class TargetMachine;
} // namespace llvm

namespace cofactor {

/// A machine that nothing else uses while this object lives.
class BorrowedMachine {
public:
  /// Throws cofactor::Error.
  explicit BorrowedMachine(const CpuTarget &target);
  ~BorrowedMachine();

  llvm::TargetMachine &operator*() const { return *machine; }

private:
  std::unique_ptr<llvm::TargetMachine> machine;
};

} // namespace cofactor
