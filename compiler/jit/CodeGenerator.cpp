#include "compiler/jit/CodeGenerator.h"

#include "cofactor/abi.h"
#include "cofactor/error.h"
#include "compiler/jit/Partitions.h"
#include "compiler/pipeline/Timings.h"
#include "dialects/kernel/Kernel.h"
#include "runtime/Room.h"
#include "runtime/execution/LeaveCpu.h"

#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Module.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/IPO/MergeFunctions.h"

#include <future>
#include <thread>

namespace cofactor {

CodeGenerator::CodeGenerator(mlir::ModuleOp lowered, const CpuTarget &target)
    : options(llvmOptionsMutex()), target(target), machine(target),
      context(std::make_unique<llvm::LLVMContext>()) {
  TimedPhase phase("translate-to-llvm");
  module = translate(lowered, *context, *machine);
  if (!module)
    throw Error::plain("internal fault: the program could not be translated to LLVM", ErrorKind::Internal);
  for (llvm::Function &function : *module) {
    function.setDoesNotThrow();
    // Without this, LLVM splits 512-bit vectors on the CPUs where it prefers 256.
    if (!function.isDeclaration())
      function.addFnAttr("min-legal-vector-width", std::to_string(8 * target.vectorBytes));
  }
  // A loop that is too short to be outlined may still have the same tasks several times.
  llvm::MergeFunctionsPass::runOnModule(*module);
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

std::string CodeGenerator::llvmText() && {
  optimize(*module, *machine);
  std::string text;
  llvm::raw_string_ostream(text) << *module;
  return text;
}

static std::string compile(llvm::Module &module, llvm::TargetMachine &machine, bool asText,
                           bool isOptimized = false) {
  if (!isOptimized)
    optimize(module, machine);
  std::optional<std::string> code = emitMachineCode(module, machine, asText);
  if (!code)
    throw Error::plain("LLVM cannot generate code for this machine", ErrorKind::System);
  return std::move(*code);
}

static std::string compileBitcode(const std::string &bitcode, const CpuTarget &target, bool isOptimized) {
  llvm::LLVMContext context;
  context.setDiscardValueNames(true);
  std::unique_ptr<llvm::Module> part = llvm::cantFail(llvm::parseBitcodeFile({bitcode, "cofactor"}, context));
  return compile(*part, *BorrowedMachine(target), false, isOptimized);
}

std::string CodeGenerator::assembly() && { return compile(*module, *machine, true); }

Objects CodeGenerator::objects(size_t most) && {
  TimedPhase phase("machine-code");
  // Each further thread maps a stack and a heap of its own.
  while (most > 1 && !hasRoomFor(most * bytesToCompile))
    most /= 2;
  bool isOptimized = most > 1 && isMostlyOneFunction(*module);
  if (isOptimized) {
    optimize(*module, *machine);
    extractLoops(*module, most);
  }
  // A part for which no thread can be started is compiled here.
  std::vector<std::future<std::string>> others;
  for (std::string &part : partition(*module, most)) {
    auto work = [&, bitcode = std::move(part), cpu = sched_getcpu()] {
      leaveCpu(cpu);
      return compileBitcode(bitcode, target, isOptimized);
    };
    others.push_back(std::async(std::launch::async | std::launch::deferred, std::move(work)));
    // A thread that started on this CPU needs a moment on it to leave.
    std::this_thread::yield();
  }
  Objects objects = {compile(*module, *machine, false, isOptimized)};
  for (std::future<std::string> &other : others)
    objects.push_back(other.get());
  return objects;
}

} // namespace cofactor
