#include "runtime/io/OpenFile.h"

#include <cstring>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

namespace cofactor {

/// This limit makes an endless device, such as /dev/zero, end in an error and not exhaust the memory.
static constexpr size_t maxStreamBytes = size_t{1} << 30;

OpenFile::OpenFile(std::string path) : path(std::move(path)), file(std::fopen(this->path.c_str(), "rbe")) {
  struct stat status = {};
  if (!file || fstat(fileno(file.get()), &status) != 0)
    throw failure(std::strerror(errno));
  byteCount = status.st_size;
  if (S_ISREG(status.st_mode) && byteCount > 0)
    return;
  char buffer[1 << 16];
  while (size_t count = std::fread(buffer, 1, sizeof buffer, file.get())) {
    if (contents.size() + count > maxStreamBytes)
      throw failure("a stream may hold at most 1 GB; save it to a file first");
    contents.append(buffer, count);
  }
  if (std::ferror(file.get()))
    throw failure(std::strerror(errno));
  file.reset();
  byteCount = contents.size();
}

void OpenFile::requireRange(uint64_t offset, uint64_t count) const {
  if (offset > byteCount || count > byteCount - offset)
    throw failure("the file is truncated or damaged");
}

void OpenFile::read(uint64_t offset, uint64_t count, void *target) const {
  requireRange(offset, count);
  auto *next = static_cast<char *>(target);
  if (!file) {
    contents.copy(next, count, offset);
    return;
  }
  for (uint64_t done = 0; done < count;) {
    ssize_t got = pread(fileno(file.get()), next + done, count - done, static_cast<off_t>(offset + done));
    if (got == 0 || (got < 0 && errno != EINTR))
      throw failure(got == 0 ? "the file shrank while it was read" : std::strerror(errno));
    done += std::max<ssize_t>(got, 0);
  }
}

std::string OpenFile::read(uint64_t offset, uint64_t count) const {
  requireRange(offset, count);
  std::string bytes(count, '\0');
  read(offset, count, bytes.data());
  return bytes;
}

Error OpenFile::failure(std::string_view reason) const {
  return Error::plain(fmt::format("cannot read `{}`: {}", path, reason));
}

} // namespace cofactor
