#include "compiler/pipeline/Faults.h"

#include "cofactor/error.h"
#include "dialects/cof/Diagnostics.h"
#include "passes/ModulePass.h"

namespace cofactor {

void runOrThrow(mlir::MLIRContext &context, mlir::ModuleOp graph,
                llvm::function_ref<mlir::LogicalResult()> step) {
  std::optional<Error> first;
  mlir::ScopedDiagnosticHandler handler(&context, [&](mlir::Diagnostic &diagnostic) {
    if (!first && diagnostic.getSeverity() == mlir::DiagnosticSeverity::Error)
      first = errorAt(graph, diagnostic.getLocation(), diagnostic.str());
  });
  if (mlir::succeeded(step()))
    return;
  if (std::exception_ptr thrown = ModulePass::takeException())
    std::rethrow_exception(thrown);
  throw first.value_or(Error::plain("internal fault: a pass failed without saying why", ErrorKind::Internal));
}

} // namespace cofactor
