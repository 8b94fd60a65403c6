#include "compiler/jit/CodeGenerator.h"

#include "cofactor/abi.h"
#include "cofactor/error.h"
#include "dialects/kernel/Kernel.h"

#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Target/TargetMachine.h"

namespace cofactor {

std::shared_mutex &llvmOptionsMutex() {
  static std::shared_mutex mutex;
  return mutex;
}

CodeGenerator::CodeGenerator(mlir::ModuleOp lowered, const CpuTarget &target)
    : options(llvmOptionsMutex()), context(std::make_unique<llvm::LLVMContext>()) {
  llvm::Triple triple(target.triple);
  std::string problem;
  const llvm::Target *backend = llvm::TargetRegistry::lookupTarget(triple, problem);
  if (!backend)
    throw Error::plain(problem);
  machine.reset(backend->createTargetMachine(triple, target.cpu, target.features, {}, llvm::Reloc::PIC_,
                                             llvm::CodeModel::Small, llvm::CodeGenOptLevel::Default));
  context->setDiscardValueNames(true);
  // Source locations have done their job, and would become debug information.
  mlir::Location nowhere = mlir::UnknownLoc::get(lowered.getContext());
  lowered.walk([&](Operation *op) { op->setLoc(nowhere); });
  module = mlir::translateModuleToLLVMIR(lowered, *context, "cofactor");
  if (!module)
    throw Error::plain("internal fault: the program could not be translated to LLVM");
  module->setTargetTriple(triple);
  module->setDataLayout(machine->createDataLayout());
  for (llvm::Function &function : *module) {
    function.setDoesNotThrow();
    // Without this, LLVM splits 512-bit vectors on the CPUs where it prefers 256.
    if (!function.isDeclaration())
      function.addFnAttr("min-legal-vector-width", std::to_string(8 * target.vectorBytes));
  }
  optimize();
}

CodeGenerator::~CodeGenerator() = default;

/// The code is vectorized already. What is left is to unroll small loops, so that small buffers become
/// registers.
void CodeGenerator::optimize() {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(machine.get());
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);

  llvm::ModulePassManager passes;
  llvm::cantFail(builder.parsePassPipeline(
      passes, "function(early-cse,simplifycfg,loop(loop-rotate,loop-unroll-full),sroa,early-cse<memssa>,"
              "instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(licm),adce),globaldce"));
  passes.run(*module, modules);
}

void CodeGenerator::exportLibrary(const std::string &symbol, const std::string &description) {
  auto global = [&](llvm::Constant *value, llvm::GlobalValue::LinkageTypes linkage, const std::string &name) {
    return new llvm::GlobalVariable(*module, value->getType(), true, linkage, value, name);
  };
  auto number = [&](int64_t value) {
    return llvm::ConstantInt::get(llvm::Type::getInt64Ty(*context), value);
  };
  llvm::Function *entry = module->getFunction(kernel::entrySymbol);
  entry->setLinkage(llvm::GlobalValue::InternalLinkage);
  llvm::Constant *fields[] = {llvm::ConstantDataArray::getString(*context, COF_LIBRARY_MAGIC, false),
                              number(COF_LIBRARY_VERSION), number(COF_ABI_VERSION),
                              global(llvm::ConstantDataArray::getString(*context, description),
                                     llvm::GlobalValue::PrivateLinkage, ""),
                              entry};
  global(llvm::ConstantStruct::getAnon(fields), llvm::GlobalValue::ExternalLinkage, symbol);
}

std::string CodeGenerator::llvmText() const {
  std::string text;
  llvm::raw_string_ostream(text) << *module;
  return text;
}

std::string CodeGenerator::emit(bool asText) {
  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  {
    llvm::legacy::PassManager passes;
    if (machine->addPassesToEmitFile(passes, stream, nullptr,
                                     asText ? llvm::CodeGenFileType::AssemblyFile
                                            : llvm::CodeGenFileType::ObjectFile))
      throw Error::plain("LLVM cannot generate code for this machine");
    passes.run(*module);
  }
  return std::string(bytes);
}

std::string CodeGenerator::assembly() && { return emit(true); }

std::string CodeGenerator::object() && { return emit(false); }

} // namespace cofactor
