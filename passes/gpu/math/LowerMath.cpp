// The functions of C's math library on a GPU. Most are calls to libdevice, apart from those where it would
// break a promise that the CPU keeps. test/conformance/cases/elementary.cof holds each to its bound on every
// target.
#include "passes/cpu/math/Elementary.h"
#include "passes/gpu/Backend.h"
#include "passes/gpu/math/Functions.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace cofactor::gpu {

using namespace kernel;
namespace func = mlir::func;
namespace math = mlir::math;

namespace {

/// C's name for the function on doubles, or nothing if the op is an instruction.
StringRef libraryName(Operation *op) {
  if (auto call = llvm::dyn_cast<LibmOp>(op))
    return call.getFunction();
  if (!isElementaryFunction(op))
    return "";
  return llvm::isa<math::PowFOp>(op) ? "pow" : op->getName().stripDialect();
}

class MathLowering {
public:
  explicit MathLowering(mlir::ModuleOp kernels) : kernels(kernels), symbols(kernels) {}

  void lowerAllIn(Operation *root) {
    SmallVector<Operation *> ops;
    root->walk([&](Operation *op) {
      if (!libraryName(op).empty())
        ops.push_back(op);
    });
    for (Operation *op : ops) {
      op->getResult(0).replaceAllUsesWith(lower(op));
      op->erase();
    }
  }

private:
  Value lower(Operation *op) {
    Emitter e(mlir::OpBuilder(op), op->getLoc());
    StringRef name = libraryName(op);
    // libdevice's are not exact at powers of their bases, so that floor(log2(8.0)) would be 2.
    if (name == "log2" || name == "log10")
      return expandElementary(e.builder, op, {anyGpu, "", "", "", /*hasFma=*/true});
    // In f32, lgamma has few digits for negative arguments, and fmod takes an approximate quotient that PTX
    // does not bound for a subnormal divisor.
    Scalars operands = e.wrap(op->getOperands());
    DType dtype = operands[0].dtype;
    if (name == "lgamma" || name == "fmod")
      for (Scalar &operand : operands)
        operand = operand.as(DType::F64);
    return call(name, operands).as(dtype).value;
  }

  Scalar call(StringRef name, Index operands) {
    if (name == "pow")
      return callOwn(name, operands, [](Index x) { return accuratePower(x[0], x[1]); });
    if (name == "lgamma")
      return callOwn(name, operands,
                     [&](Index x) { return accurateLogGamma(x[0], [&] { return callLibdevice(name, x); }); });
    return callLibdevice(name, operands);
  }

  Scalar callLibdevice(StringRef name, Index operands) {
    return callOf(declared("__nv_" + name, operands), operands);
  }

  /// These are too long to repeat at each use.
  Scalar callOwn(StringRef name, Index operands, llvm::function_ref<Scalar(Index)> body) {
    func::FuncOp function = declared("cofactor_" + name, operands);
    if (function.isDeclaration()) {
      Emitter e(mlir::OpBuilder::atBlockEnd(function.addEntryBlock()), function.getLoc());
      function->setAttr("llvm.linkage",
                        e.builder.getAttr<mlir::LLVM::LinkageAttr>(mlir::LLVM::Linkage::Internal));
      func::ReturnOp::create(e.builder, e.loc, body(e.wrap(function.getArguments())).value);
      lowerAllIn(function);
    }
    return callOf(function, operands);
  }

  /// `stem` names the function on doubles.
  func::FuncOp declared(const llvm::Twine &stem, Index operands) {
    std::string name = (stem + (operands[0].dtype == DType::F32 ? "f" : "")).str();
    auto function = symbols.lookup<func::FuncOp>(name);
    if (!function) {
      SmallVector<mlir::Type> types(operands.size(), operands[0].value.getType());
      function = func::FuncOp::create(kernels.getLoc(), name,
                                      mlir::FunctionType::get(kernels.getContext(), types, types[0]));
      function.setPrivate();
      symbols.insert(function, kernels.getBody()->begin());
    }
    return function;
  }

  static Scalar callOf(func::FuncOp callee, Index operands) {
    Emitter &e = *operands[0].emitter;
    return e.wrap(func::CallOp::create(e.builder, e.loc, callee, valuesOf(operands)).getResult(0));
  }

  mlir::ModuleOp kernels;
  mlir::SymbolTable symbols;
};

} // namespace

void lowerMath(mlir::ModuleOp kernels) { MathLowering(kernels).lowerAllIn(kernels); }

} // namespace cofactor::gpu
