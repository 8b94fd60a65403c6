// As much of the zip format as `.npz` files use: stored and deflated members, and zip64.
#pragma once

#include "runtime/io/OpenFile.h"

#include <vector>
#include <zlib.h>

namespace cofactor {

struct ZipEntry {
  std::string name;
  bool isDeflated = false;
  uint32_t checksum = 0;
  /// `size` is no more than `storedSize` bytes can hold, and those lie within the file.
  uint64_t size = 0, storedSize = 0, dataOffset = 0;
};

std::vector<ZipEntry> readZipDirectory(const OpenFile &file);

/// Reads one member from start to end.
class ZipReader {
public:
  ZipReader(const OpenFile &file, const ZipEntry &entry);
  ZipReader(const ZipReader &) = delete;
  ZipReader &operator=(const ZipReader &) = delete;
  ~ZipReader();

  /// At most what is left of the member. The read that reaches its end verifies the checksum.
  void read(void *target, uint64_t count);

private:
  void inflateInto(Bytef *target, uint64_t count);

  const OpenFile &file;
  const ZipEntry &entry;
  uint64_t consumed = 0, produced = 0;
  uLong checksum = 0;
  z_stream stream = {};
  std::string input;
};

/// A member to be written, whose contents are `header` and then `data`.
struct ZipMember {
  std::string name, header;
  std::string_view data;
};

/// Stores the members without compression. The file appears whole or not at all.
void writeZip(const std::string &path, std::span<const ZipMember> members);

} // namespace cofactor
