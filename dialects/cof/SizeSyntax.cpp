#include "dialects/cof/SizeSyntax.h"

#include "runtime/SizeFormula.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

namespace cofactor {

static bool isNameByte(char c) { return llvm::isAlnum(c) || c == '_' || !llvm::isASCII(c); }

bool isSymbolName(llvm::StringRef text) {
  return !text.empty() && !llvm::isDigit(text.front()) && llvm::all_of(text, isNameByte);
}

static Size sizeOf(const SizeFormula &formula, llvm::ArrayRef<Size> symbols) {
  using Kind = SizeFormula::Kind;
  if (formula.operands.empty())
    return formula.kind == Kind::Symbol ? symbols[formula.value] : Size(formula.value);
  Size a = sizeOf(formula.operands[0], symbols), b = sizeOf(formula.operands[1], symbols);
  switch (formula.kind) {
  case Kind::Add:
    return a + b;
  case Kind::Subtract:
    return a - b;
  case Kind::Multiply:
    return a * b;
  case Kind::FloorDiv:
    return floorDiv(a, b);
  case Kind::Mod:
    return mod(a, b);
  default:
    return formula.kind == Kind::Min ? min(a, b) : max(a, b);
  }
}

std::optional<Size> parseSize(llvm::StringRef text,
                              llvm::function_ref<std::optional<Size>(llvm::StringRef)> lookup) {
  std::vector<std::string> names;
  std::optional<SizeFormula> formula = SizeFormula::parse(text, names);
  if (!formula)
    return std::nullopt;
  llvm::SmallVector<Size> symbols;
  for (const std::string &name : names) {
    std::optional<Size> symbol = lookup(name);
    if (!symbol)
      return std::nullopt;
    symbols.push_back(*symbol);
  }
  Size size = sizeOf(*formula, symbols);
  return size.isValid() ? std::optional(size) : std::nullopt;
}

} // namespace cofactor
