#include "passes/Passes.h"
#include "passes/rewrite/Surgery.h"

namespace cofactor {

#define GEN_PASS_DEF_DECOMPOSE
#include "passes/Passes.h.inc"

namespace {
struct Decompose : impl::DecomposeBase<Decompose> {
  void runOnOperation() override {
    getOperation().walk([](cof::CompositeOp op) { inlineRegion(op.getRegion(), op.getInputs()); });
  }
};
} // namespace

} // namespace cofactor
