// `--cof-expand-math`: runs expandMath() of math/ExpandMath.h for the chosen CPU.
#include "passes/Passes.h"
#include "passes/cpu/CpuPass.h"
#include "passes/cpu/math/ExpandMath.h"

namespace cofactor {

#define GEN_PASS_DEF_EXPANDMATH
#include "passes/Passes.h.inc"

namespace {
struct ExpandMath : impl::ExpandMathBase<ExpandMath> {
  using Base::Base;

  void runOnModule() override {
    std::optional<CpuTarget> target = targetFor(getOperation(), cpu);
    if (!target)
      return signalPassFailure();
    expandMath(getOperation(), *target);
  }
};
} // namespace

} // namespace cofactor
