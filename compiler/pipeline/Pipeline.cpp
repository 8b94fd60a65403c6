#include "compiler/pipeline/Pipeline.h"

#include "cofactor/error.h"
#include "compiler/jit/CodeGenerator.h"
#include "compiler/jit/Jit.h"
#include "compiler/pipeline/Faults.h"
#include "passes/Passes.h"

#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"

namespace cofactor {

std::unique_ptr<mlir::MLIRContext> makeContext() {
  // Only the graph's dialect can be parsed. The passes bring the others.
  mlir::DialectRegistry registry;
  mlir::registerBuiltinDialectTranslation(registry);
  mlir::registerLLVMDialectTranslation(registry);
  auto context = std::make_unique<mlir::MLIRContext>(registry, mlir::MLIRContext::Threading::DISABLED);
  context->printOpOnDiagnostic(false);
  context->loadDialect<cof::CofDialect>();
  return context;
}

static const std::string hostCpu = "native";

static CpuTarget hostTarget() {
  std::optional<CpuTarget> target = CpuTarget::find(hostCpu);
  if (!target)
    throw Error::plain("LLVM does not know this machine's CPU");
  return *target;
}

std::optional<SmallVector<int64_t>> CompileOptions::inputSizes() const {
  if (!inputShapes)
    return std::nullopt;
  SmallVector<int64_t> sizes;
  for (const std::vector<int64_t> &shape : *inputShapes)
    llvm::append_range(sizes, shape);
  return sizes;
}

/// A copy of the graph, taken as far as `stage` or the LLVM dialect.
static mlir::OwningOpRef<mlir::ModuleOp> lowered(mlir::ModuleOp graph, Stage stage,
                                                 const CompileOptions &options) {
  mlir::PassManager passes(graph.getContext());
  passes.enableVerifier(std::getenv("COFACTOR_VERIFY") != nullptr);
  addGraphPasses(passes, options.optimize, options.inputSizes());
  if (stage >= Stage::Loops)
    addLoopPasses(passes, options.optimize, hostCpu);
  if (stage >= Stage::Llvm)
    addLlvmPasses(passes, hostCpu);
  mlir::OwningOpRef<mlir::ModuleOp> copy = graph.clone();
  runOrThrow(*graph.getContext(), graph, [&] { return passes.run(*copy); });
  return copy;
}

std::string emitStage(mlir::ModuleOp graph, Stage stage, const CompileOptions &options) {
  mlir::OwningOpRef<mlir::ModuleOp> module = lowered(graph, stage, options);
  if (stage >= Stage::Llvm) {
    CodeGenerator code(*module, hostTarget());
    return stage == Stage::Llvm ? code.llvmText() : std::move(code).assembly();
  }
  (*module)->removeAttr("cof.sources");
  std::string text;
  llvm::raw_string_ostream(text) << *module << "\n";
  return text;
}

Function compileForHost(mlir::ModuleOp graph, const CompileOptions &options) {
  Signature signature = interfaceOf(graph).signature;
  // Code for fixed sizes must refuse all others.
  if (options.inputShapes) {
    auto shape = options.inputShapes->begin();
    for (Parameter &parameter : signature.parameters)
      for (LeafType &leaf : parameter.leaves)
        llvm::transform(*shape++, leaf.dims.begin(), [](int64_t size) { return std::to_string(size); });
  }
  CpuTarget target = hostTarget();
  std::string object = CodeGenerator(*lowered(graph, Stage::Asm, options), target).object();
  return linkInProcess(object, target, std::move(signature));
}

} // namespace cofactor
