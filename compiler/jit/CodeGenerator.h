// From the LLVM dialect to machine code.
#pragma once

#include "dialects/Names.h"
#include "passes/cpu/CpuTarget.h"

#include <shared_mutex>

namespace llvm {
class LLVMContext;
class Module;
class TargetMachine;
} // namespace llvm

namespace cofactor {

/// Translates and optimizes a module. Throws cofactor::Error.
class CodeGenerator {
public:
  CodeGenerator(mlir::ModuleOp lowered, const CpuTarget &target);
  ~CodeGenerator();

  /// Hides the entry behind a `cof_library_t` of that name.
  void exportLibrary(const std::string &symbol, const std::string &description);
  std::string llvmText() const;
  /// Either of these uses the module up.
  std::string assembly() &&;
  std::string object() &&;

private:
  void optimize();
  std::string emit(bool asText);

  std::shared_lock<std::shared_mutex> options;
  std::unique_ptr<llvm::TargetMachine> machine;
  std::unique_ptr<llvm::LLVMContext> context;
  std::unique_ptr<llvm::Module> module;
};

/// The linker resets LLVM's global options, so it takes this alone, and each code generator takes it shared.
std::shared_mutex &llvmOptionsMutex();

} // namespace cofactor
