// Compiled code on disk, by key.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace cofactor {

/// Safe from any number of threads and processes. Nothing here throws or prints: a cache that cannot be read
/// or written is an empty one.
class Cache {
public:
  /// The one that COFACTOR_CACHE and COFACTOR_CACHE_SIZE ask for, or nothing if it is turned off.
  static std::optional<Cache> fromEnvironment();
  Cache(std::string folder, uint64_t mostBytes);

  /// `key` is a digest in hexadecimal. A damaged entry counts as missing.
  std::optional<std::string> find(std::string_view key) const;
  void store(std::string_view key, std::string_view bytes) const;

private:
  std::string folder;
  uint64_t mostBytes;
};

} // namespace cofactor
