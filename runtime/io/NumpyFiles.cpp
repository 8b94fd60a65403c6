#include "runtime/io/NumpyFiles.h"

#include "runtime/TextCursor.h"
#include "runtime/io/Files.h"
#include "runtime/io/Zip.h"

#include <bit>
#include <cctype>
#include <charconv>
#include <cmath>
#include <cstring>
#include <fmt/ranges.h>

namespace cofactor {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view magic = "\x93NUMPY";
constexpr size_t maxHeaderBytes = 1 << 20, maxRank = 64;

/// `f8`, `b1` and so on.
std::string typeCode(DType dtype) {
  return fmt::format("{}{}", dtype == DType::Bool ? 'b' : nameOf(dtype)[0], byteSize(dtype));
}

struct Header {
  /// Empty for records, whose description is a list.
  std::optional<std::string> description;
  std::optional<bool> isFortran;
  std::optional<Extents> shape;
};

std::optional<std::string> parseQuoted(TextCursor &cursor) {
  for (std::string_view quote : {"'", "\""})
    if (cursor.take(quote)) {
      std::string text(cursor.takeWhile([&](int c) { return c != quote[0]; }));
      return cursor.take(quote) ? std::optional(text) : std::nullopt;
    }
  return std::nullopt;
}

std::optional<Extents> parseShape(TextCursor &cursor) {
  if (!cursor.take("("))
    return std::nullopt;
  Extents shape;
  for (bool separated = true; !cursor.take(")"); separated = cursor.take(",")) {
    std::string_view digits = cursor.takeWhile([](int c) { return std::isdigit(c); });
    if (!separated || shape.size() == maxRank ||
        std::from_chars(digits.data(), digits.data() + digits.size(), shape.emplace_back()).ec != std::errc())
      return std::nullopt;
    cursor.take("L");
  }
  return shape;
}

/// Stops at the first fault, and leaves the fields from there on unset.
Header parseHeader(std::string_view text) {
  TextCursor cursor(text);
  Header header;
  for (bool more = cursor.take("{"); more; more = cursor.take(",")) {
    std::optional<std::string> key = parseQuoted(cursor);
    if (!cursor.take(":"))
      break;
    if (key == "descr")
      header.description = cursor.take("[") ? "" : parseQuoted(cursor);
    else if (key == "shape")
      header.shape = parseShape(cursor);
    else if (key == "fortran_order" && cursor.take("True"))
      header.isFortran = true;
    else if (key == "fortran_order" && cursor.take("False"))
      header.isFortran = false;
  }
  return header;
}

std::string unsupportedText(std::string_view code) {
  switch (code.empty() ? 'V' : code[0]) {
  case 'O':
    return "pickled Python objects";
  case 'c':
    return "complex numbers";
  case 'V':
    return "records";
  case 'S':
  case 'U':
    return "strings";
  case 'M':
  case 'm':
    return "dates or times";
  default:
    return fmt::format("elements of NumPy's type `{}`", code);
  }
}

Tensor toRowMajor(const Tensor &columnMajor) {
  const Extents &shape = columnMajor.shape();
  Extents strides(shape.size(), 1);
  for (size_t axis = 1; axis < shape.size(); ++axis)
    strides[axis] = strides[axis - 1] * shape[axis - 1];
  return Tensor::copyOf({columnMajor.dtype(), shape, strides, columnMajor.ref().data});
}

Tensor widenHalves(const Tensor &bits) {
  Tensor result = Tensor::allocate(DType::F32, bits.shape());
  std::transform(
      bits.data<uint16_t>(), bits.data<uint16_t>() + bits.size(), result.data<float>(), [](uint16_t half) {
        int exponent = half >> 10 & 31, mantissa = half & 1023;
        float magnitude =
            std::ldexp(static_cast<float>(exponent ? mantissa + 1024 : mantissa), std::max(exponent, 1) - 25);
        if (exponent == 31)
          magnitude = mantissa ? NAN : INFINITY;
        return half >> 15 ? -magnitude : magnitude;
      });
  return result;
}

/// The bytes of one array, from a file or from an entry of an archive.
class ArrayReader {
public:
  ArrayReader(const OpenFile &file, std::string subject, uint64_t size,
              std::function<void(void *, uint64_t)> source)
      : file(file), subject(std::move(subject)), remaining(size), source(std::move(source)) {}

  Tensor read() {
    auto [description, isFortran, shape] = readHeader();
    std::string_view code = description ? *description : std::string_view("?");
    bool isSwapped = code.starts_with('>');
    code.remove_prefix(code.find_first_of("<>|=") == 0);
    bool isHalf = code == "f2";
    std::optional<DType> dtype;
    for (int value = 0; value <= static_cast<int>(DType::F64); ++value)
      if (typeCode(static_cast<DType>(value)) == (isHalf ? "u2" : code))
        dtype = static_cast<DType>(value);
    if (description && !dtype)
      throw failure(
          fmt::format("holds {}; only bools, integers and floats are supported", unsupportedText(code)));
    if (!dtype || !isFortran || !shape)
      throw failure("has a damaged header");
    if (checkedByteCount(*dtype, *shape).value_or(UINT64_MAX) > remaining)
      throw failure(
          fmt::format("is truncated: {} bytes cannot hold {}", remaining, typeText(*dtype, *shape)));

    Tensor tensor = Tensor::allocate(*dtype, *shape);
    std::span bytes(static_cast<unsigned char *>(tensor.bytes()), tensor.byteCount());
    take(bytes.data(), bytes.size());
    for (size_t at = 0, step = byteSize(*dtype); isSwapped && at < bytes.size(); at += step)
      std::ranges::reverse(bytes.subspan(at, step));
    if (dtype == DType::Bool)
      std::ranges::replace_if(bytes, [](unsigned char byte) { return byte > 1; }, 1);
    if (isHalf)
      tensor = widenHalves(tensor);
    return *isFortran && tensor.size() > 1 ? toRowMajor(tensor) : tensor;
  }

  void expectEnd() const {
    if (remaining != 0)
      throw failure("is damaged: it is longer than its header says");
  }

private:
  Error failure(std::string_view predicate) const {
    return file.failure(fmt::format("{} {}", subject, predicate));
  }

  void take(void *target, uint64_t count) {
    if (count > remaining)
      throw failure("is truncated");
    remaining -= count;
    source(target, count);
  }

  Header readHeader() {
    std::string start(std::min<uint64_t>(magic.size() + 2, remaining), '\0');
    take(start.data(), start.size());
    if (start.size() < magic.size() + 2 || !start.starts_with(magic))
      throw failure("is not in NumPy's .npy format");
    int version = static_cast<unsigned char>(start[magic.size()]);
    if (version < 1 || version > 3)
      throw failure(fmt::format("has .npy format {}; only 1 to 3 are supported", version));
    uint32_t length = 0;
    take(&length, version == 1 ? 2 : 4);
    if (length > maxHeaderBytes)
      throw failure("has a damaged header");
    std::string text(length, '\0');
    take(text.data(), length);
    return parseHeader(text);
  }

  const OpenFile &file;
  std::string subject;
  uint64_t remaining;
  std::function<void(void *, uint64_t)> source;
};

std::string headerOf(const Tensor &tensor) {
  std::string text = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                 byteSize(tensor.dtype()) == 1 ? '|' : '<', typeCode(tensor.dtype()),
                                 fmt::join(tensor.shape(), ", "), tensor.rank() == 1 ? "," : "");
  // The data starts at a multiple of 64.
  text.append(63 - (magic.size() + 4 + text.size()) % 64, ' ').push_back('\n');
  return std::string(magic) + '\1' + '\0' + static_cast<char>(text.size()) +
         static_cast<char>(text.size() >> 8) + text;
}

std::string_view bytesOf(const Tensor &tensor) {
  assert(tensor.isContiguous() && tensor.residence().isHost());
  return {static_cast<const char *>(tensor.bytes()), tensor.byteCount()};
}

} // namespace

Tensor readNpy(const std::string &path) {
  OpenFile file(path);
  uint64_t offset = 0;
  auto source = [&](void *target, uint64_t count) {
    file.read(offset, count, target);
    offset += count;
  };
  return ArrayReader(file, "the file", file.size(), source).read();
}

std::vector<NamedTensor> readNpz(const std::string &path) {
  OpenFile file(path);
  std::vector<NamedTensor> tensors;
  readZip(file, [&](const std::string &entry, uint64_t size, const EntryReader &read) {
    std::string name = entry.substr(0, entry.size() - (entry.ends_with(".npy") ? 4 : 0));
    ArrayReader array(file, "`" + name + "`", size, read);
    tensors.push_back({name, array.read()});
    array.expectEnd();
  });
  return tensors;
}

void writeNpy(const std::string &path, const Tensor &tensor) {
  std::string header = headerOf(tensor);
  std::string_view pieces[] = {header, bytesOf(tensor)};
  writeFileAtomically(path, pieces);
}

void requireDistinctPaths(std::span<const std::string> paths, std::string_view subject) {
  std::vector<std::string_view> sorted(paths.begin(), paths.end());
  std::ranges::sort(sorted);
  if (auto repeated = std::ranges::adjacent_find(sorted); repeated != sorted.end())
    throw Error::plain(fmt::format("{}: two tensors have the path `{}`", subject, *repeated));
}

void writeNpz(const std::string &path, std::span<const std::string> names, std::span<const Tensor> tensors) {
  assert(names.size() == tensors.size());
  requireDistinctPaths(names, fmt::format("cannot write `{}`", path));
  std::vector<ZipEntry> entries;
  entries.reserve(names.size());
  for (size_t i = 0; i < names.size(); ++i)
    entries.push_back({names[i] + ".npy", headerOf(tensors[i]), bytesOf(tensors[i])});
  writeZip(path, entries);
}

} // namespace cofactor
