// A graph whose shapes are inferred, from a `.cof` file or a saved graph.
#pragma once

#include "compiler/frontend/Entry.h"
#include "compiler/pipeline/Pipeline.h"

namespace cofactor {

class Program {
public:
  /// A path that ends in `.mlir` holds a saved graph. `options.name` may be empty: it then means `main`, or
  /// the entry that was saved. Throws Error.
  static Program load(const std::string &path, EntryOptions options);
  /// The same, for the contents of such a file.
  static Program parse(StringRef text, const std::string &path, EntryOptions options);
  /// `fill` adds a function to an empty module, and gives its warnings.
  static Program build(llvm::function_ref<std::vector<std::string>(mlir::ModuleOp)> fill);

  mlir::ModuleOp graph() const { return *built.module; }
  const std::vector<std::string> &warnings() const { return built.warnings; }

private:
  std::unique_ptr<mlir::MLIRContext> context = makeContext();
  BuiltGraph built;
};

/// Without a call, an input can serve only as a constant or as a type. Throws Error if one that is left names
/// no parameter.
void requireParameters(const Signature &signature, const Inputs &inputs);

/// Runs `work` on a thread whose stack holds the deepest program that the frontend accepts, and passes on
/// what it throws.
void withLargeStack(llvm::function_ref<void()> work);

} // namespace cofactor
