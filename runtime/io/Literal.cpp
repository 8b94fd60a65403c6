#include "runtime/io/Literal.h"

#include "runtime/Decimal.h"
#include "runtime/TextCursor.h"

#include <cctype>
#include <charconv>

namespace cofactor {
namespace {

constexpr size_t maxRank = 64;

bool parseWhole(std::string_view text, uint64_t &value) {
  auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return end == text.data() + text.size() && error == std::errc();
}

class LiteralParser {
public:
  explicit LiteralParser(std::string_view text) : cursor(text) {}

  std::optional<Tensor> parse() {
    if (!parseItem(0) || !cursor.atEnd())
      return std::nullopt;
    auto within = [&](__int128_t low, __int128_t high) {
      return integers.size() == reals.size() && !reals.empty() &&
             std::ranges::all_of(integers, [&](__int128_t value) { return value >= low && value <= high; });
    };
    if (!hasNumber && within(0, 1))
      return Tensor::of(std::vector<bool>(integers.begin(), integers.end()), shape);
    if (within(INT64_MIN, INT64_MAX))
      return Tensor::of(std::vector<int64_t>(integers.begin(), integers.end()), shape);
    if (within(0, UINT64_MAX))
      return Tensor::of(std::vector<uint64_t>(integers.begin(), integers.end()), shape);
    return Tensor::of(reals, shape);
  }

private:
  bool parseItem(size_t depth) {
    std::string_view closer = cursor.take("[") ? "]" : cursor.take("(") ? ")" : "";
    if (closer.empty())
      return depth == shape.size() && parseScalar();
    if (depth == shape.size()) {
      if (!reals.empty() || depth == maxRank)
        return false;
      shape.push_back(-1);
    }
    int64_t count = 0;
    bool separated = true;
    for (; !cursor.take(closer); ++count, separated = cursor.take(","))
      if (!separated || !parseItem(depth + 1))
        return false;
    if (shape[depth] < 0)
      shape[depth] = count;
    // In Python, `(3)` is no tuple.
    return shape[depth] == count && (closer == "]" || count != 1 || separated);
  }

  bool parseScalar() {
    bool negative = cursor.take("-"), hasSign = negative || cursor.take("+");
    std::string word(cursor.takeWhile(
        [](int c) { return std::isalnum(c) || c == '.' || c == '_' || c == '+' || c == '-'; }));
    if (!hasSign && (word == "True" || word == "False")) {
      integers.push_back(word == "True");
      reals.push_back(word == "True");
      return true;
    }
    if (word != "inf" && word != "nan" && word.find_first_of("0123456789.") != 0)
      return false;
    std::erase(word, '_');
    std::optional<double> real = parseDecimal(word);
    if (!real)
      return false;
    reals.push_back(negative ? -*real : *real);
    if (uint64_t magnitude = 0; parseWhole(word, magnitude))
      integers.push_back(negative ? -__int128_t{magnitude} : __int128_t{magnitude});
    hasNumber = true;
    return true;
  }

  TextCursor cursor;
  Extents shape;
  /// All items, and those of them that are integers or bools.
  std::vector<double> reals;
  std::vector<__int128_t> integers;
  bool hasNumber = false;
};

} // namespace

std::optional<Tensor> parseLiteral(std::string_view text) { return LiteralParser(text).parse(); }

} // namespace cofactor
