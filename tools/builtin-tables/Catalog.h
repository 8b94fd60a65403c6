// Every public function of the builtins and the standard library, read from their definitions.
#pragma once

#include <string>
#include <vector>

namespace cofactor {

struct CatalogEntry {
  /// Empty for a builtin.
  std::string module;
  /// The file of the library that defines it, or `primitives`.
  std::string family;
  std::string name;
  /// In Python's syntax. `...` is the default of an optional parameter that has none to show.
  std::string parameters;
  /// Its docstring, which may be empty.
  std::string summary;

  /// Whether Python itself has it, so that hosts have spellings of their own.
  bool isPythons() const { return family == "python"; }
  std::string qualifiedName() const { return module.empty() ? name : module + "." + name; }
};

/// Sorted by module and name.
std::vector<CatalogEntry> catalog();

} // namespace cofactor
