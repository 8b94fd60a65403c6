#include "runtime/io/Cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <chrono>
#include <cstdlib>
#include <memory>
#include <vector>

namespace cofactor {
namespace {

using Clock = std::chrono::system_clock;

constexpr int formatVersion = 1;
constexpr uint64_t defaultMostBytes = uint64_t{256} << 20;
constexpr std::string_view entrySuffix = ".cofcache";
constexpr std::string_view partialSuffix = ".cofpartial";
/// A temporary file of this age counts as abandoned, since a writer needs only milliseconds. One that is
/// slower loses only its entry.
constexpr std::chrono::minutes abandonedAfter{10};

class Descriptor {
public:
  explicit Descriptor(int number) : number(number) {}
  Descriptor(const Descriptor &) = delete;
  Descriptor &operator=(const Descriptor &) = delete;
  ~Descriptor() {
    if (number >= 0)
      close(number);
  }
  int get() const { return number; }

private:
  int number;
};

struct CacheFile {
  std::string name;
  uint64_t bytes;
  Clock::time_point used;
};

bool isDigest(std::string_view key) {
  return !key.empty() && key.find_first_not_of("0123456789abcdefABCDEF") == std::string_view::npos;
}

bool isEntryName(std::string_view name) {
  return name.ends_with(entrySuffix) && isDigest(name.substr(0, name.size() - entrySuffix.size()));
}

bool isPartialName(std::string_view name) {
  return name.ends_with(partialSuffix) && isDigest(name.substr(0, name.find('-')));
}

/// Entries are machine code, so whoever can write one can run code as this user.
bool isTrusted(const Descriptor &file, struct stat &status) {
  return file.get() >= 0 && fstat(file.get(), &status) == 0 && status.st_uid == geteuid() &&
         (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

/// Files are reached through this descriptor, so the folder that was checked is the one that is used.
int openFolder(const std::string &path) { return open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC); }

void createFolders(const std::string &path) {
  for (size_t end = path.find('/', 1); end != std::string::npos; end = path.find('/', end + 1))
    mkdir(path.substr(0, end).c_str(), S_IRWXU);
  mkdir(path.c_str(), S_IRWXU);
}

std::string headerLine(std::string_view key, std::string_view bytes) {
  return fmt::format("cofactor-cache {} {} {} {:08x}\n", formatVersion, key, bytes.size(),
                     crc32_z(0, reinterpret_cast<const Bytef *>(bytes.data()), bytes.size()));
}

template <typename Transfer, typename Byte>
bool transferAll(Transfer transfer, const Descriptor &file, Byte *data, size_t count) {
  for (size_t done = 0; done < count;) {
    ssize_t moved = transfer(file.get(), data + done, count - done);
    if (moved > 0)
      done += static_cast<size_t>(moved);
    else if (moved == 0 || errno != EINTR)
      return false;
  }
  return true;
}

/// The kernel's own timestamps advance only once a tick, which is too coarse to order uses.
void markUsed(const Descriptor &file) {
  timespec times[2] = {};
  clock_gettime(CLOCK_REALTIME, &times[0]);
  times[1] = times[0];
  futimens(file.get(), times);
}

std::vector<CacheFile> listOwnFiles(const Descriptor &folder) {
  std::vector<CacheFile> files;
  auto closeListing = [](DIR *listing) { closedir(listing); };
  int copy = fcntl(folder.get(), F_DUPFD_CLOEXEC, 0);
  std::unique_ptr<DIR, decltype(closeListing)> listing(fdopendir(copy), closeListing);
  if (!listing) {
    if (copy >= 0)
      close(copy);
    return files;
  }
  while (const dirent *item = readdir(listing.get())) {
    struct stat status = {};
    if ((!isEntryName(item->d_name) && !isPartialName(item->d_name)) ||
        fstatat(folder.get(), item->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(status.st_mode) ||
        status.st_uid != geteuid())
      continue;
    auto used = Clock::from_time_t(status.st_mtim.tv_sec) +
                std::chrono::duration_cast<Clock::duration>(std::chrono::nanoseconds(status.st_mtim.tv_nsec));
    files.push_back({item->d_name, static_cast<uint64_t>(status.st_size), used});
  }
  return files;
}

void evict(const Descriptor &folder, uint64_t mostBytes) {
  std::vector<CacheFile> files = listOwnFiles(folder);
  std::ranges::sort(files, std::ranges::greater(), &CacheFile::used);
  Clock::time_point now = Clock::now();
  uint64_t newerBytes = 0;
  for (const CacheFile &file : files) {
    bool isAbandoned = isPartialName(file.name) && now - file.used > abandonedAfter;
    if (!isAbandoned)
      newerBytes += file.bytes;
    if (isAbandoned || newerBytes > mostBytes)
      unlinkat(folder.get(), file.name.c_str(), 0);
  }
}

std::optional<uint64_t> parseByteCount(std::string_view text) {
  int shift = 0;
  if (size_t unit = std::string_view("KkMmGg").find(text.empty() ? ' ' : text.back());
      unit != std::string_view::npos) {
    shift = 10 * static_cast<int>(unit / 2 + 1);
    text.remove_suffix(1);
  }
  uint64_t count = 0;
  auto [end, fault] = std::from_chars(std::to_address(text.begin()), std::to_address(text.end()), count);
  if (fault != std::errc() || end != std::to_address(text.end()))
    return std::nullopt;
  return count > (UINT64_MAX >> shift) ? UINT64_MAX : count << shift;
}

std::optional<std::string> folderFromEnvironment() {
  if (const char *chosen = std::getenv("COFACTOR_CACHE")) {
    std::string folder = chosen;
    return folder.empty() || folder == "off" || folder == "0" ? std::nullopt : std::optional(folder);
  }
  // The XDG specification says to ignore a relative path.
  if (const char *base = std::getenv("XDG_CACHE_HOME"); base && base[0] == '/')
    return std::string(base) + "/cofactor";
  if (const char *home = std::getenv("HOME"); home && home[0] == '/')
    return std::string(home) + "/.cache/cofactor";
  return std::nullopt;
}

} // namespace

std::optional<Cache> Cache::fromEnvironment() {
  std::optional<std::string> folder = folderFromEnvironment();
  if (!folder)
    return std::nullopt;
  const char *size = std::getenv("COFACTOR_CACHE_SIZE");
  return Cache(std::move(*folder), parseByteCount(size ? size : "").value_or(defaultMostBytes));
}

Cache::Cache(std::string folder, uint64_t mostBytes) : folder(std::move(folder)), mostBytes(mostBytes) {}

std::optional<std::string> Cache::find(std::string_view key) const try {
  Descriptor parent(openFolder(folder));
  struct stat status = {};
  if (!isDigest(key) || !isTrusted(parent, status))
    return std::nullopt;
  std::string name = fmt::format("{}{}", key, entrySuffix);
  Descriptor file(openat(parent.get(), name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (!isTrusted(file, status) || !S_ISREG(status.st_mode) ||
      static_cast<uint64_t>(status.st_size) > mostBytes)
    return std::nullopt;
  std::string contents(static_cast<size_t>(status.st_size), '\0');
  if (!transferAll(read, file, contents.data(), contents.size()))
    return std::nullopt;
  size_t lineEnd = contents.find('\n');
  if (lineEnd == std::string::npos ||
      !contents.starts_with(headerLine(key, std::string_view(contents).substr(lineEnd + 1))))
    return std::nullopt;
  markUsed(file);
  contents.erase(0, lineEnd + 1);
  return contents;
} catch (const std::bad_alloc &) {
  return std::nullopt;
}

void Cache::store(std::string_view key, std::string_view bytes) const try {
  if (!isDigest(key))
    return;
  createFolders(folder);
  Descriptor parent(openFolder(folder));
  struct stat status = {};
  if (!isTrusted(parent, status))
    return;
  if (std::string header = headerLine(key, bytes); header.size() + bytes.size() <= mostBytes) {
    std::string name = fmt::format("{}{}", key, entrySuffix);
    std::string partial =
        fmt::format("{}-{}-{}{}", key, gettid(), Clock::now().time_since_epoch().count(), partialSuffix);
    Descriptor file(
        openat(parent.get(), partial.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
    if (file.get() >= 0) {
      // There is no fsync, because the checksum reveals an entry that a power cut has left incomplete.
      bool isWritten = transferAll(write, file, header.data(), header.size()) &&
                       transferAll(write, file, bytes.data(), bytes.size());
      markUsed(file);
      if (!isWritten || renameat(parent.get(), partial.c_str(), parent.get(), name.c_str()) != 0)
        unlinkat(parent.get(), partial.c_str(), 0);
    }
  }
  evict(parent, mostBytes);
} catch (const std::bad_alloc &) {
  return;
}

} // namespace cofactor
