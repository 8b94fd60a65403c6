#include "runtime/io/Files.h"

#include "cofactor/error.h"
#include "runtime/io/Interrupt.h"
#include "runtime/io/OpenFile.h"

#include <array>
#include <atomic>
#include <cstring>
#include <fcntl.h>
#include <filesystem>
#include <fmt/format.h>
#include <functional>
#include <poll.h>
#include <sys/mman.h>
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

/// Writes a file's contents to a descriptor, and returns 0 or an errno. It must not throw.
using Contents = std::function<int(int descriptor)>;

int writeAndClose(int descriptor, const Contents &contents) {
  if (descriptor < 0)
    return errno;
  int code = contents(descriptor);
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
int replaceFile(const fs::path &target, const struct stat *existing, const Contents &contents) {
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
  int code = contents(descriptor);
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

/// Returns 0 or an errno. A new regular file gets `toNewFile`, and anything else `toStream`.
int writeTo(const std::string &path, const Contents &toNewFile, const Contents &toStream) {
  if (isStandardStream(path)) {
    std::fflush(nullptr);
    return toStream(path == "/dev/stderr" ? STDERR_FILENO : STDOUT_FILENO);
  }
  struct stat status = {};
  bool exists = stat(path.c_str(), &status) == 0;
  if (exists && isWrittenInPlace(path, status))
    return writeAndClose(open(path.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC), toStream);
  return replaceFile(followLinks(path), exists ? &status : nullptr, toNewFile);
}

/// Has `fill` write to `descriptor` through a buffer. What it throws is kept in `thrown`.
int fillDescriptor(int descriptor, const std::function<void(std::FILE *)> &fill, std::exception_ptr &thrown) {
  constexpr size_t bufferBytes = 1 << 18;
  std::unique_ptr<char[]> buffer(new (std::nothrow) char[bufferBytes]);
  int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  std::FILE *stream = copy < 0 ? nullptr : fdopen(copy, "wb");
  if (!stream)
    return writeAndClose(copy, [code = errno](int) { return code; });
  std::setvbuf(stream, buffer.get(), _IOFBF, bufferBytes);
  try {
    fill(stream);
  } catch (...) {
    thrown = std::current_exception();
  }
  return std::fclose(stream) != 0 ? errno : thrown ? ECANCELED : 0;
}

/// Writes all of the file `source` to `target`.
int copyDescriptor(int source, int target) {
  std::array<char, 1 << 16> buffer;
  for (off_t done = 0;;) {
    ssize_t count = pread(source, buffer.data(), buffer.size(), done);
    if (count <= 0)
      return count == 0 ? 0 : errno;
    std::string_view piece(buffer.data(), count);
    if (int code = writeAll(target, {&piece, 1}))
      return code;
    done += count;
  }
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
  auto contents = [&](int descriptor) { return writeAll(descriptor, pieces); };
  if (int code = writeTo(path, contents, contents))
    throw cannotWrite(path, code);
}

void writeSeekableAtomically(const std::string &path, const std::function<void(std::FILE *)> &fill) {
  std::exception_ptr thrown;
  auto directly = [&](int descriptor) { return fillDescriptor(descriptor, fill, thrown); };
  auto throughMemory = [&](int descriptor) {
    return writeAndClose(memfd_create("cofactor-output", MFD_CLOEXEC), [&](int memory) {
      int code = directly(memory);
      return code != 0 ? code : copyDescriptor(memory, descriptor);
    });
  };
  int code = writeTo(path, directly, throughMemory);
  if (thrown)
    std::rethrow_exception(thrown);
  if (code != 0)
    throw cannotWrite(path, code);
}

} // namespace cofactor
