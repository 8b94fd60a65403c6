// `--cof-decompose` replaces each `cof.composite`, such as a call of a builtin, by the ops of its body. With
// `keep-stable` it leaves builtins such as `logsumexp` whole, so that `--cof-stable-forms` does not rewrite
// them.
#include "passes/Passes.h"
#include "passes/RegionEdits.h"

namespace cofactor {

#define GEN_PASS_DEF_DECOMPOSE
#include "passes/Passes.h.inc"

using namespace cof;

namespace {

/// A builtin that combines several exponentials and logarithms has been written with care.
bool isStableForm(CompositeOp op) {
  auto isTranscendental = [](Operation &inner) {
    return llvm::isa<ExpOp, Expm1Op, LogOp, Log1pOp, ErfcOp, CompositeOp>(inner);
  };
  // The ops that only model a derivative are no part of the formula, so a builtin that has them does not
  // count.
  return op.getBuiltin() && op.getRegion().getOps<WithDerivativeOp>().empty() &&
         llvm::count_if(op.getRegion().front(), isTranscendental) >= 2;
}

struct Decompose : impl::DecomposeBase<Decompose> {
  using Base::Base;

  void runOnModule() override {
    getOperation().walk([&](CompositeOp op) {
      if (!keepStable || !isStableForm(op))
        inlineRegion(op.getRegion(), op.getInputs());
    });
  }
};

} // namespace

} // namespace cofactor
