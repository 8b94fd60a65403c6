#include "passes/ModulePass.h"

namespace cofactor {

static thread_local std::exception_ptr thrown;

std::exception_ptr ModulePass::takeException() { return std::exchange(thrown, nullptr); }

void ModulePass::runOnOperation() {
  try {
    runOnModule();
  } catch (const std::exception &error) {
    thrown = std::current_exception();
    signalPassFailure();
    // A tool that does not take the exception still shows why the pass failed.
    mlir::emitError(getOperation().getLoc(), error.what());
  }
}

} // namespace cofactor
