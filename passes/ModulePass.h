// The base class of all our passes.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

#include <exception>

namespace cofactor {

/// MLIR is not written for exceptions, so none may unwind through the pass manager. This catches what a pass
/// throws, and makes the pass fail in the usual way.
class ModulePass : public mlir::OperationPass<mlir::ModuleOp> {
public:
  /// Hands over what the last pass on this thread threw, or null, so that the caller can throw it again.
  static std::exception_ptr takeException();

protected:
  using OperationPass::OperationPass;

  virtual void runOnModule() = 0;

private:
  void runOnOperation() final;
};

} // namespace cofactor
