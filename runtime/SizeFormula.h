// The one parser of size expressions. The runtime evaluates its result at each call, and the compiler turns
// that into a symbolic Size.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace cofactor {

struct SizeFormula {
  enum class Kind : uint8_t { Constant, Symbol, Add, Subtract, Multiply, FloorDiv, Mod, Min, Max };

  /// Reads Python syntax with `+ - * // % min max`. New names are appended to `symbols`.
  static std::optional<SizeFormula> parse(std::string_view text, std::vector<std::string> &symbols);
  /// Gives nothing on overflow.
  std::optional<int64_t> evaluate(std::span<const int64_t> symbolValues) const;
  bool uses(int64_t symbol) const;

  Kind kind = Kind::Constant;
  /// The constant, or the index of the symbol.
  int64_t value = 0;
  std::vector<SizeFormula> operands;
};

} // namespace cofactor
