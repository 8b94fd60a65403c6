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

/// C's name for the function on doubles, or nothing if the op is an instruction.
StringRef libraryName(Operation *op) {
  if (llvm::isa<math::PowFOp>(op))
    return "pow";
  bool isCall = llvm::isa<math::SinOp, math::CosOp, math::TanOp, math::AsinOp, math::AcosOp, math::AtanOp,
                          math::Atan2Op, math::SinhOp, math::CoshOp, math::AsinhOp, math::AcoshOp,
                          math::AtanhOp, math::ErfOp, math::ErfcOp>(op);
  return isCall ? op->getName().stripDialect() : "";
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

  int64_t width = type.getNumElements(),
          lanes = target.hasLibmvec ? 8 * target.vectorBytes / element.getIntOrFloatBitWidth() : 1;
  // The x86 vector ABI names the instruction set, the lanes and the arguments.
  if (lanes > 1)
    name = fmt::format("_ZGV{}N{}{}_{}",
                       target.vectorBytes == 64   ? 'e'
                       : target.vectorBytes == 32 ? 'd'
                                                  : 'b',
                       lanes, std::string(op->getNumOperands(), 'v'), name);
  if (lanes > 1)
    return inRegisters(builder, loc, lanes, op->getOperands(),
                       [&](ValueRange pieces) { return call(builder, op, name, pieces); });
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
    Value value =
        libraryName(op).empty() ? expandElementary(builder, op, target) : callLibrary(builder, op, target);
    if (value) {
      op->getResult(0).replaceAllUsesWith(value);
      op->erase();
    }
  }
}

} // namespace cofactor
