// Size expressions: canonical polynomials over symbols and `// % min max`. Nothing here knows of MLIR.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace cofactor {

using SymbolId = uint32_t;
struct SizeTerm;

/// An immutable integer expression, cheap to copy. `//` and `%` are Python's, and give 0 for a divisor of 0.
/// Every operation returns a canonical form, and uses no fact but the signs that symbols were made with.
class Size {
public:
  Size(int64_t value = 0);
  /// A size symbol is `nonNegative`; a run-time integer is not. One id always has the same sign.
  static Size symbol(SymbolId id, bool nonNegative);

  /// False once a coefficient overflowed or the expression outgrew its limit. Invalid operands give invalid
  /// results, about which nothing is ever proved.
  bool isValid() const;
  std::optional<int64_t> constant() const;
  /// The symbol, if the expression is just that.
  std::optional<SymbolId> asSymbol() const;
  /// The expression is `offset() + sum(terms())`.
  int64_t offset() const;
  const std::vector<SizeTerm> &terms() const;

  /// Whether `predicate` holds for some symbol, at any depth.
  bool anySymbol(const std::function<bool(SymbolId)> &predicate) const;
  /// Replaces the symbols for which `replacement` gives a value.
  Size substitute(const std::function<std::optional<Size>(SymbolId)> &replacement) const;
  int64_t evaluate(const std::function<int64_t(SymbolId)> &valueOf) const;
  /// Python syntax, as a person would write it: `3*m`, `m + n + 2`, `(n + 1) // 2`, `max(n - 1, 0)`.
  std::string str(const std::function<std::string(SymbolId)> &nameOf) const;
  size_t hash() const;

  /// Equality of canonical forms. SizeFacts::isEqual proves more.
  friend bool operator==(const Size &a, const Size &b);
  friend Size operator+(const Size &a, const Size &b);
  friend Size operator-(const Size &a, const Size &b);
  friend Size operator*(const Size &a, const Size &b);
  friend Size operator-(const Size &a);

private:
  struct Polynomial;
  friend struct SizeAccess;
  int64_t constantPart = 0;
  std::shared_ptr<const Polynomial> polynomial;
};

struct SizeHash {
  size_t operator()(const Size &size) const { return size.hash(); }
};

Size floorDiv(const Size &a, const Size &b);
Size mod(const Size &a, const Size &b);
Size min(const Size &a, const Size &b);
Size max(const Size &a, const Size &b);
/// The polynomial `q` with `q * b == a` for all values, 0 included, if there is one.
std::optional<Size> exactQuotient(const Size &a, const Size &b);

/// A factor that is not itself a sum or a product.
struct SizeAtom {
  enum class Kind : uint8_t { Symbol, FloorDiv, Mod, Min, Max };
  Kind kind = Kind::Symbol;
  SymbolId symbol = 0;
  bool nonNegative = false;
  /// Two for FloorDiv and Mod, two or more for Min and Max.
  std::vector<Size> operands;
};

struct SizeTerm {
  int64_t coefficient = 1;
  /// Sorted, with repeats for powers.
  std::vector<SizeAtom> factors;
};

} // namespace cofactor
