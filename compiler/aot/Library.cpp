#include "compiler/aot/Library.h"

#include "cofactor/error.h"
#include "compiler/jit/CodeGenerator.h"
#include "runtime/io/Files.h"

#include "lld/Common/Driver.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <fmt/format.h>

#include <dlfcn.h>
#include <fcntl.h>
#include <future>
#include <link.h>
#include <mutex>
#include <sys/mman.h>
#include <unistd.h>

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

static void runLinker(const std::string &input, const std::string &output, const std::string &prefix) {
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
}

static std::string linkInFolder(const std::string &object, const std::string &prefix) {
  llvm::SmallString<128> folder;
  if (std::error_code problem = llvm::sys::fs::createUniqueDirectory("cofactor", folder))
    throw Error::plain("cannot make a temporary folder for linking: " + problem.message());
  llvm::scope_exit remove([&] { std::ignore = llvm::sys::fs::remove_directories(folder); });
  std::string input = (folder + "/code.o").str(), output = (folder + "/code.so").str();
  writeFileAtomically(input, object);
  runLinker(input, output, prefix);
  return readFile(output);
}

/// Leaves nothing behind, however the process ends. The linker takes only paths, and replaces a regular file
/// by renaming, so its output goes through a pipe. Gives nothing if the system has no paths for open files.
static std::optional<std::string> linkInMemory(const std::string &object, const std::string &prefix) {
  int input = access("/proc/self/fd", X_OK) == 0 ? memfd_create("cofactor", MFD_CLOEXEC) : -1;
  std::array<int, 2> ends = {-1, -1};
  llvm::scope_exit closeAll([&] { llvm::for_each(std::array{input, ends[0], ends[1]}, close); });
  if (input < 0 || pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0)
    return std::nullopt;
  auto pathOf = [](int descriptor) { return "/proc/self/fd/" + std::to_string(descriptor); };
  writeFileAtomically(pathOf(input), object);

  // A child that the host forks meanwhile holds the pipe open, so its end cannot be waited for.
  std::future<void> linked =
      std::async(std::launch::async, [&] { runLinker(pathOf(input), pathOf(ends[1]), prefix); });
  std::string bytes;
  std::array<char, 1 << 16> buffer;
  for (bool isDone = false; !isDone;) {
    isDone = linked.wait_for(std::chrono::milliseconds(1)) == std::future_status::ready;
    for (ssize_t count = 0; (count = read(ends[0], buffer.data(), buffer.size())) > 0;)
      bytes.append(buffer.data(), count);
  }
  linked.get();
  return bytes;
}

std::string compileToLibrary(mlir::ModuleOp graph, const CompileOptions &options, const std::string &prefix) {
  if (std::optional<CpuTarget> target = CpuTarget::find(options.cpu); target && target->isForeign())
    throw Error::plain(fmt::format(
        "a library for `{}` needs that architecture's C library; give `--emit object`, and link it there",
        options.cpu));
  std::string object = compileToObject(graph, options, prefix);
  std::optional<std::string> library = linkInMemory(object, prefix);
  return library ? std::move(*library) : linkInFolder(object, prefix);
}

} // namespace cofactor
