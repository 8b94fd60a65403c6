// From an object file to a shared library, in this process.
#pragma once

#include <string>

namespace cofactor {

/// The C identifier that a compiled file's symbols start with: the stem of `path`, and `entry` unless it is
/// `main`.
std::string symbolPrefix(const std::string &path, const std::string &entry);

/// The bytes of a library that also exports the object's `PREFIX_library` as `cof_library`. Throws Error.
std::string linkLibrary(const std::string &object, const std::string &prefix);

} // namespace cofactor
