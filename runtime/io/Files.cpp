#include "runtime/io/Files.h"

#include "cofactor/error.h"
#include "runtime/io/Interrupt.h"
#include "runtime/io/OpenFile.h"

#include <atomic>
#include <cstring>
#include <fcntl.h>
#include <filesystem>
#include <fmt/format.h>
#include <functional>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

namespace cofactor {
namespace {

namespace fs = std::filesystem;

Error cannotWrite(const std::string &path, int code) {
  return Error::plain(fmt::format("cannot write `{}`: {}", path, std::strerror(code)), ErrorKind::System);
}

/// Returns 0 or an errno.
int writeAll(int descriptor, std::span<const std::string_view> pieces) {
  for (std::string_view piece : pieces)
    while (!piece.empty()) {
      ssize_t written = write(descriptor, piece.data(), piece.size());
      // Whoever shares a pipe may have made it non-blocking.
      if (pollfd room{descriptor, POLLOUT, 0}; written < 0 && errno == EAGAIN)
        poll(&room, 1, -1);
      else if (written < 0 && errno != EINTR)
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

/// Tries names beside `target` until `create` finds one that is free. Gives an empty path if it fails
/// otherwise.
fs::path createBeside(const fs::path &target, const std::function<bool(const char *)> &create) {
  static std::atomic<int> serial = 0;
  do {
    fs::path name = target.parent_path() / fmt::format(".cofactor-{}-{}", getpid(), serial++);
    if (create(name.c_str()))
      return name;
  } while (errno == EEXIST);
  return {};
}

/// Where the system allows it, the new file has no name until it is whole, so even `kill -9` leaves nothing.
int replaceFile(const fs::path &target, const struct stat *existing,
                std::span<const std::string_view> pieces) {
  constexpr int flags = O_WRONLY | O_CLOEXEC;
  int descriptor = access("/proc/self/fd", X_OK) == 0
                       ? open((target.parent_path() / ".").c_str(), flags | O_TMPFILE, 0666)
                       : -1;
  fs::path temporary;
  if (descriptor < 0) {
    temporary = createBeside(target, [&](const char *name) {
      return (descriptor = open(name, flags | O_CREAT | O_EXCL, 0666)) >= 0;
    });
    if (descriptor < 0)
      return errno;
    partialFile = temporary.c_str();
  }
  if (existing)
    fchmod(descriptor, existing->st_mode & 0777);
  int code = writeAll(descriptor, pieces);
  if (code == 0 && temporary.empty()) {
    std::string link = fmt::format("/proc/self/fd/{}", descriptor);
    temporary = createBeside(target, [&](const char *name) {
      return linkat(AT_FDCWD, link.c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
    });
    code = temporary.empty() ? errno : 0;
    partialFile = temporary.c_str();
  }
  if (close(descriptor) != 0 && code == 0)
    code = errno;
  if (code == 0 && rename(temporary.c_str(), target.c_str()) != 0)
    code = errno;
  if (code != 0)
    unlink(temporary.c_str());
  partialFile = nullptr;
  return code;
}

bool isStandardStream(const std::string &path) {
  return path == "-" || path == "/dev/stdout" || path == "/dev/stderr";
}

bool isWrittenInPlace(const std::string &path, const struct stat &status) {
  return !S_ISREG(status.st_mode) || path.starts_with("/dev/fd/") || path.starts_with("/proc/");
}

} // namespace

void requireWritable(const std::string &path) {
  if (isStandardStream(path))
    return;
  struct stat status = {};
  bool exists = stat(path.c_str(), &status) == 0;
  if (exists && S_ISDIR(status.st_mode))
    throw cannotWrite(path, EISDIR);
  fs::path changed =
      exists && isWrittenInPlace(path, status) ? fs::path(path) : followLinks(path).parent_path() / ".";
  if (faccessat(AT_FDCWD, changed.c_str(), W_OK, AT_EACCESS) != 0)
    throw cannotWrite(path, errno);
}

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
  if (isStandardStream(path)) {
    std::fflush(nullptr);
    code = writeAll(path == "/dev/stderr" ? STDERR_FILENO : STDOUT_FILENO, pieces);
  } else if (exists && isWrittenInPlace(path, status)) {
    code = writeAndClose(open(path.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC), pieces);
  } else {
    code = replaceFile(followLinks(path), exists ? &status : nullptr, pieces);
  }
  if (code != 0)
    throw cannotWrite(path, code);
}

} // namespace cofactor
