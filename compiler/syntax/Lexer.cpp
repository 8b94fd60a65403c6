#include "compiler/syntax/Lexer.h"

#include "runtime/Decimal.h"

#include <fmt/format.h>

#include <algorithm>

namespace cofactor {
namespace {

using Kind = Token::Kind;

constexpr std::string_view keywords[] = {
    "False", "None",     "True",  "and",    "as",   "assert", "async",  "await",    "break",
    "class", "continue", "def",   "del",    "elif", "else",   "except", "finally",  "for",
    "from",  "global",   "if",    "import", "in",   "is",     "lambda", "nonlocal", "not",
    "or",    "pass",     "raise", "return", "try",  "while",  "with",   "yield"};

/// Longer symbols stand before their prefixes.
constexpr std::string_view symbols[] = {
    "**=", "//=", ">>=", "<<=", "...", "**", "//", ">>", "<<", "<=", ">=", "==", "!=", "->", "+=", "-=",
    "*=",  "/=",  "%=",  "&=",  "|=",  "^=", "@=", ":=", "+",  "-",  "*",  "/",  "%",  "&",  "|",  "^",
    "~",   "<",   ">",   "(",   ")",   "[",  "]",  "{",  "}",  ",",  ":",  ".",  ";",  "@",  "="};

bool isDigit(char c) { return c >= '0' && c <= '9'; }

int digitValue(char c) {
  if (isDigit(c))
    return c - '0';
  char lower = static_cast<char>(c | 0x20);
  return lower >= 'a' && lower <= 'z' ? lower - 'a' + 10 : 99;
}

/// Beyond ASCII, everything outside the blocks of spaces, punctuation and symbols may stand in a name.
bool isNameCharacter(int32_t c) {
  if (c < 0x80)
    return c == '_' || digitValue(static_cast<char>(c)) < 36;
  if (c < 0xC0)
    return c == 0xAA || c == 0xB5 || c == 0xBA;
  auto within = [c](int32_t first, int32_t last) { return c >= first && c <= last; };
  return !(c == 0xD7 || c == 0xF7 || c == 0xFEFF || within(0x2000, 0x207E) || within(0x20A0, 0x20CF) ||
           within(0x2190, 0x2BFF) || within(0x3000, 0x3004) || within(0x3008, 0x3020) ||
           within(0xFF01, 0xFF0F) || within(0xFF1A, 0xFF20) || within(0x1F000, 0x1FAFF));
}

std::string_view remedyFor(int32_t c) {
  switch (c) {
  case 0x2018:
  case 0x2019:
  case 0x201C:
  case 0x201D:
    return "; write a straight quote (\") instead of a curly one";
  case 0x2013:
  case 0x2014:
  case 0x2212:
    return "; write `-`";
  case 0xB7:
  case 0xD7:
    return "; write `*`";
  case 0xA0:
  case 0x202F:
    return "; write a plain space instead of a no-break space";
  case 0xAD:
  case 0x200B:
  case 0x200E:
  case 0x2060:
  case 0xFEFF:
    return "; it is invisible, so delete it or type the line again";
  case 0xB2:
    return "; write `** 2`";
  case '!':
    return "; write `not`, or `~` for a tensor";
  case '?':
    return "; write `a if condition else b`";
  default:
    return "";
  }
}

class Lexer {
public:
  Lexer(std::string_view text, Position start) : text(text), counted(start) {}

  std::vector<Token> run() {
    while (offset < text.size()) {
      if (atLineStart)
        indentation();
      else
        next();
    }
    if (!brackets.empty())
      throw SyntaxError(brackets.back().position, fmt::format("`{}` is never closed", brackets.back().text));
    endLine();
    for (size_t level = 1; level < levels.size(); ++level)
      push(Kind::Dedent, here());
    push(Kind::End, here());
    return std::move(tokens);
  }

private:
  /// Widths with tabs of 8 and of 1 columns. Indentation is consistent when both order the lines alike.
  struct Level {
    int wide = 0, narrow = 0;
  };

  char peek(size_t ahead = 0) const { return offset + ahead < text.size() ? text[offset + ahead] : '\0'; }

  Position here() {
    for (; countedTo < offset; ++countedTo) {
      if (text[countedTo] == '\n')
        counted = {counted.line + 1, 1};
      else
        counted.column += (text[countedTo] & 0xC0) != 0x80;
    }
    return counted;
  }

  Token &push(Kind kind, Position position, std::string_view spelling = {}) {
    return tokens.emplace_back(Token{kind, position, std::string(spelling)});
  }

  void endLine() {
    if (!tokens.empty() && tokens.back().kind != Kind::Newline)
      push(Kind::Newline, here());
  }

  void indentation() {
    atLineStart = false;
    Level level;
    for (; peek() == ' ' || peek() == '\t' || peek() == '\f'; ++offset) {
      if (peek() == '\f')
        level = {};
      else
        level = {peek() == '\t' ? level.wide / 8 * 8 + 8 : level.wide + 1, level.narrow + 1};
    }
    if (peek() == '#' || peek() == '\n' || peek() == '\0')
      return;
    bool deeper = level.wide > levels.back().wide;
    for (; level.wide < levels.back().wide; levels.pop_back())
      push(Kind::Dedent, here());
    if (!deeper && level.wide != levels.back().wide)
      throw SyntaxError(here(), "this indentation matches no outer level");
    if (deeper ? level.narrow <= levels.back().narrow : level.narrow != levels.back().narrow)
      throw SyntaxError(here(), "the indentation mixes tabs and spaces inconsistently");
    if (deeper) {
      levels.push_back(level);
      push(Kind::Indent, here());
    }
  }

  void next() {
    char c = peek();
    if (c == ' ' || c == '\t' || c == '\f') {
      ++offset;
    } else if (c == '#') {
      offset = std::min(text.find('\n', offset), text.size());
    } else if (c == '\n') {
      if (brackets.empty()) {
        endLine();
        atLineStart = true;
      }
      ++offset;
    } else if (c == '\\') {
      if (peek(1) != '\n')
        throw SyntaxError(here(), "a `\\` must be the last character of its line");
      offset += 2;
    } else if (isDigit(c) || (c == '.' && isDigit(peek(1)))) {
      number();
    } else if (c == '"' || c == '\'') {
      string("", here());
    } else if (!name()) {
      symbol();
    }
  }

  bool name() {
    Position position = here();
    size_t start = offset;
    for (size_t end = offset; end < text.size() && isNameCharacter(decodeUtf8(text, end));)
      offset = end;
    std::string_view word = text.substr(start, offset - start);
    if (word.empty())
      return false;
    if (word.size() <= 2 && (peek() == '"' || peek() == '\'') &&
        word.find_first_not_of("rRfFbBuU") == word.npos)
      string(word, position);
    else
      push(std::ranges::count(keywords, word) ? Kind::Keyword : Kind::Name, position, word);
    return true;
  }

  void symbol() {
    Position position = here();
    std::string_view rest = text.substr(offset);
    auto *found = std::ranges::find_if(
        symbols, [&](std::string_view s) { return s[0] == rest[0] && rest.starts_with(s); });
    if (found == std::end(symbols)) {
      size_t end = 0;
      int32_t c = decodeUtf8(rest, end);
      std::string shown = c > ' ' && c != 0x7F ? fmt::format("`{}` ", rest.substr(0, end)) : "";
      throw SyntaxError(position, fmt::format("unexpected character {}(U+{:04X}){}", shown, c, remedyFor(c)));
    }
    offset += found->size();
    const Token &token = push(Kind::Symbol, position, *found);
    constexpr std::string_view opening = "([{", closing = ")]}";
    if (opening.find(rest[0]) != opening.npos) {
      brackets.push_back(token);
    } else if (size_t kind = closing.find(rest[0]); kind != closing.npos) {
      if (brackets.empty())
        throw SyntaxError(position, fmt::format("`{}` closes nothing", rest[0]));
      if (brackets.back().text[0] != opening[kind])
        throw SyntaxError(position, fmt::format("`{}` does not match the `{}` on line {}", rest[0],
                                                brackets.back().text, brackets.back().position.line));
      brackets.pop_back();
    }
  }

  /// Reads digits, with single underscores between them.
  std::string digits(int base) {
    std::string found;
    while (digitValue(peek()) < base ||
           (peek() == '_' && digitValue(peek(1)) < base && (base != 10 || !found.empty()))) {
      if (peek() != '_')
        found += peek();
      ++offset;
    }
    return found;
  }

  void number() {
    Position position = here();
    size_t start = offset;
    char marker = peek() == '0' ? static_cast<char>(peek(1) | 0x20) : '\0';
    int base = marker == 'x' ? 16 : marker == 'o' ? 8 : marker == 'b' ? 2 : 10;
    offset += base == 10 ? 0 : 2;
    std::string spelling = digits(base);
    size_t wholeLength = spelling.size();
    if (base == 10 && peek() == '.') {
      ++offset;
      spelling += "." + digits(10);
    }
    size_t signLength = peek(1) == '+' || peek(1) == '-';
    if (base == 10 && (peek() | 0x20) == 'e' && isDigit(peek(1 + signLength))) {
      spelling += text.substr(offset, 1 + signLength);
      offset += 1 + signLength;
      spelling += digits(10);
    }
    if ((peek() | 0x20) == 'j')
      throw SyntaxError(position,
                        "complex numbers are not supported; keep the real and imaginary parts apart");
    bool keywordFollows =
        std::ranges::any_of(keywords, [&](auto word) { return text.substr(offset).starts_with(word); });
    if (spelling.empty() || ((digitValue(peek()) < 36 || peek() == '_') && !keywordFollows))
      throw SyntaxError(position, "invalid number; a product needs `*`, as in `2 * x`");

    Token &token = push(Kind::Integer, position, text.substr(start, offset - start));
    if (spelling.size() > wholeLength) {
      token.kind = Kind::Float;
      token.real = parseDecimal(spelling).value();
      return;
    }
    for (char c : spelling)
      if (__builtin_mul_overflow(token.integer, base, &token.integer) ||
          __builtin_add_overflow(token.integer, digitValue(c), &token.integer))
        throw SyntaxError(position, "this integer is too large; write it as a float");
    if (base == 10 && spelling[0] == '0' && token.integer != 0)
      throw SyntaxError(position, "a decimal integer cannot start with 0; write `0o` for octal");
  }

  void string(std::string_view prefix, Position position) {
    auto has = [&](const char *letters) { return prefix.find_first_of(letters) != prefix.npos; };
    if (has("bB"))
      throw SyntaxError(position, "bytes literals are not supported; write a string");
    std::string quote(peek(1) == peek() && peek(2) == peek() ? 3 : 1, peek());
    offset += quote.size();
    Position bodyPosition = here();
    size_t start = offset;
    while (!text.substr(offset).starts_with(quote)) {
      if (offset == text.size() || (peek() == '\n' && quote.size() == 1))
        throw SyntaxError(position, "this string is never closed");
      if (peek() == '\\' && offset + 1 < text.size())
        ++offset;
      ++offset;
    }
    std::string_view body = text.substr(start, offset - start);
    offset += quote.size();
    if (has("fF"))
      push(Kind::Format, bodyPosition, body).raw = has("rR");
    else
      push(Kind::String, position, has("rR") ? std::string(body) : resolveEscapes(body, position));
  }

  std::string_view text;
  size_t offset = 0, countedTo = 0;
  /// The line and the column at the offset `countedTo`.
  Position counted;
  bool atLineStart = true;
  std::vector<Level> levels{Level()};
  std::vector<Token> brackets, tokens;
};

} // namespace

std::vector<Token> tokenize(std::string_view text, Position start) { return Lexer(text, start).run(); }

std::string resolveEscapes(std::string_view body, Position position) {
  constexpr std::string_view letters = "\\'\"abfnrtv", meanings = "\\'\"\a\b\f\n\r\t\v";
  std::string value;
  for (size_t i = 0; i < body.size();) {
    if (body[i] != '\\' || i + 1 == body.size()) {
      value += body[i++];
      continue;
    }
    char c = body[i + 1];
    i += 2;
    if (size_t simple = letters.find(c); simple != letters.npos) {
      value += meanings[simple];
    } else if (digitValue(c) < 8) {
      uint32_t character = digitValue(c);
      for (int count = 1; count < 3 && i < body.size() && digitValue(body[i]) < 8; ++count)
        character = character * 8 + digitValue(body[i++]);
      appendUtf8(value, character);
    } else if (c == 'x' || c == 'u' || c == 'U') {
      uint32_t character = 0;
      for (int count = c == 'x' ? 2 : c == 'u' ? 4 : 8; count > 0; --count) {
        if (i == body.size() || digitValue(body[i]) >= 16)
          throw SyntaxError(position, fmt::format("the escape `\\{}` lacks hexadecimal digits", c));
        character = character * 16 + digitValue(body[i++]);
      }
      if (character > 0x10FFFF)
        throw SyntaxError(position, "this escape names no Unicode character");
      appendUtf8(value, character);
    } else if (c == 'N') {
      throw SyntaxError(position, "`\\N{...}` is not supported; write the character itself");
    } else if (c != '\n') {
      value += {'\\', c};
    }
  }
  return value;
}

} // namespace cofactor
