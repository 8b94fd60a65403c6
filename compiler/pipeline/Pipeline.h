// From an open graph to each later stage, and to code that can be called.
#pragma once

#include "cofactor/function.h"
#include "compiler/Retype.h"
#include "dialects/cof/Cof.h"

namespace cofactor {

// All of these throw cofactor::Error with a rendered diagnostic.

/// A context with the dialects that a compilation needs.
std::unique_ptr<mlir::MLIRContext> makeContext();

/// Reads a saved graph, and infers its shapes again. `file` is for messages.
mlir::OwningOpRef<mlir::ModuleOp> loadGraph(mlir::MLIRContext &context, StringRef text, StringRef file);
/// The text that loadGraph() reads.
std::string saveGraph(mlir::ModuleOp graph);

/// Changes the sizes of those leaves alone, and infers every shape again.
void retype(mlir::ModuleOp graph, ArrayRef<Retype> changes);

struct GraphInterface {
  Signature signature;
  /// What the inputs' sizes must meet besides, such as `m == n`.
  std::vector<std::string> conditions;
};
/// Infers every shape, and describes the entry.
GraphInterface interfaceOf(mlir::ModuleOp graph);

struct CompileOptions {
  /// False is -O0: no rewrites and no fusion.
  bool optimize = true;
  /// The shape of each leaf of the parameters, to specialize to. The inputs must have passed an InputChecker.
  std::optional<std::vector<std::vector<int64_t>>> inputShapes;
  std::string target = "cpu";
  /// LLVM's name for it.
  std::string cpu = "native";
  /// Whether compileForHost() may use the cache on disk.
  bool cache = false;
  /// The oldest GPU that must run the code.
  std::string gpuArch = "sm_75";

  Target chosenTarget() const;
  /// All of `inputShapes` in turn, as `--cof-specialize` takes them.
  std::optional<SmallVector<int64_t>> inputSizes() const;
};

/// From the signature of a graph to that of the code that `options` give. Code for fixed sizes refuses all
/// others.
Signature signatureFor(Signature signature, const CompileOptions &options);

enum class Stage : uint8_t { Optimized, Loops, Ptx, Llvm, Asm };

/// These work on a copy of the graph.
std::string emitStage(mlir::ModuleOp graph, Stage stage, const CompileOptions &options);
Function compileForHost(mlir::ModuleOp graph, const CompileOptions &options);
/// An object file that exports a `cof_library_t` as `PREFIX_library`, and nothing else.
std::string compileToObject(mlir::ModuleOp graph, const CompileOptions &options, const std::string &prefix);
/// The same code in at most `most` files, which are compiled at the same time. They refer to each other by
/// hidden symbols, so they suit only a shared library of their own.
std::vector<std::string> compileToObjects(mlir::ModuleOp graph, const CompileOptions &options,
                                          const std::string &prefix, size_t most);

} // namespace cofactor
