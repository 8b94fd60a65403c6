// dlopen() trusts a file's headers, hands back old code for a name or an inode that it has seen, and maps the
// file so that overwriting it crashes the process. So it is given a checked, private copy under a new name.
#include "runtime/library/SharedObject.h"

#include "cofactor/error.h"
#include "runtime/io/OpenFile.h"

#include <cstring>
#include <dlfcn.h>
#include <elf.h>
#include <filesystem>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

namespace cofactor {
namespace {

namespace fs = std::filesystem;

#if defined(__x86_64__)
constexpr int thisMachine = EM_X86_64;
#else
constexpr int thisMachine = EM_AARCH64;
#endif

Error refusal(const std::string &path, std::string_view reason) {
  return Error::plain(fmt::format("cannot load `{}`: {}", path, reason));
}

void checkHeaders(const std::string &path, std::string_view image) {
  auto require = [&](uint64_t offset, uint64_t count) {
    if (offset > image.size() || count > image.size() - offset)
      throw refusal(path, "the file is truncated or damaged");
  };
  Elf64_Ehdr header;
  require(0, sizeof header);
  std::memcpy(&header, image.data(), sizeof header);
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != thisMachine)
    throw refusal(path, "it was compiled for another architecture");
  if (header.e_type != ET_DYN)
    throw refusal(path, header.e_type == ET_REL ? "it is an object file, not a shared library"
                                                : "it is not a shared library");
  require(header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr));
  require(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
  for (size_t i = 0; i < header.e_phnum; ++i) {
    Elf64_Phdr segment;
    std::memcpy(&segment, image.data() + header.e_phoff + i * sizeof segment, sizeof segment);
    require(segment.p_offset, segment.p_filesz);
  }
}

/// An absolute path of the same file, with the bits of its inode spelt as `./` and `.//`. Loaded code keeps
/// its inode in use, so no other file can have had this name.
std::string uniqueName(const fs::path &path) {
  struct stat status = {};
  stat(path.c_str(), &status);
  std::string name = path.parent_path().string() + "/";
  for (ino_t bits = status.st_ino; bits != 0; bits >>= 1)
    name += bits & 1 ? ".//" : "./";
  return name + path.filename().string();
}

void *openPath(const fs::path &path) { return dlopen(uniqueName(path).c_str(), RTLD_NOW | RTLD_LOCAL); }

/// Null where the system has no /proc or forbids code in anonymous files, and for a library that cannot load.
void *openCopy(std::string_view image) {
  // A debugger that reads the name would take /proc/self for its own.
  std::error_code problem;
  fs::path process = fs::canonical("/proc/self", problem);
  int copy = problem ? -1 : memfd_create("cofactor-library", MFD_CLOEXEC);
  if (copy < 0)
    return nullptr;
  for (ssize_t count = 0; !image.empty() && (count = write(copy, image.data(), image.size())) > 0;)
    image.remove_prefix(count);
  void *handle = image.empty() ? openPath(process / "fd" / std::to_string(copy)) : nullptr;
  close(copy);
  return handle;
}

} // namespace

std::shared_ptr<void> loadSharedObject(const std::string &path) {
  OpenFile file(path);
  if (file.size() < SELFMAG || file.read(0, SELFMAG) != ELFMAG)
    throw refusal(path, "it is not a compiled library; `cofactor compile FILE -o LIB.so` makes one");
  std::string image = file.read(0, file.size());
  checkHeaders(path, image);
  void *handle = openCopy(image);
  std::error_code ignored;
  fs::path absolute = fs::absolute(path, ignored);
  if (!handle && !(handle = openPath(absolute))) {
    std::string_view reason = dlerror();
    if (std::string name = uniqueName(absolute) + ": "; reason.starts_with(name))
      reason.remove_prefix(name.size());
    throw refusal(path, reason);
  }
  return {handle, [](void *loaded) { dlclose(loaded); }};
}

} // namespace cofactor
