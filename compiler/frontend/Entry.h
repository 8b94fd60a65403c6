// From the text of a program to the graph of its entry.
#pragma once

#include "compiler/Retype.h"
#include "dialects/cof/Cof.h"
#include "runtime/command/Inputs.h"

namespace cofactor {

struct EntryOptions {
  std::string name = "main";
  /// Each is `path: type`, where the path names a parameter or a part of one.
  std::vector<std::string> retypes;
  /// Supplies compile-time constants, which are removed from it, and the types that annotations leave open.
  Inputs *inputs = nullptr;
  /// Whether the function is about to be called with `inputs`. A parameter that they lack then takes its
  /// default. Otherwise a literal for a parameter without an annotation is a compile-time constant.
  bool willRun = false;
};

struct BuiltGraph {
  mlir::OwningOpRef<mlir::ModuleOp> module;
  /// Rendered diagnostics.
  std::vector<std::string> warnings;
};

/// Throws Error. Needs a large stack: see withLargeStack().
BuiltGraph buildGraph(mlir::MLIRContext &context, const std::string &path, StringRef text,
                      const EntryOptions &options);

class Modules;
struct Module;

/// Implements Source::parametersWithSizes().
TreeDef::Fields declaredParameters(mlir::ModuleOp graph, Modules &modules, Module &file, StringRef name);

/// The leaves of each `path: type`, for a saved graph.
std::vector<Retype> parseRetypes(mlir::MLIRContext &context, ArrayRef<std::string> retypes);

} // namespace cofactor
