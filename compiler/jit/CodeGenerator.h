// From the LLVM dialect to machine code.
#pragma once

#include "compiler/jit/Machines.h"
#include "passes/llvm/LlvmSteps.h"

namespace cofactor {

/// The contents of object files that are linked together.
using Objects = std::vector<std::string>;

/// Translates and optimizes a module. Throws cofactor::Error.
class CodeGenerator {
public:
  CodeGenerator(mlir::ModuleOp lowered, const CpuTarget &target);
  ~CodeGenerator();

  /// Hides the entry behind a `cof_library_t` of that name.
  void exportLibrary(const std::string &symbol, const std::string &description);

  // Each of these uses the module up.

  std::string llvmText() &&;
  std::string assembly() &&;
  /// At most that many objects, each of which a thread of its own has compiled.
  Objects objects(size_t most) &&;

private:
  std::shared_lock<std::shared_mutex> options;
  CpuTarget target;
  BorrowedMachine machine;
  std::unique_ptr<llvm::LLVMContext> context;
  std::unique_ptr<llvm::Module> module;
};

} // namespace cofactor
