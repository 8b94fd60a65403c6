#include "passes/cpu/math/ExpandMath.h"

#include "dialects/kernel/Kernel.h"
#include "passes/cpu/Shuffles.h"
#include "passes/cpu/math/Elementary.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <fmt/format.h>

namespace cofactor {

namespace func = mlir::func;
namespace math = mlir::math;
namespace vec = mlir::vector;

namespace {

/// C's name for an elementary function on doubles.
StringRef libraryName(Operation *op) {
  return llvm::isa<math::PowFOp>(op) ? "pow" : op->getName().stripDialect();
}

Value call(mlir::OpBuilder &builder, Operation *op, const std::string &name, ValueRange arguments) {
  auto module = op->getParentOfType<mlir::ModuleOp>();
  auto callee = module.lookupSymbol<func::FuncOp>(name);
  if (!callee) {
    auto atStart = mlir::OpBuilder::atBlockBegin(module.getBody());
    callee = func::FuncOp::create(atStart, op->getLoc(), name,
                                  builder.getFunctionType(arguments.getTypes(), arguments[0].getType()));
    callee.setPrivate();
  }
  return func::CallOp::create(builder, op->getLoc(), callee, arguments).getResult(0);
}

/// Calls the library on one register, or one lane, at a time.
Value callLibrary(mlir::OpBuilder &builder, Operation *op, const CpuTarget &target) {
  Location loc = op->getLoc();
  mlir::Type element = mlir::getElementTypeOrSelf(op->getResult(0));
  std::string name = libraryName(op).str() + (element.isF32() ? "f" : "");
  auto type = llvm::dyn_cast<mlir::VectorType>(op->getResult(0).getType());
  if (!type)
    return call(builder, op, name, op->getOperands());

  int64_t width = type.getNumElements(), lanes = 8 * target.vectorBytes / element.getIntOrFloatBitWidth();
  // The x86 vector ABI names the instruction set, the lanes and the arguments.
  std::string vectorName = fmt::format("_ZGV{}N{}{}_{}",
                                       target.vectorBytes == 64   ? 'e'
                                       : target.vectorBytes == 32 ? 'd'
                                                                  : 'b',
                                       lanes, std::string(op->getNumOperands(), 'v'), name);
  if (target.hasLibmvec && libmvecHas(vectorName))
    return inRegisters(builder, loc, lanes, op->getOperands(),
                       [&](ValueRange pieces) { return call(builder, op, vectorName, pieces); });
  SmallVector<Value> elements;
  for (int64_t i = 0; i < width; ++i)
    elements.push_back(
        call(builder, op, name, llvm::map_to_vector(op->getOperands(), [&](Value operand) -> Value {
               return vec::ExtractOp::create(builder, loc, operand, i);
             })));
  return vec::FromElementsOp::create(builder, loc, type, elements);
}

} // namespace

void expandMath(Operation *root, const CpuTarget &target) {
  SmallVector<Operation *> ops;
  root->walk([&](Operation *op) {
    if (llvm::isa<math::MathDialect>(op->getDialect()))
      ops.push_back(op);
  });
  // Backwards, so that each op can still see what its operand is.
  for (Operation *op : llvm::reverse(ops)) {
    mlir::OpBuilder builder(op);
    Value value = expandElementary(builder, op, target);
    if (!value && kernel::isElementaryFunction(op))
      value = callLibrary(builder, op, target);
    if (value) {
      op->getResult(0).replaceAllUsesWith(value);
      op->erase();
    }
  }
}

} // namespace cofactor
