// From a graph to a shared library, in this process.
#pragma once

#include "compiler/pipeline/Pipeline.h"

namespace cofactor {

/// The C identifier that a compiled file's symbols start with: the stem of `path`, and `entry` unless it is
/// `main`.
std::string symbolPrefix(const std::string &path, const std::string &entry);

/// The bytes of a library that exports `PREFIX_library` also as `cof_library`. Throws Error.
std::string compileToLibrary(mlir::ModuleOp graph, const CompileOptions &options, const std::string &prefix);

} // namespace cofactor
