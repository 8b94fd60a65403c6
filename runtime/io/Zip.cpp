#include "runtime/io/Zip.h"

#include "runtime/io/Files.h"

#include <algorithm>
#include <deque>
#include <fmt/format.h>

namespace cofactor {
namespace {

constexpr std::string_view localMagic = "PK\3\4", centralMagic = "PK\1\2", endMagic = "PK\5\6";
constexpr std::string_view end64Magic = "PK\6\6", locator64Magic = "PK\6\7";
constexpr uint64_t localBytes = 30, endBytes = 22, end64Bytes = 56, locator64Bytes = 20;
/// In a 32-bit field, it says that the value is in the zip64 extra field.
constexpr uint64_t seeZip64 = 0xffffffff;
constexpr uint64_t maxDeflateRatio = 1032;

Error damaged(const OpenFile &file) { return file.failure("the archive is truncated or damaged"); }

/// Reads the little-endian fields of a record in turn.
struct Fields {
  std::string_view bytes(uint64_t count) {
    if (count > rest.size())
      throw damaged(file);
    std::string_view taken = rest.substr(0, count);
    rest.remove_prefix(count);
    return taken;
  }
  uint64_t number(size_t count) {
    uint64_t value = 0;
    for (int shift = 0; char byte : bytes(count)) {
      value |= uint64_t{static_cast<unsigned char>(byte)} << shift;
      shift += 8;
    }
    return value;
  }
  /// Expects `magic`, and skips `count` bytes after it.
  void start(std::string_view magic, size_t count) {
    if (!bytes(magic.size() + count).starts_with(magic))
      throw damaged(file);
  }

  const OpenFile &file;
  std::string_view rest;
};

struct Directory {
  uint64_t entries, size, offset;
};

Directory findDirectory(const OpenFile &file) {
  uint64_t tailSize = std::min(file.size(), locator64Bytes + endBytes + 0xffff);
  std::string tail = file.read(file.size() - tailSize, tailSize);
  size_t at = tailSize < endBytes ? std::string::npos : tail.rfind(endMagic, tailSize - endBytes);
  if (at == std::string::npos) {
    if (file.read(0, std::min<uint64_t>(file.size(), 2)) == "PK")
      throw damaged(file);
    throw file.failure("it is not an .npz archive");
  }
  if (at < locator64Bytes ||
      !std::string_view(tail).substr(at - locator64Bytes).starts_with(locator64Magic)) {
    Fields end{file, std::string_view(tail).substr(at + 10)};
    return {end.number(2), end.number(4), end.number(4)};
  }
  std::string record = file.read(Fields{file, std::string_view(tail).substr(at - 12)}.number(8), end64Bytes);
  Fields end{file, record};
  end.start(end64Magic, 28);
  return {end.number(8), end.number(8), end.number(8)};
}

ZipEntry readEntry(Fields &fields) {
  const OpenFile &file = fields.file;
  ZipEntry entry;
  fields.start(centralMagic, 4);
  uint64_t flags = fields.number(2), method = fields.number(2);
  fields.bytes(4);
  entry.checksum = fields.number(4);
  entry.storedSize = fields.number(4);
  entry.size = fields.number(4);
  uint64_t nameSize = fields.number(2), extraSize = fields.number(2), commentSize = fields.number(2);
  fields.bytes(8);
  uint64_t offset = fields.number(4);
  entry.name = fields.bytes(nameSize);
  for (Fields extras{file, fields.bytes(extraSize)}; extras.rest.size() >= 4;) {
    bool isZip64 = extras.number(2) == 1;
    Fields extra{file, extras.bytes(extras.number(2))};
    for (uint64_t *value : {&entry.size, &entry.storedSize, &offset})
      if (isZip64 && *value == seeZip64)
        *value = extra.number(8);
  }
  fields.bytes(commentSize);
  if ((flags & 1) || (method != 0 && method != Z_DEFLATED))
    throw file.failure(
        fmt::format("`{}` is encrypted, or compressed in a way that NumPy does not use", entry.name));
  entry.isDeflated = method == Z_DEFLATED;

  std::string record = file.read(offset, localBytes);
  Fields local{file, record};
  local.start(localMagic, 22);
  uint64_t localNameSize = local.number(2);
  entry.dataOffset = offset + localBytes + localNameSize + local.number(2);
  if (file.read(offset + localBytes, localNameSize) != entry.name || entry.dataOffset > file.size() ||
      entry.storedSize > file.size() - entry.dataOffset ||
      (entry.isDeflated ? entry.size / maxDeflateRatio > entry.storedSize : entry.size != entry.storedSize))
    throw damaged(file);
  return entry;
}

/// `(value, bytes)` pairs as little-endian fields.
std::string record(std::initializer_list<std::pair<uint64_t, int>> fields) {
  std::string text;
  for (auto [value, bytes] : fields)
    for (int i = 0; i < bytes; ++i)
      text += static_cast<char>(value >> (8 * i));
  return text;
}

uLong addToChecksum(uLong checksum, const void *data, size_t count) {
  return count == 0 ? checksum : crc32_z(checksum, static_cast<const Bytef *>(data), count);
}

std::string endRecords(Directory directory) {
  auto [entries, size, offset] = directory;
  std::string text;
  if (entries >= 0xffff || size + offset >= seeZip64) {
    text.append(end64Magic).append(record({{end64Bytes - 12, 8}, {45, 2}, {45, 2}, {0, 8}}));
    text.append(record({{entries, 8}, {entries, 8}, {size, 8}, {offset, 8}}));
    text.append(locator64Magic).append(record({{0, 4}, {offset + size, 8}, {1, 4}}));
  }
  entries = std::min<uint64_t>(entries, 0xffff);
  return text.append(endMagic).append(record({{0, 4},
                                              {entries, 2},
                                              {entries, 2},
                                              {std::min(size, seeZip64), 4},
                                              {std::min(offset, seeZip64), 4},
                                              {0, 2}}));
}

} // namespace

std::vector<ZipEntry> readZipDirectory(const OpenFile &file) {
  Directory directory = findDirectory(file);
  std::string records = file.read(directory.offset, directory.size);
  std::vector<ZipEntry> entries;
  // Members that overlap could expand without bound.
  uint64_t storedSize = 0;
  for (Fields fields{file, records}; !fields.rest.empty();)
    if ((storedSize += entries.emplace_back(readEntry(fields)).storedSize) > file.size())
      throw damaged(file);
  if (entries.size() != directory.entries)
    throw damaged(file);
  return entries;
}

ZipReader::ZipReader(const OpenFile &file, const ZipEntry &entry) : file(file), entry(entry) {
  if (entry.isDeflated && inflateInit2(&stream, -MAX_WBITS) != Z_OK)
    throw file.failure("out of memory");
}

ZipReader::~ZipReader() {
  if (entry.isDeflated)
    inflateEnd(&stream);
}

void ZipReader::inflateInto(Bytef *target, uint64_t count) {
  for (stream.next_out = target; stream.next_out != target + count;) {
    if (stream.avail_in == 0) {
      input =
          file.read(entry.dataOffset + consumed, std::min<uint64_t>(entry.storedSize - consumed, 1 << 16));
      consumed += input.size();
      stream.next_in = reinterpret_cast<Bytef *>(input.data());
      stream.avail_in = input.size();
    }
    stream.avail_out = std::min<uint64_t>(target + count - stream.next_out, 1 << 30);
    int status = inflate(&stream, Z_NO_FLUSH);
    if (status != Z_OK && (status != Z_STREAM_END || stream.next_out != target + count))
      throw file.failure(fmt::format("the compressed data of `{}` is damaged", entry.name));
  }
}

void ZipReader::read(void *target, uint64_t count) {
  if (entry.isDeflated)
    inflateInto(static_cast<Bytef *>(target), count);
  else
    file.read(entry.dataOffset + produced, count, target);
  checksum = addToChecksum(checksum, target, count);
  produced += count;
  if (produced == entry.size && checksum != entry.checksum)
    throw file.failure(fmt::format("`{}` is damaged: its checksum is wrong", entry.name));
}

void writeZip(const std::string &path, std::span<const ZipMember> members) {
  constexpr uint64_t utf8Names = 0x800, firstDayOf1980 = 0x21, readableFile = uint64_t{0100644} << 16;
  std::deque<std::string> headers;
  std::vector<std::string_view> pieces;
  std::string directory;
  uint64_t offset = 0;
  for (const auto &[name, header, data] : members) {
    if (name.size() > 0xffff)
      throw Error::plain(fmt::format("cannot write `{}`: a name of {} bytes is too long", path, name.size()));
    uint64_t size = header.size() + data.size();
    uLong checksum = addToChecksum(addToChecksum(0, header.data(), header.size()), data.data(), data.size());
    bool isLarge = size >= seeZip64 || offset >= seeZip64;
    uint64_t version = isLarge ? 45 : 20, shortSize = isLarge ? seeZip64 : size;
    std::string common = record({{version, 2},
                                 {utf8Names, 2},
                                 {0, 4},
                                 {firstDayOf1980, 2},
                                 {checksum, 4},
                                 {shortSize, 4},
                                 {shortSize, 4},
                                 {name.size(), 2}});
    std::string extra = isLarge ? record({{1, 2}, {16, 2}, {size, 8}, {size, 8}}) : "";
    std::string &local = headers.emplace_back(localMagic);
    local.append(common).append(record({{extra.size(), 2}})).append(name).append(extra);
    pieces.insert(pieces.end(), {local, header, data});

    extra = isLarge ? record({{1, 2}, {24, 2}, {size, 8}, {size, 8}, {offset, 8}}) : "";
    directory.append(centralMagic).append(record({{version, 1}, {3, 1}})).append(common);
    directory.append(
        record({{extra.size(), 2}, {0, 6}, {readableFile, 4}, {isLarge ? seeZip64 : offset, 4}}));
    directory.append(name).append(extra);
    offset += local.size() + size;
  }
  directory += endRecords({members.size(), directory.size(), offset});
  pieces.push_back(directory);
  writeFileAtomically(path, pieces);
}

} // namespace cofactor
