// Reads the size expressions of a signature.
#pragma once

#include "dialects/size/Size.h"

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/StringRef.h"

namespace cofactor {

/// Whether `text` is one identifier, `_` included.
bool isSymbolName(llvm::StringRef text);

/// Reads Python's syntax for `+ - * // % min max`. Gives nothing if the text is anything else, or if `lookup`
/// does not know one of its names.
std::optional<Size> parseSize(llvm::StringRef text,
                              llvm::function_ref<std::optional<Size>(llvm::StringRef)> lookup);

} // namespace cofactor
