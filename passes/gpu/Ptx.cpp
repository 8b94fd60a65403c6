// From the `nvvm` dialect to PTX, with libdevice linked in.
#include "passes/gpu/Backend.h"
#include "passes/llvm/LlvmSteps.h"

#include "llvm/IR/Module.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Linker/Linker.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

namespace cofactor::gpu {

static std::string findLibdevice() {
  if (const char *given = std::getenv("COFACTOR_LIBDEVICE"))
    return given;
  constexpr StringRef inToolkit = "/nvvm/libdevice/libdevice.10.bc";
  SmallVector<std::string> candidates;
  for (const char *variable : {"CUDA_HOME", "CUDA_PATH"})
    if (const char *toolkit = std::getenv(variable))
      candidates.push_back(toolkit + inToolkit.str());
  candidates.append(
      {COFACTOR_LIBDEVICE, "/usr/local/cuda" + inToolkit.str(), "/usr/lib/cuda" + inToolkit.str()});
  const std::string *found =
      llvm::find_if(candidates, [](const std::string &path) { return llvm::sys::fs::exists(path); });
  return found == candidates.end() ? "" : *found;
}

static mlir::LogicalResult linkLibdevice(llvm::Module &module, Location loc) {
  auto needed = llvm::find_if(
      module, [](const llvm::Function &function) { return function.getName().starts_with("__nv_"); });
  if (needed == module.end())
    return mlir::success();
  std::string path = findLibdevice();
  if (path.empty())
    return mlir::emitError(loc)
           << "`" << needed->getName().drop_front(5)
           << "` on a GPU needs libdevice, which was not found; install the CUDA toolkit, and "
              "set CUDA_HOME to its folder, or COFACTOR_LIBDEVICE to the file libdevice.10.bc";
  llvm::SMDiagnostic problem;
  std::unique_ptr<llvm::Module> library = llvm::getLazyIRFileModule(path, problem, module.getContext());
  if (!library)
    return mlir::emitError(loc) << "cannot read libdevice from " << path << ": " << problem.getMessage();
  library->setTargetTriple(module.getTargetTriple());
  library->setDataLayout(module.getDataLayout());
  if (llvm::Linker::linkModules(module, std::move(library), llvm::Linker::LinkOnlyNeeded))
    return mlir::emitError(loc) << "cannot link libdevice from " << path;
  for (llvm::Function &function : module) {
    if (function.isDeclaration() && function.getName().starts_with("__nv_"))
      return mlir::emitError(loc) << path << " is not libdevice: it lacks " << function.getName();
    if (!function.isDeclaration() && function.getCallingConv() != llvm::CallingConv::PTX_Kernel)
      function.setLinkage(llvm::GlobalValue::InternalLinkage);
  }
  return mlir::success();
}

/// The PTX that LLVM picks by default, which is the oldest that knows the architecture: 86 for version 8.6.
/// Only what it emits tells, and asking it for an older one ends the process.
static unsigned oldestPtxOf(llvm::TargetMachine &machine) {
  llvm::LLVMContext context;
  llvm::Module empty("", context);
  empty.setTargetTriple(machine.getTargetTriple());
  empty.setDataLayout(machine.createDataLayout());
  std::string text = emitMachineCode(empty, machine, /*asText=*/true).value_or("");
  llvm::VersionTuple version;
  version.tryParse(StringRef(text).split(".version ").second.split('\n').first);
  return 10 * version.getMajor() + version.getMinor().value_or(0);
}

static std::unique_ptr<llvm::TargetMachine> machineFor(StringRef architecture) {
  static const llvm::Triple triple("nvptx64-nvidia-cuda");
  static const llvm::Target *backend = [] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
    std::string ignored;
    return llvm::TargetRegistry::lookupTarget(triple, ignored);
  }();
  // A kernel may have 32 KB of arguments, which takes sm_70 and PTX 8.1. Any newer PTX than is needed would
  // shut out older drivers.
  constexpr unsigned oldest = 70, oldestPtx = 81;
  unsigned number = 0;
  if (StringRef rest = architecture;
      !rest.consume_front("sm_") || rest.consumeInteger(10, number) || number < oldest ||
      !std::unique_ptr<llvm::MCSubtargetInfo>(backend->createMCSubtargetInfo(triple, "", ""))
           ->isCPUStringValid(architecture))
    return nullptr;
  auto machineWith = [&](const std::string &features) {
    return std::unique_ptr<llvm::TargetMachine>(
        backend->createTargetMachine(triple, architecture, features, {}, std::nullopt));
  };
  return machineWith("+ptx" + std::to_string(std::max(oldestPtxOf(*machineWith("")), oldestPtx)));
}

std::optional<std::string> assemblePtx(mlir::ModuleOp kernels, StringRef architecture) {
  std::shared_lock options(llvmOptionsMutex());
  Location nowhere = mlir::UnknownLoc::get(kernels.getContext());
  std::unique_ptr<llvm::TargetMachine> machine = machineFor(architecture);
  if (!machine) {
    mlir::emitError(nowhere) << "there is no GPU architecture `" << architecture
                             << "`; give one from `sm_70` on, such as `sm_80` or `sm_90`";
    return std::nullopt;
  }
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> module = translate(kernels, context, *machine);
  if (!module || mlir::failed(linkLibdevice(*module, nowhere)))
    return std::nullopt;
  // Without these libdevice would flush subnormals, and round its square roots loosely.
  module->setModuleFlag(llvm::Module::Override, "nvvm-reflect-ftz", uint32_t{0});
  module->setModuleFlag(llvm::Module::Override, "nvvm-reflect-prec-sqrt", uint32_t{1});
  optimize(*module, *machine, "nvvm-reflect,always-inline,globaldce,function(nvvm-intr-range,sroa),");
  return emitMachineCode(*module, *machine, /*asText=*/true);
}

} // namespace cofactor::gpu
