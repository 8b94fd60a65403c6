// The part of the shape analysis that keeps it sound where integers wrap around.
//
// A scalar's size expression is right modulo 2^64, which is enough for sums and products. A comparison, a
// quotient or a minimum needs the true value. So an operand of those that may have wrapped is *named*: it is
// replaced by a new symbol, which the prover does not relate to the expression.
#include "dialects/cof/ShapeAnalysis.h"

namespace cofactor {

bool ShapeAnalysis::mayWrap(const Size &size) const {
  constexpr int64_t large = int64_t{1} << 32;
  auto isLarge = [&](int64_t value) { return value > large || value < -large; };
  if (!size.constant() && isLarge(size.offset()))
    return true;
  for (const SizeTerm &term : size.terms()) {
    int indices = 0;
    for (const SizeAtom &factor : term.factors) {
      auto isIndex = [&](SymbolId id) { return symbols[id].kind == Symbol::Kind::LoopIndex; };
      if (factor.kind != SizeAtom::Kind::Symbol) {
        if (llvm::any_of(factor.operands, [&](const Size &operand) { return mayWrap(operand); }))
          return true;
        indices += llvm::any_of(factor.operands, [&](const Size &each) { return each.anySymbol(isIndex); });
        continue;
      }
      // The length of an axis is far from the ends of the range, but a run-time integer can be anything.
      const Symbol &symbol = symbols[factor.symbol];
      if (symbol.definition ? symbol.isUnbounded : symbol.kind == Symbol::Kind::Data && symbol.axis < 0)
        return true;
      indices += isIndex(factor.symbol);
    }
    if (isLarge(term.coefficient) || indices > 2)
      return true;
  }
  return false;
}

Size ShapeAnalysis::named(const Size &size, bool nonNegative) {
  if (size.constant() || size.asSymbol() || !size.isValid())
    return size;
  auto [entry, isNew] = namedSizes[nonNegative].try_emplace(size);
  if (!isNew)
    return entry->second;
  Symbol symbol{Symbol::Kind::Entry, nullptr, -1, "", size, mayWrap(size)};
  size.anySymbol([&](SymbolId id) {
    Value source = symbols[id].value;
    if (!symbol.value || symbol.value.getParentRegion()->isProperAncestor(source.getParentRegion()))
      symbol.value = source;
    symbol.kind = std::max(symbol.kind, symbols[id].kind);
    return false;
  });
  return entry->second = makeSymbol(std::move(symbol), nonNegative);
}

Size ShapeAnalysis::exactSizeOf(Value scalar) {
  Size size = sizeOf(scalar);
  return mayWrap(size) && !infos.at(scalar).isLength ? named(size) : size;
}

void ShapeAnalysis::setLength(Value scalar, const Size &length) {
  setSize(scalar, length);
  infos[scalar].isLength = true;
}

} // namespace cofactor
