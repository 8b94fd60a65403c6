#include "tools/builtin-tables/Catalog.h"

#include "compiler/builder/builtins/Natives.h"
#include "compiler/frontend/StandardLibrary.h"

#include <regex>

namespace cofactor {

static void addNatives(std::vector<CatalogEntry> &entries) {
  NativeTable python;
  definePythonBuiltins(python);
  const NativeTable &natives = NativeTable::get();
  for (const auto &[name, value] : natives.entries())
    if (value.is(Object::Kind::Function) && !name.starts_with("_"))
      entries.push_back({"", python.entries().contains(name) ? "python" : "primitives", name.str(),
                         std::regex_replace(natives.parametersOf(name).str(), std::regex(R"(\?)"), "=...")});
}

static void addDefinitions(const LibraryFile &file, std::vector<CatalogEntry> &entries) {
  static const std::regex definition(R"re(\ndef ([a-z]\w*)\((.*)\):\n(?: +"""(.*)""")?)re"),
      conversion(": (?:tensor|number|items)(?: (=) )?");
  StringRef family = file.name;
  bool isBuiltin = family.consume_front("builtins/");
  for (std::cregex_iterator found(file.text.begin(), file.text.end(), definition), end; found != end; ++found)
    entries.push_back({isBuiltin ? "" : family.str(), family.str(), found->str(1),
                       std::regex_replace(found->str(2), conversion, "$1"), found->str(3)});
}

std::vector<CatalogEntry> catalog() {
  std::vector<CatalogEntry> entries;
  addNatives(entries);
  for (const LibraryFile &file : standardLibrary())
    addDefinitions(file, entries);
  std::ranges::sort(entries, {},
                    [](const CatalogEntry &entry) { return std::tie(entry.module, entry.name); });
  return entries;
}

} // namespace cofactor
