// A position in a short text, for the runtime's small recursive-descent parsers.
#pragma once

#include <string_view>

namespace cofactor {

class TextCursor {
public:
  /// Deeper nesting is refused, so that no text can exhaust the stack.
  static constexpr int maxDepth = 200;

  explicit TextCursor(std::string_view text) : rest(text) {}

  /// Skips blanks, and then `token` if it comes next.
  bool take(std::string_view token) {
    skipBlanks();
    if (!rest.starts_with(token))
      return false;
    rest.remove_prefix(token.size());
    return true;
  }

  /// Skips blanks, and then the characters that satisfy `belongs`.
  template <typename Predicate>
  std::string_view takeWhile(Predicate belongs) {
    skipBlanks();
    size_t length = 0;
    while (length < rest.size() && belongs(static_cast<unsigned char>(rest[length])))
      ++length;
    std::string_view taken = rest.substr(0, length);
    rest.remove_prefix(length);
    return taken;
  }

  /// The next character, blank or not, or -1 at the end.
  int takeCharacter() {
    if (rest.empty())
      return -1;
    auto next = static_cast<unsigned char>(rest[0]);
    rest.remove_prefix(1);
    return next;
  }

  bool atEnd() {
    skipBlanks();
    return rest.empty();
  }

private:
  void skipBlanks() {
    while (!rest.empty() && (rest[0] == ' ' || rest[0] == '\t' || rest[0] == '\n' || rest[0] == '\r'))
      rest.remove_prefix(1);
  }

  std::string_view rest;
};

} // namespace cofactor
