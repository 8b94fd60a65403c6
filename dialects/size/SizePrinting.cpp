// Sizes in Python's syntax.
#include "dialects/size/SizeAccess.h"

#include <algorithm>
#include <fmt/format.h>

namespace cofactor {
namespace {

using Names = std::function<std::string(SymbolId)>;

bool isDivision(const SizeAtom &atom) {
  return atom.kind == SizeAtom::Kind::FloorDiv || atom.kind == SizeAtom::Kind::Mod;
}

std::string operandText(const Size &size, const Names &nameOf) {
  const std::vector<SizeTerm> &terms = size.terms();
  bool isPrimary = terms.empty() ? size.offset() >= 0
                                 : terms.size() == 1 && size.offset() == 0 && terms[0].coefficient == 1 &&
                                       terms[0].factors.size() == 1 && !isDivision(terms[0].factors[0]);
  return isPrimary ? size.str(nameOf) : "(" + size.str(nameOf) + ")";
}

std::string atomText(const SizeAtom &atom, const Names &nameOf) {
  if (atom.kind == SizeAtom::Kind::Symbol)
    return nameOf(atom.symbol);
  if (isDivision(atom))
    return fmt::format("{} {} {}", operandText(atom.operands[0], nameOf),
                       atom.kind == SizeAtom::Kind::Mod ? "%" : "//", operandText(atom.operands[1], nameOf));
  std::string text = atom.kind == SizeAtom::Kind::Min ? "min(" : "max(";
  for (size_t i = 0; i < atom.operands.size(); ++i)
    text += (i ? ", " : "") + atom.operands[i].str(nameOf);
  return text + ")";
}

/// Appends a term with its sign. `-n // 2` would mean `(-n) // 2`, hence the parentheses after a leading
/// minus.
void appendTerm(std::string &text, const SizeTerm &term, const Names &nameOf) {
  bool negative = term.coefficient < 0, leadingMinus = negative && text.empty();
  uint64_t magnitude = negative ? -static_cast<uint64_t>(term.coefficient) : term.coefficient;
  if (!text.empty())
    text += negative ? " - " : " + ";
  else if (negative)
    text += '-';
  bool showsCoefficient = magnitude != 1 || term.factors.empty();
  if (showsCoefficient)
    text += std::to_string(magnitude);
  for (size_t i = 0; i < term.factors.size(); ++i) {
    const SizeAtom &atom = term.factors[i];
    if (i > 0 || showsCoefficient)
      text += '*';
    bool encloses = isDivision(atom) && (leadingMinus || showsCoefficient || term.factors.size() > 1);
    text += encloses ? "(" + atomText(atom, nameOf) + ")" : atomText(atom, nameOf);
  }
}

} // namespace

std::string Size::str(const Names &nameOf) const {
  if (!isValid())
    return "_";
  std::vector<SizeTerm> ordered = terms();
  if (offset() != 0 || ordered.empty())
    ordered.push_back({offset(), {}});
  // A person starts with a positive term: `3 - n`, `n - k - 1`.
  auto positive = std::ranges::find_if(ordered, [](const SizeTerm &term) { return term.coefficient > 0; });
  if (positive != ordered.end())
    std::rotate(ordered.begin(), positive, positive + 1);
  std::string text;
  for (const SizeTerm &term : ordered)
    appendTerm(text, term, nameOf);
  return text;
}

} // namespace cofactor
