// Saving and loading open graphs.
#include "cofactor/error.h"
#include "compiler/pipeline/AccessGuards.h"
#include "compiler/pipeline/Pipeline.h"
#include "dialects/cof/Diagnostics.h"

#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"

#include <set>

namespace cofactor {

/// MLIR's parser recurses without a limit, and would overflow the stack.
static bool nestsTooDeeply(StringRef text) {
  constexpr int deepest = 4000;
  int depth = 0;
  for (size_t i = 0; i < text.size() && depth <= deepest; ++i) {
    if (text[i] == '"')
      for (++i; i < text.size() && text[i] != '"'; ++i)
        i += text[i] == '\\';
    else
      depth = std::max(depth + StringRef("([{").contains(text[i]) - StringRef(")]}").contains(text[i]), 0);
  }
  return depth > deepest;
}

mlir::OwningOpRef<mlir::ModuleOp> loadGraph(mlir::MLIRContext &context, StringRef text, StringRef file) {
  auto refusal = [&](const std::string &why) {
    return Error(file.str() + ": error: " + why, ErrorKind::Input, why);
  };
  // The version comes first, since a later format may not even parse.
  size_t mark = text.find((graphVersionAttr + " = ").str());
  StringRef digits = mark == StringRef::npos ? "" : text.drop_front(mark + graphVersionAttr.size() + 3);
  int64_t version = 0;
  if (digits.consumeInteger(10, version) || version < 1 || text.starts_with("ML\xEFR") ||
      nestsTooDeeply(text))
    throw refusal("this is not a saved graph; `cofactor compile --emit graph` writes one");
  if (version > graphVersion)
    throw refusal(fmt::format("this graph has format version {}, but this release reads only up to {}",
                              version, graphVersion));

  std::optional<Error> problem;
  mlir::OwningOpRef<mlir::ModuleOp> graph;
  auto passes = [&](llvm::function_ref<mlir::LogicalResult()> step) {
    mlir::ScopedDiagnosticHandler handler(&context, [&](mlir::Diagnostic &diagnostic) {
      if (!problem)
        problem = errorAt({}, diagnostic.getLocation(), "the saved graph is damaged: " + diagnostic.str(),
                          ErrorKind::Input);
    });
    return mlir::succeeded(step());
  };
  auto parse = [&] {
    graph = mlir::parseSourceString<mlir::ModuleOp>(text.str(), &context, file);
    return mlir::success(static_cast<bool>(graph));
  };
  if (!passes(parse))
    throw problem.value_or(refusal("the saved graph is damaged"));
  if (!llvm::hasSingleElement(*graph->getBody()))
    throw refusal("the saved graph is damaged: it must hold one function");
  interfaceOf(*graph);
  // Inference has replaced the written types, which may have hidden a wrong rank.
  if (!passes([&] { return mlir::verify(*graph); }))
    throw problem.value_or(refusal("the saved graph is damaged"));
  guardAccesses(entryOf(*graph));
  interfaceOf(*graph);
  return graph;
}

std::string saveGraph(mlir::ModuleOp graph) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  graph.print(stream, mlir::OpPrintingFlags().enableDebugInfo());
  return text;
}

} // namespace cofactor
