#include "compiler/pipeline/Pipeline.h"

#include "cofactor/error.h"
#include "cofactor/threads.h"
#include "compiler/jit/CodeGenerator.h"
#include "compiler/jit/Jit.h"
#include "compiler/pipeline/Caching.h"
#include "compiler/pipeline/Faults.h"
#include "compiler/pipeline/Timings.h"
#include "passes/Passes.h"
#include "runtime/Binding.h"
#include "runtime/Room.h"
#include "runtime/library/Description.h"

#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"

#include <mutex>

namespace cofactor {

std::unique_ptr<mlir::MLIRContext> makeContext() {
  // Where malloc fails, LLVM would end the process. This makes it fail as its `new` does.
  static std::once_flag once;
  std::call_once(once, [] {
    llvm::install_bad_alloc_error_handler([](void *, const char *, bool) { throw std::bad_alloc(); });
  });
  requireRoomToCompile();
  // Only the graph's dialect can be parsed. The passes bring the others.
  mlir::DialectRegistry registry;
  mlir::registerBuiltinDialectTranslation(registry);
  mlir::registerLLVMDialectTranslation(registry);
  auto context = std::make_unique<mlir::MLIRContext>(registry, mlir::MLIRContext::Threading::DISABLED);
  context->printOpOnDiagnostic(false);
  context->loadDialect<cof::CofDialect>();
  return context;
}

Target CompileOptions::chosenTarget() const {
  if (std::optional<Target> known = targetNamed(target))
    return *known;
  throw Error::plain(fmt::format("there is no target `{}`; choose from cpu, cuda, cuda-sim", target));
}

static CpuTarget cpuFor(const CompileOptions &options) {
  std::optional<CpuTarget> target = CpuTarget::find(options.cpu);
  if (!target)
    throw Error::plain(
        options.cpu == "native"
            ? "LLVM does not know this machine's CPU"
            : fmt::format("there is no CPU `{}` of 64 bits; give `native` or one of LLVM's names, such as "
                          "`x86-64-v2`, `x86-64-v3`, `x86-64-v4`, `znver4` or `neoverse-n1`",
                          options.cpu));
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
  cpuFor(options);
  mlir::OwningOpRef<mlir::ModuleOp> copy = graph.clone();
  mlir::PassManager passes(graph.getContext());
  passes.enableVerifier(std::getenv("COFACTOR_VERIFY") != nullptr);
  timePasses(passes);
  auto runPasses = [&] {
    size_t ops = 0;
    copy->walk([&](Operation *) { ++ops; });
    requireRoomToCompile(ops);
    runOrThrow(*graph.getContext(), graph, [&] { return passes.run(*copy); });
    passes.clear();
  };
  addGraphPasses(passes, options.optimize, options.inputSizes());
  runPasses();
  Target target = options.chosenTarget();
  if (stage >= Stage::Loops)
    target == Target::Cpu ? addLoopPasses(passes, options.optimize, options.cpu)
                          : addDevicePasses(passes, options.optimize);
  runPasses();
  if (stage >= Stage::Ptx && target != Target::Cpu)
    passes.addPass(createLowerKernels({options.gpuArch, target == Target::CudaSim}));
  if (stage >= Stage::Llvm)
    addLlvmPasses(passes, options.cpu);
  runPasses();
  return copy;
}

std::string emitStage(mlir::ModuleOp graph, Stage stage, const CompileOptions &options) {
  if (stage == Stage::Ptx && options.chosenTarget() != Target::Cuda)
    throw Error::plain("only the target `cuda` has PTX");
  mlir::OwningOpRef<mlir::ModuleOp> module = lowered(graph, stage, options);
  if (stage == Stage::Ptx)
    return (*module)->getAttrOfType<mlir::StringAttr>(kernel::ptxName).str();
  if (stage >= Stage::Llvm) {
    CodeGenerator code(*module, cpuFor(options));
    return stage == Stage::Llvm ? std::move(code).llvmText() : std::move(code).assembly();
  }
  (*module)->removeAttr("cof.sources");
  std::string text;
  llvm::raw_string_ostream(text) << *module << "\n";
  return text;
}

static LibraryDescription describe(Signature signature, const CompileOptions &options,
                                   const CpuTarget &target) {
  return {std::move(signature), options.target, target.cpu, target.enabledFeatures};
}

Signature signatureFor(Signature signature, const CompileOptions &options) {
  return options.inputShapes ? withShapes(std::move(signature), *options.inputShapes) : signature;
}

Function compileForHost(mlir::ModuleOp graph, const CompileOptions &options) {
  CpuTarget target = cpuFor(options);
  if (options.cpu != "native")
    throw Error::plain(
        "code that runs at once is for this machine's CPU; only a compiled file can be for another");
  auto compile = [&] {
    return CodeGenerator(*lowered(graph, Stage::Asm, options), target).objects(threadCount());
  };
  Objects objects = options.cache ? cachedObjects(graph, options, target, compile) : compile();
  TimedPhase phase("link");
  return linkInProcess(objects, target, signatureFor(interfaceOf(graph).signature, options),
                       options.chosenTarget());
}

std::vector<std::string> compileToObjects(mlir::ModuleOp graph, const CompileOptions &given,
                                          const std::string &prefix, size_t most) {
  // A GPU's host program only launches kernels, and is often compiled on another machine than it runs on.
  CompileOptions options = given;
  if (options.chosenTarget() == Target::Cuda && options.cpu == "native")
    options.cpu = StringRef(cpuFor(given).triple).starts_with("x86_64") ? "x86-64" : "generic";
  CpuTarget target = cpuFor(options);
  mlir::OwningOpRef<mlir::ModuleOp> module = lowered(graph, Stage::Asm, options);
  LibraryDescription description =
      describe(signatureFor(interfaceOf(graph).signature, options), options, target);
  if (auto routines = (*module)->getAttrOfType<mlir::ArrayAttr>(kernel::routinesName))
    for (StringRef routine : routines.getAsValueRange<mlir::StringAttr>())
      description.routines.push_back(routine.str());
  CodeGenerator code(*module, target);
  code.exportLibrary(prefix + "_library", description.serialize());
  return std::move(code).objects(most);
}

std::string compileToObject(mlir::ModuleOp graph, const CompileOptions &options, const std::string &prefix) {
  return std::move(compileToObjects(graph, options, prefix, 1).front());
}

} // namespace cofactor
