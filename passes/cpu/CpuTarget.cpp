#include "passes/cpu/CpuTarget.h"

#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/SubtargetFeature.h"

#include <dlfcn.h>

namespace cofactor {

static bool findLibmvec() {
  void *library = dlopen(libmvecName, RTLD_LAZY);
  return library && dlsym(library, "_ZGVbN2v_erfc");
}

static std::optional<CpuTarget> describe(std::string cpu, std::string features) {
  static const bool hasLibmvec = findLibmvec();
  static const bool isReady = !llvm::InitializeNativeTarget() && !llvm::InitializeNativeTargetAsmPrinter();
  llvm::Triple triple(llvm::sys::getProcessTriple());
  std::string problem;
  const llvm::Target *backend = isReady ? llvm::TargetRegistry::lookupTarget(triple, problem) : nullptr;
  if (!backend || !std::unique_ptr<llvm::MCSubtargetInfo>(backend->createMCSubtargetInfo(triple, "", ""))
                       ->isCPUStringValid(cpu))
    return std::nullopt;
  std::unique_ptr<llvm::MCSubtargetInfo> info(backend->createMCSubtargetInfo(triple, cpu, features));

  CpuTarget target{triple.str(), std::move(cpu), std::move(features)};
  for (const llvm::SubtargetFeatureKV &feature : info->getEnabledProcessorFeatures())
    target.enabledFeatures.emplace_back(feature.Key);
  target.hasFma = triple.isX86() ? info->checkFeatures("+fma") : triple.isAArch64();
  if (triple.isX86()) {
    target.vectorBytes = info->checkFeatures("+avx512f") ? 64 : info->checkFeatures("+avx2") ? 32 : 16;
    target.hasLibmvec = hasLibmvec;
  }
  return target;
}

static std::optional<CpuTarget> describeHost() {
  llvm::SubtargetFeatures features;
  for (const auto &feature : llvm::sys::getHostCPUFeatures())
    features.AddFeature(feature.getKey(), feature.getValue());
  return describe(llvm::sys::getHostCPUName().str(), features.getString());
}

std::optional<CpuTarget> CpuTarget::find(const std::string &cpu) {
  if (cpu != "native")
    return describe(cpu, "");
  static const std::optional<CpuTarget> host = describeHost();
  return host;
}

} // namespace cofactor
