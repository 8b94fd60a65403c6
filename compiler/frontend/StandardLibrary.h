// The files of compiler/stdlib, which the build embeds.
#pragma once

#include <span>
#include <string_view>

namespace cofactor {

struct LibraryFile {
  /// The path without `.cof`: `builtins/shape`, or the name of a module.
  std::string_view name;
  std::string_view text;
};

std::span<const LibraryFile> standardLibrary();

} // namespace cofactor
