// libzip does no input or output of its own here. It gets a Source that reads an OpenFile, which may be a
// pipe, or one that writes the stream of writeFileAtomically().
#include "runtime/io/Zip.h"

#include "runtime/io/Files.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fmt/format.h>
#include <zip.h>

namespace cofactor {
namespace {

template <auto function>
struct Calls {
  void operator()(auto *handle) const { function(handle); }
};
using Archive = std::unique_ptr<zip_t, Calls<zip_discard>>;
using OpenEntry = std::unique_ptr<zip_file_t, Calls<zip_fclose>>;

/// Answers libzip's commands for the bytes of one archive. It must outlive the archive that it opens.
class Source {
public:
  Source() { zip_error_init(&error); }
  Source(const Source &) = delete;
  virtual ~Source() { zip_error_fini(&error); }

  /// Null if it fails, and `error` then says why.
  Archive open(int flags) {
    zip_source_t *source = zip_source_function_create(dispatch, this, &error);
    Archive archive(source ? zip_open_from_source(source, flags, &error) : nullptr);
    if (!archive)
      zip_source_free(source);
    return archive;
  }

  /// An exception cannot pass through libzip, so it waits here until libzip has returned.
  void rethrow() const {
    if (thrown)
      std::rethrow_exception(thrown);
  }

  zip_error_t error;

protected:
  /// Returns what `zip_source_function` documents for `command`.
  virtual zip_int64_t run(zip_source_cmd_t command, void *data, zip_uint64_t length) = 0;

  zip_int64_t fail(int code, int systemError = 0) {
    zip_error_set(&error, code, systemError);
    return -1;
  }

private:
  static zip_int64_t dispatch(void *state, void *data, zip_uint64_t length,
                              zip_source_cmd_t command) noexcept {
    auto &self = *static_cast<Source *>(state);
    try {
      return command == ZIP_SOURCE_ERROR ? zip_error_to_data(&self.error, data, length)
                                         : self.run(command, data, length);
    } catch (...) {
      self.thrown = std::current_exception();
      return self.fail(ZIP_ER_READ, EIO);
    }
  }

  std::exception_ptr thrown;
};

class FileSource : public Source {
public:
  explicit FileSource(const OpenFile &file) : file(file) {}

private:
  zip_int64_t run(zip_source_cmd_t command, void *data, zip_uint64_t length) override {
    switch (command) {
    case ZIP_SOURCE_SUPPORTS:
      return ZIP_SOURCE_SUPPORTS_SEEKABLE;
    case ZIP_SOURCE_STAT:
      static_cast<zip_stat_t *>(data)->size = file.size();
      static_cast<zip_stat_t *>(data)->valid |= ZIP_STAT_SIZE;
      return sizeof(zip_stat_t);
    case ZIP_SOURCE_TELL:
      return static_cast<zip_int64_t>(position);
    case ZIP_SOURCE_SEEK: {
      zip_int64_t target = zip_source_seek_compute_offset(position, file.size(), data, length, &error);
      if (target < 0)
        return -1;
      position = target;
      return 0;
    }
    case ZIP_SOURCE_READ:
      length = std::min(length, file.size() - position);
      file.read(position, length, data);
      position += length;
      return static_cast<zip_int64_t>(length);
    default:
      return 0;
    }
  }

  const OpenFile &file;
  uint64_t position = 0;
};

/// A new archive, which starts out empty.
class StreamSink : public Source {
public:
  explicit StreamSink(std::FILE *stream) : stream(stream) {}

private:
  zip_int64_t run(zip_source_cmd_t command, void *data, zip_uint64_t length) override {
    switch (command) {
    case ZIP_SOURCE_SUPPORTS:
      return ZIP_SOURCE_SUPPORTS_WRITABLE;
    case ZIP_SOURCE_STAT:
      // This is how a source says that its archive does not exist yet.
      return fail(ZIP_ER_READ, ENOENT);
    case ZIP_SOURCE_TELL_WRITE:
      return ftello(stream);
    case ZIP_SOURCE_SEEK_WRITE: {
      const auto &seek = *static_cast<zip_source_args_seek_t *>(data);
      return fseeko(stream, seek.offset, seek.whence) == 0 ? 0 : fail(ZIP_ER_WRITE, errno);
    }
    case ZIP_SOURCE_WRITE:
      return std::fwrite(data, 1, length, stream) == length ? static_cast<zip_int64_t>(length)
                                                            : fail(ZIP_ER_WRITE, errno);
    default:
      return 0;
    }
  }

  std::FILE *stream;
};

Error damaged(const OpenFile &file) { return file.failure("the archive is truncated or damaged"); }

Archive openForReading(const OpenFile &file, FileSource &source) {
  // With ZIP_CHECKCONS, each entry's own header must agree with the directory, which has no checksum.
  if (Archive archive = file.size() > 0 ? source.open(ZIP_RDONLY | ZIP_CHECKCONS) : nullptr)
    return archive;
  source.rethrow();
  if (zip_error_code_zip(&source.error) == ZIP_ER_EXISTS)
    throw file.failure("the archive is truncated or damaged: two of its arrays have the same name");
  if (file.read(0, std::min<uint64_t>(file.size(), 2)) != "PK")
    throw file.failure("it is not an .npz archive");
  throw damaged(file);
}

/// Refuses entries that claim more than the file can hold, before any memory is allocated for them.
std::vector<zip_stat_t> listEntries(const OpenFile &file, zip_t *archive) {
  // Deflate's longest match has 258 bytes, and takes at least 2 bits.
  constexpr uint64_t mostDeflateRatio = 1032;
  std::vector<zip_stat_t> entries(zip_get_num_entries(archive, 0));
  uint64_t unclaimed = file.size();
  for (size_t index = 0; index < entries.size(); ++index) {
    zip_stat_t &entry = entries[index];
    if (zip_stat_index(archive, index, ZIP_FL_ENC_RAW, &entry) != 0)
      throw damaged(file);
    bool isStored = entry.comp_method == ZIP_CM_STORE;
    if (entry.encryption_method != ZIP_EM_NONE || (!isStored && entry.comp_method != ZIP_CM_DEFLATE))
      throw file.failure(
          fmt::format("`{}` is encrypted, or compressed in a way that NumPy does not use", entry.name));
    // Entries that overlap could expand without bound, so their stored sizes must fit the file together.
    if (entry.comp_size > unclaimed ||
        (isStored ? entry.size != entry.comp_size : entry.size / mostDeflateRatio > entry.comp_size))
      throw damaged(file);
    unclaimed -= entry.comp_size;
  }
  return entries;
}

void addEntry(zip_t *archive, const ZipEntry &entry, const std::string &path) {
  std::vector<zip_buffer_fragment_t> pieces;
  for (std::string_view piece : {std::string_view(entry.header), entry.data})
    if (!piece.empty())
      pieces.push_back({reinterpret_cast<zip_uint8_t *>(const_cast<char *>(piece.data())), piece.size()});
  zip_source_t *contents = zip_source_buffer_fragment(archive, pieces.data(), pieces.size(), /*freep=*/0);
  zip_int64_t index = contents ? zip_file_add(archive, entry.name.c_str(), contents, ZIP_FL_ENC_GUESS) : -1;
  if (index < 0)
    zip_source_free(contents);
  // A fixed date makes equal results give equal files.
  constexpr zip_uint16_t firstDayOf1980 = 0x21;
  constexpr zip_uint32_t readableFile = zip_uint32_t{0100644} << 16;
  if (index < 0 || zip_set_file_compression(archive, index, ZIP_CM_STORE, 0) != 0 ||
      zip_file_set_dostime(archive, index, 0, firstDayOf1980, 0) != 0 ||
      zip_file_set_external_attributes(archive, index, 0, ZIP_OPSYS_UNIX, readableFile) != 0)
    throw Error::plain(fmt::format("cannot write `{}`: {}", path, zip_strerror(archive)));
}

} // namespace

void readZip(const OpenFile &file,
             const std::function<void(const std::string &, uint64_t, const EntryReader &)> &visit) {
  FileSource source(file);
  Archive archive = openForReading(file, source);
  for (const zip_stat_t &entry : listEntries(file, archive.get())) {
    OpenEntry opened(zip_fopen_index(archive.get(), entry.index, 0));
    source.rethrow();
    if (!opened)
      throw damaged(file);
    auto readExactly = [&](void *target, uint64_t count, uint64_t expected) {
      if (zip_fread(opened.get(), target, count) == static_cast<zip_int64_t>(expected))
        return;
      source.rethrow();
      if (zip_error_code_zip(zip_file_get_error(opened.get())) == ZIP_ER_CRC)
        throw file.failure(fmt::format("`{}` is damaged: its checksum is wrong", entry.name));
      throw entry.comp_method == ZIP_CM_STORE
          ? damaged(file)
          : file.failure(fmt::format("the compressed data of `{}` is damaged", entry.name));
    };
    visit(entry.name, entry.size, [&](void *target, uint64_t count) {
      // A piece is still in the cache when its checksum is taken, and fits zlib's 32-bit counts.
      constexpr uint64_t pieceBytes = 1 << 18;
      for (uint64_t done = 0; done < count; done += pieceBytes) {
        uint64_t piece = std::min(pieceBytes, count - done);
        readExactly(static_cast<char *>(target) + done, piece, piece);
      }
    });
    // libzip compares the checksum when a read meets the end.
    char beyond = 0;
    readExactly(&beyond, 1, 0);
  }
}

void writeZip(const std::string &path, std::span<const ZipEntry> entries) {
  // libzip writes no file for an archive without entries. Such a one is only the record that ends an archive.
  if (constexpr size_t endRecordBytes = 22; entries.empty())
    return writeFileAtomically(path, std::string("PK\5\6").append(endRecordBytes - 4, '\0'));
  for (const ZipEntry &entry : entries) {
    if (entry.name.size() > UINT16_MAX)
      throw Error::plain(
          fmt::format("cannot write `{}`: a name of {} bytes is too long", path, entry.name.size()));
    if (entry.name.find('\0') != std::string::npos)
      throw Error::plain(fmt::format("cannot write `{}`: the name of an array holds a NUL", path));
  }
  writeSeekableAtomically(path, [&](std::FILE *stream) {
    StreamSink sink(stream);
    auto failure = [&](zip_error_t *error) {
      bool isSystems = zip_error_system_type(error) == ZIP_ET_SYS;
      return Error::plain(
          fmt::format("cannot write `{}`: {}", path,
                      isSystems ? std::strerror(zip_error_code_system(error)) : zip_error_strerror(error)));
    };
    Archive archive = sink.open(ZIP_CREATE);
    if (!archive)
      throw failure(&sink.error);
    for (const ZipEntry &entry : entries)
      addEntry(archive.get(), entry, path);
    if (zip_close(archive.get()) != 0)
      throw failure(zip_get_error(archive.get()));
    std::ignore = archive.release();
  });
}

} // namespace cofactor
