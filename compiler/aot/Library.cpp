#include "compiler/aot/Library.h"

#include "cofactor/error.h"
#include "cofactor/threads.h"
#include "compiler/jit/CodeGenerator.h"
#include "compiler/pipeline/Timings.h"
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

static void runLinker(ArrayRef<std::string> inputs, const std::string &output, const std::string &prefix) {
  static const std::vector<std::string> libraries = systemLibraries();
  std::string alias = "--defsym=cof_library=" + prefix + "_library";
  SmallVector<const char *> words = {"ld.lld",         "-shared",    "--threads=1",    "--as-needed",
                                     "--no-undefined", "-Bsymbolic", "--eh-frame-hdr", "-znoexecstack",
                                     alias.c_str(),    "-o",         output.c_str()};
  for (const std::string &file : llvm::concat<const std::string>(inputs, libraries))
    words.push_back(file.c_str());
  std::string said;
  llvm::raw_string_ostream stream(said);
  std::scoped_lock alone(llvmOptionsMutex());
  if (lld::lldMain(words, stream, stream, {{lld::Gnu, &lld::elf::link}}).retCode != 0)
    throw Error::plain("cannot link the library: " + StringRef(said).rtrim().str(), ErrorKind::System);
}

static std::string linkInFolder(const Objects &objects, const std::string &prefix) {
  llvm::SmallString<128> folder;
  if (std::error_code problem = llvm::sys::fs::createUniqueDirectory("cofactor", folder))
    throw Error::plain("cannot make a temporary folder for linking: " + problem.message(), ErrorKind::System);
  llvm::scope_exit remove([&] { std::ignore = llvm::sys::fs::remove_directories(folder); });
  std::vector<std::string> inputs;
  for (auto [number, object] : llvm::enumerate(objects))
    writeFileAtomically(inputs.emplace_back(fmt::format("{}/code{}.o", folder.c_str(), number)), object);
  std::string output = (folder + "/code.so").str();
  runLinker(inputs, output, prefix);
  return readFile(output);
}

/// Leaves nothing behind, however the process ends. The linker takes only paths, and replaces a regular file
/// by renaming, so its output goes through a pipe. Gives nothing if the system has no paths for open files.
static std::optional<std::string> linkInMemory(const Objects &objects, const std::string &prefix) {
  std::array<int, 2> ends = {-1, -1};
  SmallVector<int> files;
  llvm::scope_exit closeAll([&] { llvm::for_each(llvm::concat<int>(files, ends), close); });
  if (access("/proc/self/fd", X_OK) != 0 || pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0)
    return std::nullopt;
  auto pathOf = [](int descriptor) { return "/proc/self/fd/" + std::to_string(descriptor); };
  std::vector<std::string> inputs;
  for (const std::string &object : objects) {
    if (files.emplace_back(memfd_create("cofactor", MFD_CLOEXEC)) < 0)
      return std::nullopt;
    writeFileAtomically(inputs.emplace_back(pathOf(files.back())), object);
  }

  // A child that the host forks meanwhile holds the pipe open, so its end cannot be waited for.
  std::future<void> linked =
      std::async(std::launch::async, [&] { runLinker(inputs, pathOf(ends[1]), prefix); });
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
  Objects objects = compileToObjects(graph, options, prefix, threadCount());
  TimedPhase phase("link");
  std::optional<std::string> library = linkInMemory(objects, prefix);
  return library ? std::move(*library) : linkInFolder(objects, prefix);
}

} // namespace cofactor
