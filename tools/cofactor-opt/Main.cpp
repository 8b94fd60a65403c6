// mlir-opt, with Cofactor's dialects, passes and pipelines.
#include "passes/Passes.h"

#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  cofactor::registerDialects(registry);
  cofactor::registerPasses();
  mlir::registerTransformsPasses();
  return mlir::asMainReturnCode(mlir::MlirOptMain(argc, argv, "Cofactor's optimizer driver\n", registry));
}
