#include "compiler/pipeline/Faults.h"

#include "cofactor/error.h"
#include "dialects/cof/Diagnostics.h"

namespace cofactor {

void runOrThrow(mlir::MLIRContext &context, mlir::ModuleOp graph,
                llvm::function_ref<mlir::LogicalResult()> step) {
  std::string text;
  mlir::ScopedDiagnosticHandler handler(&context, [&](mlir::Diagnostic &diagnostic) {
    if (text.empty() && diagnostic.getSeverity() == mlir::DiagnosticSeverity::Error)
      text = renderDiagnostic(graph, diagnostic.getLocation(), "error", diagnostic.str());
  });
  if (mlir::failed(step()))
    throw text.empty() ? Error::plain("internal fault: a pass failed without saying why") : Error(text);
}

} // namespace cofactor
