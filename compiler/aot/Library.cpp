#include "compiler/aot/Library.h"

#include "cofactor/error.h"
#include "compiler/jit/CodeGenerator.h"
#include "runtime/io/Files.h"

#include "lld/Common/Driver.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <dlfcn.h>
#include <link.h>
#include <mutex>

LLD_HAS_DRIVER(elf)

namespace cofactor {

std::string symbolPrefix(const std::string &path, const std::string &entry) {
  std::string prefix = llvm::sys::path::stem(path).str() + (entry == "main" ? "" : "_" + entry);
  for (char &c : prefix)
    c = llvm::isAlnum(c) ? c : '_';
  // `cof_` is the runtime's.
  return prefix.empty() || !llvm::isAlpha(prefix[0]) || prefix == "cof" || prefix.starts_with("cof_")
             ? "model_" + prefix
             : prefix;
}

/// The files of the C library that this process runs on. They serve as well as those of a development
/// package.
static std::vector<std::string> systemLibraries() {
  std::vector<std::string> paths;
  for (const char *name : {libmvecName, "libm.so.6", "libc.so.6"}) {
    link_map *file = nullptr;
    if (void *handle = dlopen(name, RTLD_LAZY);
        handle && dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void *>(&file)) == 0)
      paths.emplace_back(file->l_name);
  }
  return paths;
}

std::string linkLibrary(const std::string &object, const std::string &prefix) {
  llvm::SmallString<128> folder;
  if (std::error_code problem = llvm::sys::fs::createUniqueDirectory("cofactor", folder))
    throw Error::plain("cannot make a temporary folder for linking: " + problem.message());
  llvm::scope_exit remove([&] { std::ignore = llvm::sys::fs::remove_directories(folder); });
  std::string input = (folder + "/code.o").str(), output = (folder + "/code.so").str();
  writeFileAtomically(input, object);

  static const std::vector<std::string> libraries = systemLibraries();
  std::string alias = "--defsym=cof_library=" + prefix + "_library";
  SmallVector<const char *> words = {
      "ld.lld",     "-shared",        "--threads=1",   "--as-needed", "--no-undefined",
      "-Bsymbolic", "--eh-frame-hdr", "-znoexecstack", alias.c_str(), input.c_str(),
      "-o",         output.c_str()};
  for (const std::string &library : libraries)
    words.push_back(library.c_str());
  std::string said;
  llvm::raw_string_ostream stream(said);
  std::scoped_lock alone(llvmOptionsMutex());
  if (lld::lldMain(words, stream, stream, {{lld::Gnu, &lld::elf::link}}).retCode != 0)
    throw Error::plain("cannot link the library: " + StringRef(said).rtrim().str());
  return readFile(output);
}

} // namespace cofactor
