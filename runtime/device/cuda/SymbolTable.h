// Tables of functions from a library that is opened at run time, with the names and types of its own header.
#pragma once

#include <dlfcn.h>

namespace cofactor::cuda {

/// The base of a table. Its library is never closed.
struct SymbolTable {
  explicit SymbolTable(void *library) : library(library) {}

  void *find(const char *name) {
    void *symbol = library ? dlsym(library, name) : nullptr;
    if (!symbol)
      missing = name;
    return symbol;
  }

  void *library;
  /// A name that the library lacks, or null if the table is complete.
  const char *missing = nullptr;
};

} // namespace cofactor::cuda

#define COF_CUDA_QUOTE(name) #name
#define COF_CUDA_QUOTE_VALUE(macro) COF_CUDA_QUOTE(macro)
// NOLINTBEGIN(bugprone-macro-parentheses)
/// Declares and fills a field of a table. NVIDIA's headers make `cuMemAlloc` a macro for `cuMemAlloc_v2`,
/// and the symbol of the plain name is an older function with other parameters, so `name` must be expanded
/// first.
#define COF_CUDA_SYMBOL(field, name)                                                                         \
  decltype(&name) field = reinterpret_cast<decltype(&name)>(find(COF_CUDA_QUOTE(name)))
// NOLINTEND(bugprone-macro-parentheses)
