// Picks among ways to compute one value, whose costs depend on sizes that may not be known.
//
// The cheapest order of `a @ b @ c` is an example. Where the best way differs between sizes, several ways are
// emitted, with a branch that compares their costs at run time.
#pragma once

#include "passes/rewrite/Traversal.h"

#include <map>

namespace cofactor {

/// Values for some size symbols. The others count as typical.
using Guess = std::map<SymbolId, int64_t>;

double guessSize(const Size &size, const Guess &guess = {});

/// The factors of each term of a cost, so that it can be summed in floating point.
using Cost = SmallVector<Shape, 4>;

double guessCost(const Cost &cost, const Guess &guess);

struct Alternative {
  Cost cost;
  bool isAsWritten = true;
  std::function<Formula()> emit;
};

/// Emits the best way for typical values of the symbols in `sizes`. Any way that is far cheaper when some are
/// small and the others large is emitted too, and then the costs are compared at run time.
Formula emitCheapest(Rewriter &rewriter, ArrayRef<Size> sizes,
                     llvm::function_ref<Alternative(const Guess &)> bestFor);

} // namespace cofactor
