// One model of CPU, as LLVM knows it.
#pragma once

#include "passes/Targets.h"

#include <optional>
#include <string>
#include <vector>

namespace cofactor {

struct CpuTarget : TargetDescription {
  std::string triple, cpu;
  /// As LLVM takes them: `+avx2,+fma`. Empty for the defaults of `cpu`.
  std::string features;
  bool hasFma = false;
  /// Whether glibc's vector math library, with the functions of release 2.35, can be called.
  bool hasLibmvec = false;
  /// All that `cpu` and `features` turn on.
  std::vector<std::string> enabledFeatures;

  /// `cpu` is `native`, or LLVM's name for a CPU of x86-64 or AArch64. Gives nothing for an unknown one.
  static std::optional<CpuTarget> find(const std::string &cpu);
  /// Whether it is of another architecture than this machine.
  bool isForeign() const;
};

/// The library that `hasLibmvec` speaks of.
inline constexpr const char *libmvecName = "libmvec.so.1";
/// Whether this machine's copy of it has that function.
bool libmvecHas(const std::string &symbol);

} // namespace cofactor
