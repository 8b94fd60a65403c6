// Splits program text into Python's tokens, indentation included.
#pragma once

#include "compiler/syntax/Source.h"

#include <vector>

namespace cofactor {

struct Token {
  enum class Kind : uint8_t {
    Name,
    Keyword,
    Symbol,
    Integer,
    Float,
    String,
    Format,
    Newline,
    Indent,
    Dedent,
    End
  };
  Kind kind = Kind::End;
  Position position;
  /// The spelling; for a String its value; for a Format what stands between the quotes.
  std::string text;
  WideInt integer = 0;
  double real = 0;
  /// Whether backslashes in a Format are plain characters.
  bool raw = false;
};

/// `text` is normalized, and begins at `start` of its file. The last token is End. Throws SyntaxError.
std::vector<Token> tokenize(std::string_view text, Position start = {});

/// The value of a string literal's body.
std::string resolveEscapes(std::string_view body, Position position);

} // namespace cofactor
