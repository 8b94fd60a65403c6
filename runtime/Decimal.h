// Decimal numbers, read the same way in every locale.
#pragma once

#include <clocale>
#include <cstdlib>
#include <optional>
#include <string>

namespace cofactor {

/// The nearest double, which is inf or 0 beyond the range. Nothing unless all of `text` is a number.
inline std::optional<double> parseDecimal(const std::string &text) {
  static locale_t plain = newlocale(LC_ALL_MASK, "C", nullptr);
  char *end = nullptr;
  double number = strtod_l(text.c_str(), &end, plain);
  bool isWhole = !text.empty() && end == text.c_str() + text.size();
  return isWhole && text.find_first_of("xX(") == text.npos ? std::optional(number) : std::nullopt;
}

} // namespace cofactor
