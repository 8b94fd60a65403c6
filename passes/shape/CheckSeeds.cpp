// `--cof-check-seeds` adds a `cof.require` that each *seed*, a tangent or cotangent that is given to a
// derivative, has the shape of the value that it belongs to.
//
// The frontend checks this too, with better messages, but an edited graph may have lost those checks. A shape
// rule cannot do it, because a derivative may not see the values of its function until composites are
// inlined. `--cof-simplify` removes the checks that repeat the frontend's.
#include "dialects/cof/Cof.h"
#include "passes/Passes.h"

namespace cofactor {

#define GEN_PASS_DEF_CHECKSEEDS
#include "passes/Passes.h.inc"

using namespace cof;

namespace {

/// Values of different ranks are refused where the derivative is taken.
void requireSameShape(Operation *before, Value given, Value wanted) {
  if (given == wanted || rankOf(given) != rankOf(wanted))
    return;
  mlir::OpBuilder builder(before);
  Location loc = before->getLoc();
  auto scalar = [](mlir::Type element) { return mlir::RankedTensorType::get({}, element); };
  for (int64_t axis = 0; axis < rankOf(given); ++axis) {
    Value sizes[] = {DimOp::create(builder, loc, scalar(builder.getI64Type()), given, axis, nullptr),
                     DimOp::create(builder, loc, scalar(builder.getI64Type()), wanted, axis, nullptr)};
    RequireOp::create(builder, loc,
                      EqOp::create(builder, loc, scalar(builder.getI1Type()), sizes[0], sizes[1]),
                      "a derivative has an axis of size {0}, but stands for a value with one of size {1}",
                      ValueRange(sizes));
  }
}

template <typename Op>
void checkSeeds(Op op) {
  auto source = op.getToken().template getDefiningOp<LinearizeOp>();
  if (!source)
    return;
  ValueRange seeded = source.getInputs(), others = source.getResults();
  if (std::is_same_v<Op, PullBackOp>)
    std::swap(seeded, others);
  for (auto [position, seed] : llvm::zip(op.getPositions(), op.getSeeds()))
    if (static_cast<size_t>(position) < seeded.size())
      requireSameShape(op, seed, seeded[position]);
  for (auto [like, other] : llvm::zip(op.getLike(), others))
    requireSameShape(op, like, other);
}

struct CheckSeeds : impl::CheckSeedsBase<CheckSeeds> {
  void runOnModule() override {
    getOperation().walk(checkSeeds<PushForwardOp>);
    getOperation().walk(checkSeeds<PullBackOp>);
  }
};

} // namespace
} // namespace cofactor
