// From the LLVM dialect to machine code.
#pragma once

#include "passes/cpu/CpuTarget.h"
#include "passes/llvm/LlvmSteps.h"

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
  std::string emit(bool asText);

  std::shared_lock<std::shared_mutex> options;
  std::unique_ptr<llvm::TargetMachine> machine;
  std::unique_ptr<llvm::LLVMContext> context;
  std::unique_ptr<llvm::Module> module;
};

} // namespace cofactor
