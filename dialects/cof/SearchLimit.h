// Bounds on the searches of matchers, which keep compile time linear in the size of a program.
#pragma once

#include "dialects/Names.h"

namespace cofactor {

/// A matcher that stops early may miss a rewrite, so it says so in a remark, which `explain` shows.
struct SearchLimit {
  /// What the matcher looks for, as it follows "the search for".
  StringRef goal;
  /// In ops: a depth, or a count of all those visited.
  int most;

  /// Whether a matcher that reaches `op` after `steps` others must give up.
  bool stopsAt(Operation *op, int steps) const {
    if (steps > most)
      mlir::emitRemark(op->getLoc()) << "the search for " << goal
                                     << " stopped here: it looks through at most " << most << " operations";
    return steps > most;
  }
};

} // namespace cofactor
