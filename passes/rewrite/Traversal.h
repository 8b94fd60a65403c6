// The base of the passes that rewrite a fixed graph op by op.
#pragma once

#include "dialects/cof/formula/Formulas.h"
#include "passes/rewrite/Rules.h"
#include "passes/rewrite/Tidy.h"

namespace cofactor {

inline void fired(Rewriter &rewriter, Rule rule) { reportFired(rewriter.graph().location(), rule); }
inline void declined(Rewriter &rewriter, Rule rule, StringRef reason) {
  reportDeclined(rewriter.graph().location(), rule, reason);
}

class Traversal : public Rewriter {
public:
  using Rewriter::Rewriter;

  /// Calls visit() on each op after the ops in its regions, and erases what is left unused.
  mlir::LogicalResult run() {
    if (mlir::failed(visitAll()))
      return mlir::failure();
    removeUnusedValues(function.getBody().front());
    return mlir::success();
  }

protected:
  void fired(Rule rule) { cofactor::fired(*this, rule); }
};

} // namespace cofactor
