#include "dialects/cof/SizeSyntax.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

namespace cofactor {

static bool isNameByte(char c) { return llvm::isAlnum(c) || c == '_' || !llvm::isASCII(c); }

bool isSymbolName(llvm::StringRef text) {
  return !text.empty() && !llvm::isDigit(text.front()) && llvm::all_of(text, isNameByte);
}

namespace {

struct SizeReader {
  llvm::StringRef rest;
  llvm::function_ref<std::optional<Size>(llvm::StringRef)> lookup;
  bool failed = false;

  bool accept(llvm::StringRef token) {
    rest = rest.ltrim();
    return !failed && rest.consume_front(token);
  }

  Size closed(Size size) {
    failed |= !accept(")");
    return size;
  }

  Size factor(int depth) {
    constexpr int deepest = 200;
    failed |= depth > deepest;
    if (accept("-"))
      return -factor(depth + 1);
    if (accept("("))
      return closed(sum(depth + 1));
    llvm::StringRef word = rest.take_while(isNameByte);
    rest = rest.drop_front(word.size());
    if ((word == "min" || word == "max") && accept("(")) {
      Size size = sum(depth + 1);
      while (accept(","))
        size = word == "min" ? min(size, sum(depth + 1)) : max(size, sum(depth + 1));
      return closed(size);
    }
    if (int64_t value = 0; !word.getAsInteger(10, value))
      return value;
    std::optional<Size> symbol = isSymbolName(word) ? lookup(word) : std::nullopt;
    failed |= !symbol;
    return symbol.value_or(0);
  }

  Size product(int depth) {
    for (Size size = factor(depth);;) {
      if (accept("*"))
        size = size * factor(depth);
      else if (accept("//"))
        size = floorDiv(size, factor(depth));
      else if (accept("%"))
        size = mod(size, factor(depth));
      else
        return size;
    }
  }

  Size sum(int depth) {
    for (Size size = product(depth);;) {
      if (accept("+"))
        size = size + product(depth);
      else if (accept("-"))
        size = size - product(depth);
      else
        return size;
    }
  }
};

} // namespace

std::optional<Size> parseSize(llvm::StringRef text,
                              llvm::function_ref<std::optional<Size>(llvm::StringRef)> lookup) {
  SizeReader reader{text, lookup};
  Size size = reader.sum(0);
  if (reader.failed || !reader.rest.trim().empty() || !size.isValid())
    return std::nullopt;
  return size;
}

} // namespace cofactor
