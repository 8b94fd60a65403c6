#include "passes/shape/GraphPass.h"

namespace cofactor {

using namespace cof;

FuncOp entryIn(mlir::ModuleOp module, GraphState state) {
  FuncOp function = entryOf(module);
  if (!function)
    mlir::emitError(module.getLoc(), "the module holds no graph");
  else if (state == GraphState::Open && function.getFixed())
    mlir::emitError(function.getLoc(),
                    "this graph's shapes are fixed already: use the one from `--emit graph`");
  else if (state == GraphState::Fixed && !function.getFixed())
    mlir::emitError(function.getLoc(), "this graph is open: run `--cof-fix-shapes` first");
  else
    return function;
  return {};
}

} // namespace cofactor
