// A graph whose shapes are inferred, from a `.cof` file or a saved graph.
#pragma once

#include "compiler/frontend/Entry.h"

namespace cofactor {

class Program {
public:
  /// A path that ends in `.mlir` holds a saved graph. `options.name` may be empty: it then means `main`, or
  /// the entry that was saved. Throws Error.
  static Program load(const std::string &path, EntryOptions options);

  mlir::ModuleOp graph() const { return *built.module; }
  const std::vector<std::string> &warnings() const { return built.warnings; }

private:
  std::unique_ptr<mlir::MLIRContext> context = makeContext();
  BuiltGraph built;
};

/// Runs `work` on a thread whose stack holds the deepest program that the frontend accepts, and passes on
/// what it throws.
void withLargeStack(llvm::function_ref<void()> work);

} // namespace cofactor
