// From the LLVM dialect to machine code.
#pragma once

#include "dialects/Names.h"
#include "passes/cpu/CpuTarget.h"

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

  std::string llvmText() const;
  /// Either of these uses the module up.
  std::string assembly() &&;
  std::string object() &&;

private:
  void optimize();
  std::string emit(bool asText);

  std::unique_ptr<llvm::TargetMachine> machine;
  std::unique_ptr<llvm::LLVMContext> context;
  std::unique_ptr<llvm::Module> module;
};

} // namespace cofactor
