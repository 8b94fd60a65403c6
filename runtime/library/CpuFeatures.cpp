#include "runtime/library/CpuFeatures.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace cofactor {
namespace {

#if defined(__x86_64__)

enum Register : uint8_t { Eax, Ebx, Ecx, Edx };
/// The bits of XCR0 that say that the operating system saves these registers.
constexpr uint32_t ymm = 0x6, zmm = 0xe6, apx = 1U << 19;
constexpr uint32_t extended = 0x80000001;

struct Feature {
  std::string_view name;
  uint32_t leaf, subleaf;
  Register word;
  int bit;
  uint32_t savedState = 0;
};

constexpr Feature known[] = {
    {"sse3", 1, 0, Ecx, 0},
    {"ssse3", 1, 0, Ecx, 9},
    {"fma", 1, 0, Ecx, 12, ymm},
    {"sse4.1", 1, 0, Ecx, 19},
    {"sse4.2", 1, 0, Ecx, 20},
    {"movbe", 1, 0, Ecx, 22},
    {"popcnt", 1, 0, Ecx, 23},
    {"avx", 1, 0, Ecx, 28, ymm},
    {"f16c", 1, 0, Ecx, 29, ymm},
    {"bmi", 7, 0, Ebx, 3},
    {"avx2", 7, 0, Ebx, 5, ymm},
    {"bmi2", 7, 0, Ebx, 8},
    {"avx512f", 7, 0, Ebx, 16, zmm},
    {"avx512dq", 7, 0, Ebx, 17, zmm},
    {"adx", 7, 0, Ebx, 19},
    {"avx512ifma", 7, 0, Ebx, 21, zmm},
    {"avx512cd", 7, 0, Ebx, 28, zmm},
    {"avx512bw", 7, 0, Ebx, 30, zmm},
    {"avx512vl", 7, 0, Ebx, 31, zmm},
    {"avx512vbmi", 7, 0, Ecx, 1, zmm},
    {"avx512vbmi2", 7, 0, Ecx, 6, zmm},
    {"gfni", 7, 0, Ecx, 8},
    {"avx512vnni", 7, 0, Ecx, 11, zmm},
    {"avx512bitalg", 7, 0, Ecx, 12, zmm},
    {"avx512vpopcntdq", 7, 0, Ecx, 14, zmm},
    {"avx512fp16", 7, 0, Edx, 23, zmm},
    {"avxvnni", 7, 1, Eax, 4, ymm},
    {"avx512bf16", 7, 1, Eax, 5, zmm},
    {"avxifma", 7, 1, Eax, 23, ymm},
    {"avxvnniint8", 7, 1, Edx, 4, ymm},
    {"avxneconvert", 7, 1, Edx, 5, ymm},
    {"avxvnniint16", 7, 1, Edx, 10, ymm},
    {"avx10.1", 7, 1, Edx, 19, zmm},
    {"egpr", 7, 1, Edx, 21, apx},
    {"ndd", 7, 1, Edx, 21, apx},
    {"ccmp", 7, 1, Edx, 21, apx},
    {"nf", 7, 1, Edx, 21, apx},
    {"cf", 7, 1, Edx, 21, apx},
    {"zu", 7, 1, Edx, 21, apx},
    {"ppx", 7, 1, Edx, 21, apx},
    {"push2pop2", 7, 1, Edx, 21, apx},
    {"sahf", extended, 0, Ecx, 0},
    {"lzcnt", extended, 0, Ecx, 5},
    {"sse4a", extended, 0, Ecx, 6},
    {"xop", extended, 0, Ecx, 11, ymm},
    {"fma4", extended, 0, Ecx, 16, ymm},
    {"tbm", extended, 0, Ecx, 21},
};

/// 0 for a leaf that the CPU does not have.
uint32_t cpuid(uint32_t leaf, uint32_t subleaf, Register word) {
  uint32_t words[4] = {};
  __get_cpuid_count(leaf, subleaf, &words[Eax], &words[Ebx], &words[Ecx], &words[Edx]);
  return words[word];
}

uint32_t savedState() {
  constexpr uint32_t hasXgetbv = 1U << 27;
  uint32_t low = 0, high = 0;
  if (cpuid(1, 0, Ecx) & hasXgetbv)
    asm volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
}

/// Asked once, since in a virtual machine each `cpuid` traps.
const std::vector<std::string_view> &absentFeatures() {
  static const std::vector<std::string_view> absent = [] {
    std::vector<std::string_view> names;
    uint32_t saved = savedState();
    for (const Feature &feature : known)
      if (!(cpuid(feature.leaf, feature.subleaf, feature.word) >> feature.bit & 1) ||
          (feature.savedState & ~saved))
        names.push_back(feature.name);
    if (std::ranges::count(names, "avx10.1") || (cpuid(0x24, 0, Ebx) & 0xff) < 2)
      names.emplace_back("avx10.2");
    return names;
  }();
  return absent;
}

#else

std::vector<std::string_view> absentFeatures() { return {}; }

#endif

} // namespace

std::vector<std::string> missingCpuFeatures(std::span<const std::string> features) {
  const char *setting = std::getenv("COFACTOR_DISABLE_CPU_FEATURES");
  std::string disabled = "," + std::string(setting ? setting : "") + ",";
  std::vector<std::string> missing;
  for (const std::string &feature : features)
    if (!feature.empty() && (std::ranges::count(absentFeatures(), feature) ||
                             disabled.find("," + feature + ",") != disabled.npos))
      missing.push_back(feature);
  return missing;
}

} // namespace cofactor
