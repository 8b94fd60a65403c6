#include "runtime/SizeFormula.h"

#include "runtime/TextCursor.h"

#include <algorithm>
#include <cctype>
#include <charconv>

namespace cofactor {
namespace {

using Kind = SizeFormula::Kind;

/// A recursive-descent parser. After a syntax error it sets `failed`, and goes on with placeholders.
struct Parser {
  /// Replaces `left` by `left kind right`.
  void combine(SizeFormula &left, Kind kind, SizeFormula right) {
    // A long sum is a deep tree, which is evaluated and destroyed by recursion.
    constexpr int mostOperators = 4096;
    failed |= ++operatorCount > mostOperators;
    if (failed)
      return;
    SizeFormula both{kind};
    both.operands.push_back(std::move(left));
    both.operands.push_back(std::move(right));
    left = std::move(both);
  }

  SizeFormula sum() {
    SizeFormula result = product();
    for (bool adds = false; (adds = cursor.take("+")) || cursor.take("-");)
      combine(result, adds ? Kind::Add : Kind::Subtract, product());
    return result;
  }

  SizeFormula product() {
    SizeFormula result = factor();
    while (true) {
      Kind kind = cursor.take("*")    ? Kind::Multiply
                  : cursor.take("//") ? Kind::FloorDiv
                  : cursor.take("%")  ? Kind::Mod
                                      : Kind::Constant;
      if (kind == Kind::Constant)
        return result;
      combine(result, kind, factor());
    }
  }

  SizeFormula factor() {
    failed |= ++depth > TextCursor::maxDepth;
    SizeFormula result;
    if (failed)
      return result;
    if (cursor.take("-")) {
      combine(result, Kind::Subtract, factor());
    } else if (cursor.take("(")) {
      result = sum();
      failed |= !cursor.take(")");
    } else {
      result = word(cursor.takeWhile([](int c) { return std::isalnum(c) || c == '_' || c >= 0x80; }));
    }
    --depth;
    return result;
  }

  SizeFormula word(std::string_view text) {
    SizeFormula result;
    if (text.empty() || std::isdigit(static_cast<unsigned char>(text[0]))) {
      auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), result.value);
      failed |= error != std::errc() || end != text.data() + text.size();
    } else if ((text == "min" || text == "max") && cursor.take("(")) {
      for (result = sum(); cursor.take(",");)
        combine(result, text == "min" ? Kind::Min : Kind::Max, sum());
      failed |= !cursor.take(")");
    } else {
      result = {Kind::Symbol, std::ranges::find(symbols, text) - symbols.begin(), {}};
      if (static_cast<size_t>(result.value) == symbols.size())
        symbols.emplace_back(text);
    }
    return result;
  }

  TextCursor cursor;
  std::vector<std::string> &symbols;
  int depth = 0, operatorCount = 0;
  bool failed = false;
};

__int128_t apply(Kind kind, __int128_t a, __int128_t b) {
  switch (kind) {
  case Kind::Add:
    return a + b;
  case Kind::Subtract:
    return a - b;
  case Kind::Multiply:
    return a * b;
  case Kind::FloorDiv:
    return b == 0 ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0));
  case Kind::Mod:
    return b == 0 ? 0 : a - b * apply(Kind::FloorDiv, a, b);
  default:
    return kind == Kind::Min ? std::min(a, b) : std::max(a, b);
  }
}

} // namespace

std::optional<SizeFormula> SizeFormula::parse(std::string_view text, std::vector<std::string> &symbols) {
  Parser parser{TextCursor(text), symbols};
  SizeFormula formula = parser.sum();
  return parser.failed || !parser.cursor.atEnd() ? std::nullopt : std::optional(std::move(formula));
}

std::optional<int64_t> SizeFormula::evaluate(std::span<const int64_t> symbolValues) const {
  if (operands.empty())
    return kind == Kind::Symbol ? symbolValues[value] : value;
  std::optional<int64_t> a = operands[0].evaluate(symbolValues), b = operands[1].evaluate(symbolValues);
  if (!a || !b)
    return std::nullopt;
  __int128_t result = apply(kind, *a, *b);
  return result < INT64_MIN || result > INT64_MAX ? std::nullopt
                                                  : std::optional(static_cast<int64_t>(result));
}

bool SizeFormula::uses(int64_t symbol) const {
  return (kind == Kind::Symbol && value == symbol) ||
         std::ranges::any_of(operands, [&](const SizeFormula &operand) { return operand.uses(symbol); });
}

} // namespace cofactor
