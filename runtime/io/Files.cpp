#include "runtime/io/Files.h"

#include "cofactor/error.h"
#include "runtime/io/Interrupt.h"
#include "runtime/io/OpenFile.h"

#include <atomic>
#include <cstring>
#include <fcntl.h>
#include <filesystem>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

namespace cofactor {
namespace {

namespace fs = std::filesystem;

Error cannotWrite(const std::string &path, int code) {
  return Error::plain(fmt::format("cannot write `{}`: {}", path, std::strerror(code)));
}

/// Returns 0 or an errno.
int writeAll(int descriptor, std::span<const std::string_view> pieces) {
  for (std::string_view piece : pieces)
    while (!piece.empty()) {
      ssize_t written = write(descriptor, piece.data(), piece.size());
      if (written < 0 && errno != EINTR)
        return errno;
      piece.remove_prefix(std::max<ssize_t>(written, 0));
    }
  return 0;
}

int writeAndClose(int descriptor, std::span<const std::string_view> pieces) {
  if (descriptor < 0)
    return errno;
  int code = writeAll(descriptor, pieces);
  return close(descriptor) != 0 && code == 0 ? errno : code;
}

/// Where the links from `path` lead, whether or not a file is there yet.
fs::path followLinks(fs::path path) {
  std::error_code error;
  for (int hops = 0; hops < 40 && fs::is_symlink(path, error); ++hops)
    path = path.parent_path() / fs::read_symlink(path, error);
  return path;
}

int replaceFile(const fs::path &target, const struct stat *existing,
                std::span<const std::string_view> pieces) {
  static std::atomic<int> serial = 0;
  fs::path temporary;
  int descriptor = -1;
  do {
    temporary = target.parent_path() / fmt::format(".cofactor-{}-{}", getpid(), serial++);
    descriptor = open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  } while (descriptor < 0 && errno == EEXIST);
  if (descriptor < 0)
    return errno;
  partialFile = temporary.c_str();
  if (existing)
    fchmod(descriptor, existing->st_mode & 0777);
  int code = writeAndClose(descriptor, pieces);
  if (code == 0 && rename(temporary.c_str(), target.c_str()) != 0)
    code = errno;
  if (code != 0)
    unlink(temporary.c_str());
  partialFile = nullptr;
  return code;
}

} // namespace

std::string readFile(const std::string &path) {
  OpenFile file(path);
  return file.read(0, file.size());
}

void writeFileAtomically(const std::string &path, std::string_view contents) {
  writeFileAtomically(path, std::span(&contents, 1));
}

void writeFileAtomically(const std::string &path, std::span<const std::string_view> pieces) {
  struct stat status = {};
  bool exists = stat(path.c_str(), &status) == 0;
  int code = 0;
  if (path == "-" || path == "/dev/stdout" || path == "/dev/stderr") {
    std::fflush(nullptr);
    code = writeAll(path == "/dev/stderr" ? STDERR_FILENO : STDOUT_FILENO, pieces);
  } else if (exists &&
             (!S_ISREG(status.st_mode) || path.starts_with("/dev/fd/") || path.starts_with("/proc/"))) {
    code = writeAndClose(open(path.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC), pieces);
  } else {
    code = replaceFile(followLinks(path), exists ? &status : nullptr, pieces);
  }
  if (code != 0)
    throw cannotWrite(path, code);
}

} // namespace cofactor
