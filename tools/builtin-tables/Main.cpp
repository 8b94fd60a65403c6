// Writes what lists the builtins: the C++ header, the Python modules and the reference.
#include "runtime/io/Files.h"
#include "tools/builtin-tables/Catalog.h"

#include <fmt/ranges.h>

#include <map>
#include <regex>

namespace cofactor {
namespace {

std::string header() {
  std::string text = "// The builtins of the language. Generated from their table.\n#pragma once\n\n"
                     "#include \"cofactor/expr.h\"\n\nnamespace cofactor {\n\n";
  for (const CatalogEntry &entry : catalog())
    if (entry.module.empty() && !entry.isPythons())
      text += fmt::format("inline constexpr Builtin {0}{{\"{0}\"}};\n", entry.name);
  return text + "\n} // namespace cofactor\n";
}

std::string pythonModule(const std::string &module) {
  static const std::regex parameter(R"((^|, )(\**[A-Za-z_]\w*)(?=[=,]|$))");
  std::string definitions;
  std::vector<std::string> names;
  for (const CatalogEntry &entry : catalog()) {
    if (entry.module != module || entry.isPythons())
      continue;
    names.push_back(entry.name);
    definitions += fmt::format("\n\n@builtin(\"{}\")\ndef {}({}) -> Any:\n    {}\n", entry.qualifiedName(),
                               entry.name, std::regex_replace(entry.parameters, parameter, "$1$2: Any"),
                               entry.summary.empty() ? "..." : R"(""")" + entry.summary + R"( """)");
  }
  return fmt::format("\"\"\"{}. Generated from their table.\"\"\"\n\nfrom typing import Any\n\n"
                     "from ._functions import builtin\nfrom ._types import f64\n\n__all__ = {}\n{}",
                     module.empty() ? "The builtins"
                                    : fmt::format("The functions of the module `{}`", module),
                     names, definitions);
}

std::string reference() {
  std::map<std::pair<std::string, std::string>, std::string> sections;
  for (const CatalogEntry &entry : catalog())
    sections[{entry.module, entry.family}] +=
        fmt::format("- `{}({})`{}{}\n", entry.qualifiedName(), entry.parameters,
                    entry.summary.empty() ? "" : ": ", entry.summary);
  std::string text = "# Builtins\n\nEvery function, with its parameters. `make docs` generates this page "
                     "from their definitions.\n"
                     "[language.md](language.md) and [library.md](library.md) say where they differ from "
                     "NumPy, SciPy and JAX.\n";
  for (const auto &[title, lines] : sections)
    text += fmt::format("\n## {} `{}`\n\n{}", title.first.empty() ? "Builtins:" : "The module", title.second,
                        lines);
  return text;
}

} // namespace
} // namespace cofactor

int main(int count, char **words) {
  using namespace cofactor;
  std::string kind = count > 2 ? words[1] : "";
  if (kind != "header" && kind != "python" && kind != "reference") {
    fmt::print(stderr, "usage: cofactor-builtin-tables header|python|reference OUT [MODULE]\n");
    return 2;
  }
  writeFileAtomically(words[2], kind == "header"      ? header()
                                : kind == "reference" ? reference()
                                                      : pythonModule(count > 3 ? words[3] : ""));
}
