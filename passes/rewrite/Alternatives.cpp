#include "passes/rewrite/Alternatives.h"
#include "dialects/TargetDescription.h"

namespace cofactor {

double guessSize(const Size &size, const Guess &guess) {
  constexpr double beyondAnySize = 1e19;
  if (!size.isValid())
    return beyondAnySize;
  int64_t value = size.evaluate(
      [&](SymbolId id) { return guess.contains(id) ? guess.at(id) : TargetDescription::assumedSize; });
  // A guess ignores the relations between symbols, so it can make a size such as `n - i` zero or negative.
  return static_cast<double>(size.constant() || value > 0 ? value : TargetDescription::assumedSize);
}

double guessCost(const Cost &cost, const Guess &guess) {
  double total = 0;
  for (const Shape &term : cost) {
    double product = 1;
    for (const Size &size : term)
      product *= guessSize(size, guess);
    total += product;
  }
  return total;
}

static Formula emitCost(const Cost &cost, Rewriter &rewriter) {
  Formula total = rewriter.of(rewriter.graph().real(0));
  for (const Shape &term : cost) {
    Formula product = total.like(1);
    for (const Size &size : term)
      product =
          product * (size.isValid() ? cast(rewriter.size(size), DType::F64) : total.like(guessSize(size)));
    total = total + product;
  }
  return total;
}

static Formula emitChoice(ArrayRef<Alternative> ways, Rewriter &rewriter) {
  if (ways.size() == 1)
    return ways[0].emit();
  Formula own = emitCost(ways[0].cost, rewriter), wins;
  for (const Alternative &other : ways.drop_front()) {
    Formula beats = own <= emitCost(other.cost, rewriter);
    wins = wins ? wins & beats : beats;
  }
  return rewriter.choose(
      wins, [&] { return Formulas{ways[0].emit()}; },
      [&] { return Formulas{emitChoice(ways.drop_front(), rewriter)}; })[0];
}

Formula emitCheapest(Rewriter &rewriter, ArrayRef<Size> sizes,
                     llvm::function_ref<Alternative(const Guess &)> bestFor) {
  constexpr size_t mostSymbols = 6, mostWays = 4;
  constexpr int64_t small = 4, large = 1000;
  constexpr double worthwhileGain = 2.5;
  llvm::SmallSetVector<SymbolId, 4> symbols;
  for (const Size &size : sizes)
    size.anySymbol([&](SymbolId id) {
      if (symbols.size() < mostSymbols)
        symbols.insert(id);
      return false;
    });

  std::vector<Alternative> ways = {bestFor({})};
  for (size_t bits = 1; bits + 1 < size_t{1} << symbols.size() && ways.size() < mostWays; ++bits) {
    Guess guess;
    for (auto [i, id] : llvm::enumerate(symbols))
      guess[id] = bits >> i & 1 ? small : large;
    Alternative way = bestFor(guess);
    double bar = worthwhileGain * guessCost(way.cost, guess);
    if (llvm::all_of(ways, [&](const Alternative &known) { return guessCost(known.cost, guess) > bar; }))
      ways.push_back(std::move(way));
  }
  if (!llvm::all_of(ways, [](const Alternative &way) { return way.isAsWritten; }))
    fired(rewriter, Rule::ChainOrder);
  return emitChoice(ways, rewriter);
}

} // namespace cofactor
