// Writes cofactor/builtins.h from the table of builtins.
#include "compiler/builder/builtins/Natives.h"
#include "compiler/frontend/Modules.h"
#include "compiler/frontend/StandardLibrary.h"
#include "runtime/io/Files.h"

int main(int count, char **words) {
  using namespace cofactor;
  if (count != 2) {
    fmt::print(stderr, "usage: cofactor-builtin-header OUT.h\n");
    return 2;
  }
  // Python's own functions and the constants have C++ spellings of their own.
  NativeTable python;
  definePythonBuiltins(python);
  auto isFunction = [](const std::string &name) {
    const auto &natives = NativeTable::get().entries();
    return !natives.contains(name) || natives.at(name).is(Object::Kind::Function);
  };
  auto isPythons = [&](const std::string &name) {
    auto isItsFile = [&](const LibraryFile &file) {
      return file.name == "builtins/python" && StringRef(file.text).contains("\ndef " + name + "(");
    };
    return python.entries().contains(name) || llvm::any_of(standardLibrary(), isItsFile);
  };
  std::string text = "// The builtins of the language. Generated from their table.\n#pragma once\n\n"
                     "#include \"cofactor/expr.h\"\n\nnamespace cofactor {\n\n";
  for (const std::string &name : Modules({}).builtinNames())
    if (!isPythons(name) && isFunction(name))
      text += fmt::format("inline constexpr Builtin {0}{{\"{0}\"}};\n", name);
  writeFileAtomically(words[1], text + "\n} // namespace cofactor\n");
}
