// The zip archives that `.npz` files are, read and written by libzip. Failures throw Error.
#pragma once

#include "runtime/io/OpenFile.h"

#include <functional>

namespace cofactor {

/// Reads the next `count` bytes of an entry into `target`. They must not go past its end.
using EntryReader = std::function<void(void *target, uint64_t count)>;

/// Calls `visit` for each entry in turn, which must read all of it or throw. The entry's checksum is then
/// verified. `size` is never more than the file could really hold, so it is safe to allocate that much.
void readZip(
    const OpenFile &file,
    const std::function<void(const std::string &name, uint64_t size, const EntryReader &read)> &visit);

/// An entry to be written, whose contents are `header` and then `data`.
struct ZipEntry {
  std::string name, header;
  std::string_view data;
};

/// Stores the entries without compression. The file appears whole or not at all.
void writeZip(const std::string &path, std::span<const ZipEntry> entries);

} // namespace cofactor
