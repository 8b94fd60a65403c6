#include "compiler/jit/CodeGenerator.h"

#include "cofactor/abi.h"
#include "cofactor/error.h"
#include "compiler/pipeline/Timings.h"
#include "dialects/kernel/Kernel.h"

#include "llvm/IR/Constants.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Target/TargetMachine.h"

namespace cofactor {

CodeGenerator::CodeGenerator(mlir::ModuleOp lowered, const CpuTarget &target)
    : options(llvmOptionsMutex()), context(std::make_unique<llvm::LLVMContext>()) {
  TimedPhase phase("llvm-optimize");
  llvm::Triple triple(target.triple);
  std::string problem;
  const llvm::Target *backend = llvm::TargetRegistry::lookupTarget(triple, problem);
  if (!backend)
    throw Error::plain(problem);
  machine.reset(backend->createTargetMachine(triple, target.cpu, target.features, {}, llvm::Reloc::PIC_,
                                             llvm::CodeModel::Small, llvm::CodeGenOptLevel::Default));
  module = translate(lowered, *context, *machine);
  if (!module)
    throw Error::plain("internal fault: the program could not be translated to LLVM");
  for (llvm::Function &function : *module) {
    function.setDoesNotThrow();
    // Without this, LLVM splits 512-bit vectors on the CPUs where it prefers 256.
    if (!function.isDeclaration())
      function.addFnAttr("min-legal-vector-width", std::to_string(8 * target.vectorBytes));
  }
  // An unrolled loop has the same tasks over and over.
  optimize(*module, *machine, "mergefunc,");
}

CodeGenerator::~CodeGenerator() = default;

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
  TimedPhase phase("machine-code");
  std::optional<std::string> code = emitMachineCode(*module, *machine, asText);
  if (!code)
    throw Error::plain("LLVM cannot generate code for this machine");
  return std::move(*code);
}

std::string CodeGenerator::assembly() && { return emit(true); }

std::string CodeGenerator::object() && { return emit(false); }

} // namespace cofactor
