// What a compiled library says of itself.
#pragma once

#include "cofactor/signature.h"

namespace cofactor {

struct LibraryDescription {
  Signature signature;
  /// `cpu`, `cuda` or `cuda-sim`.
  std::string target = "cpu";
  /// LLVM's name for the CPU, and for each feature that it enabled, tuning flags included: `avx2`, `sse4.1`.
  std::string cpu;
  std::vector<std::string> features;
  /// The names of the library routines that the code calls.
  std::vector<std::string> routines;

  /// `cof_library_t::description`. It holds no NUL.
  std::string serialize() const;
  /// Throws Error for any other text.
  static LibraryDescription parse(std::string_view text);
};

/// A C header for the object file or the library that exports `PREFIX_library`. `prefix` is a C identifier.
std::string headerFor(const Signature &signature, const std::string &prefix);

} // namespace cofactor
