// The steps through LLVM that the code of a CPU and of a GPU both take.
#pragma once

#include "dialects/Names.h"

#include <shared_mutex>

namespace llvm {
class LLVMContext;
class Module;
class TargetMachine;
} // namespace llvm

namespace cofactor {

/// The linker resets LLVM's global options, so it takes this alone, and each code generator takes it shared.
std::shared_mutex &llvmOptionsMutex();

/// Null if `lowered` holds more than the LLVM and NVVM dialects.
std::unique_ptr<llvm::Module> translate(mlir::ModuleOp lowered, llvm::LLVMContext &context,
                                        llvm::TargetMachine &machine);
/// Runs the passes of `first`, which is empty or ends with a comma, and then the ones that all code needs.
void optimize(llvm::Module &module, llvm::TargetMachine &machine, StringRef first = "");
std::optional<std::string> emitMachineCode(llvm::Module &module, llvm::TargetMachine &machine, bool asText);

} // namespace cofactor
