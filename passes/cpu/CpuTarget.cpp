#include "passes/cpu/CpuTarget.h"

#include "runtime/InstructionSet.h"

#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/SubtargetFeature.h"

#include <dlfcn.h>

namespace cofactor {

bool libmvecHas(const std::string &symbol) {
  static void *const library = dlopen(libmvecName, RTLD_LAZY);
  return library && dlsym(library, symbol.c_str());
}

/// Gives nothing unless `cpu` is of the architecture of `triple`.
static std::optional<CpuTarget> describe(const llvm::Triple &triple, std::string cpu, std::string features) {
  static const bool hasLibmvec = libmvecHas("_ZGVbN2v_erfc");
  static const bool isReady = !llvm::InitializeNativeTarget() && !llvm::InitializeNativeTargetAsmPrinter();
  std::string problem;
  const llvm::Target *backend = isReady ? llvm::TargetRegistry::lookupTarget(triple, problem) : nullptr;
  if (!backend || !std::unique_ptr<llvm::MCSubtargetInfo>(backend->createMCSubtargetInfo(triple, "", ""))
                       ->isCPUStringValid(cpu))
    return std::nullopt;
  std::unique_ptr<llvm::MCSubtargetInfo> info(backend->createMCSubtargetInfo(triple, cpu, features));
  // LLVM also knows the CPUs of 32 bits, and ends the process when it is asked for their 64-bit code.
  if (triple.isX86() && !info->checkFeatures("+64bit"))
    return std::nullopt;

  CpuTarget target{anyCpu, triple.str(), std::move(cpu), std::move(features)};
  for (const llvm::SubtargetFeatureKV &feature : info->getEnabledProcessorFeatures())
    target.enabledFeatures.emplace_back(feature.Key);
  target.hasFma = triple.isX86() ? info->checkFeatures("+fma") : triple.isAArch64();
  if (triple.isX86()) {
    target.vectorBytes = info->checkFeatures("+avx512f") ? 64 : info->checkFeatures("+avx2") ? 32 : 16;
    target.hasLibmvec = hasLibmvec && !target.isForeign();
  }
  return target;
}

static llvm::Triple ownTriple() { return llvm::Triple(llvm::sys::getProcessTriple()); }

static std::optional<CpuTarget> describeHost() {
  if (InstructionSet most = bestInstructionSet(); most != nativeInstructionSet())
    return describe(ownTriple(), most == InstructionSet::Avx2 ? "x86-64-v3" : "x86-64", "");
  llvm::SubtargetFeatures features;
  for (const auto &feature : llvm::sys::getHostCPUFeatures())
    features.AddFeature(feature.getKey(), feature.getValue());
  return describe(ownTriple(), llvm::sys::getHostCPUName().str(), features.getString());
}

std::optional<CpuTarget> CpuTarget::find(const std::string &cpu) {
  if (cpu == "native") {
    static const std::optional<CpuTarget> host = describeHost();
    return host;
  }
  if (std::optional<CpuTarget> own = describe(ownTriple(), cpu, ""))
    return own;
  static const llvm::Triple other = [] {
    llvm::InitializeAllTargetInfos();
    llvm::InitializeAllTargets();
    llvm::InitializeAllTargetMCs();
    llvm::InitializeAllAsmPrinters();
    return llvm::Triple(ownTriple().isX86() ? "aarch64-unknown-linux-gnu" : "x86_64-unknown-linux-gnu");
  }();
  return describe(other, cpu, "");
}

bool CpuTarget::isForeign() const { return llvm::Triple(triple).getArch() != ownTriple().getArch(); }

} // namespace cofactor
