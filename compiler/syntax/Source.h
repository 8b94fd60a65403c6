// Program text, positions in it, and the error raised for text that is not a program.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace cofactor {

/// Stands in for Python's unbounded integers: it holds every i64 and u64, and their products.
using WideInt = __int128;

/// Both count from 1. A column counts code points.
struct Position {
  uint32_t line = 1;
  uint32_t column = 1;
};

struct SyntaxError : std::runtime_error {
  SyntaxError(Position position, const std::string &message) : runtime_error(message), position(position) {}
  Position position;
};

/// Drops a BOM and turns CRLF and CR into LF. Throws SyntaxError unless the text is UTF-8 without NULs.
std::string normalizeSource(std::string_view bytes);

/// Decodes the character at `offset` and steps over it. Gives -1 for bytes that are not UTF-8.
int32_t decodeUtf8(std::string_view text, size_t &offset);
void appendUtf8(std::string &text, uint32_t character);

} // namespace cofactor
