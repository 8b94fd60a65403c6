#include "compiler/syntax/Source.h"

namespace cofactor {

int32_t decodeUtf8(std::string_view text, size_t &offset) {
  auto lead = static_cast<unsigned char>(text[offset++]);
  if (lead < 0x80)
    return lead;
  int following = lead >= 0xF8 ? 0 : lead >= 0xF0 ? 3 : lead >= 0xE0 ? 2 : lead >= 0xC2 ? 1 : 0;
  if (following == 0)
    return -1;
  int32_t character = lead & (0x3F >> following);
  for (int i = 0; i < following; ++i) {
    if (offset == text.size() || (text[offset] & 0xC0) != 0x80)
      return -1;
    character = character << 6 | (text[offset++] & 0x3F);
  }
  constexpr int32_t smallest[] = {0, 0x80, 0x800, 0x10000};
  bool surrogate = character >= 0xD800 && character < 0xE000;
  return character < smallest[following] || character > 0x10FFFF || surrogate ? -1 : character;
}

void appendUtf8(std::string &text, uint32_t character) {
  int following = character < 0x80 ? 0 : character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
  constexpr uint32_t leads[] = {0, 0xC0, 0xE0, 0xF0};
  text += static_cast<char>(leads[following] | character >> (6 * following));
  while (following-- > 0)
    text += static_cast<char>(0x80 | ((character >> (6 * following)) & 0x3F));
}

std::string normalizeSource(std::string_view bytes) {
  constexpr size_t mostMegabytes = 16;
  if (bytes.size() > mostMegabytes << 20)
    throw SyntaxError({}, "the program is longer than " + std::to_string(mostMegabytes) +
                              " MB; give its data as inputs");
  // UTF-16 without a byte order mark still shows in the zero byte of each of the first characters.
  auto isZero = [&](size_t i) { return i < bytes.size() && bytes[i] == 0; };
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF") || (isZero(0) && isZero(2)) ||
      (isZero(1) && isZero(3)))
    throw SyntaxError({}, "the file is in UTF-16 or UTF-32; save it as UTF-8");
  while (bytes.starts_with("\xEF\xBB\xBF"))
    bytes.remove_prefix(3);
  std::string text;
  text.reserve(bytes.size());
  Position position;
  for (size_t offset = 0; offset < bytes.size();) {
    size_t start = offset;
    int32_t character = decodeUtf8(bytes, offset);
    if (character < 0)
      throw SyntaxError(position, "the file is not valid UTF-8, and may be in Latin-1; save it as UTF-8");
    if (character == 0)
      throw SyntaxError(position, "the file holds a NUL byte, so it is not a program in UTF-8");
    if (character == '\r' && offset < bytes.size() && bytes[offset] == '\n')
      ++offset;
    if (character == '\r' || character == '\n') {
      text += '\n';
      position = {position.line + 1, 1};
    } else {
      text.append(bytes.substr(start, offset - start));
      ++position.column;
    }
  }
  return text;
}

} // namespace cofactor
