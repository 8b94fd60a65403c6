// `--cof-differentiate` replaces each `cof.push_forward` and `cof.pull_back` by the ops that compute it.
//
// Nested derivatives are taken in *rounds*, from the innermost outwards. A round handles the `cof.linearize`
// ops that have no derivative inside them. So it differentiates an ordinary graph and leaves an ordinary
// graph, which the next round can differentiate again.
#include "passes/Passes.h"
#include "passes/RegionEdits.h"
#include "passes/autodiff/Activity.h"
#include "passes/autodiff/Forward.h"
#include "passes/autodiff/Reverse.h"
#include "passes/autodiff/Rewinding.h"
#include "passes/autodiff/Shifts.h"
#include "passes/autodiff/SmoothForms.h"
#include "passes/rewrite/Hoist.h"
#include "passes/rewrite/Simplify.h"
#include "passes/rewrite/Tidy.h"
#include "passes/shape/GraphPass.h"

namespace cofactor {

#define GEN_PASS_DEF_DIFFERENTIATE
#include "passes/Passes.h.inc"

using namespace cof;

namespace {

constexpr auto isDerivative = llvm::IsaPred<LinearizeOp, PushForwardOp, PullBackOp>;

Operation *firstDerivativeIn(Region &region) {
  Operation *found = nullptr;
  region.walk([&](Operation *op) {
    found = isDerivative(op) ? op : nullptr;
    return found ? mlir::WalkResult::interrupt() : mlir::WalkResult::advance();
  });
  return found;
}

Value tokenOf(LinearizeOp op) { return op.getResults().back(); }

/// Whether the op's only use is a `cof.push_forward` right after it. The forward pass can then compute the
/// op's results along with the tangents, so that its loops run only once.
bool isComputedByPushForward(LinearizeOp op) {
  auto push = tokenOf(op).hasOneUse() ? llvm::dyn_cast<PushForwardOp>(*tokenOf(op).user_begin()) : nullptr;
  return push && push == op->getNextNode();
}

/// The derivative of eigenvalues or singular values needs the vectors, so the forward pass computes them too.
void addVectors(Operation *op) {
  if (!llvm::isa<EighOp, SvdOp>(op) || op->getNumResults() > 1)
    return;
  SmallVector<mlir::Type> types(llvm::isa<EighOp>(op) ? 2 : 3, op->getOperand(0).getType());
  types[0] = op->getResult(0).getType();
  op->replaceAllUsesWith(withResultTypes(op, types)->getResults().take_front());
  op->erase();
}

/// Inlines a checkpoint around one step of a loop that writes to a part of a tensor. A checkpoint saves its
/// inputs whole, which there would cost more memory than it spares.
void inlineCheckpointAroundWrite(CheckpointOp op) {
  Region &body = op.getRegion();
  auto isWritten = [&](Value value) {
    return value.getParentRegion() == &body && writtenFrom(value, &body.front());
  };
  bool hasLoops = anyOp(op, llvm::IsaPred<LoopOp>);
  if (op->getParentOfType<LoopOp>() && !hasLoops && llvm::any_of(yieldsOf(body), isWritten))
    inlineRegion(body, op.getInputs());
}

class Round : public Rewriter {
public:
  Round(FuncOp function, ArrayRef<LinearizeOp> ready)
      : Rewriter(function), ready(ready.begin(), ready.end()) {}

  mlir::LogicalResult run() {
    for (LinearizeOp op : ready) {
      op.setReplaced(isComputedByPushForward(op));
      op.getRegion().walk(addVectors);
      op.getRegion().walk(inlineCheckpointAroundWrite);
      prepareLoops(op.getRegion());
    }
    if (mlir::failed(visitAll()) || recording.refused)
      return mlir::failure();
    saveResiduals(recording, analysis);
    for (Operation *op : llvm::reverse(done))
      op->erase();
    for (LinearizeOp op : ready) {
      if (!op.getReplaced()) {
        inlineRegion(op.getRegion(), op.getInputs());
        continue;
      }
      for (auto [argument, input] : llvm::zip_equal(op.getRegion().getArguments(), op.getInputs()))
        argument.replaceAllUsesWith(input);
      op.erase();
    }
    return mlir::success();
  }

private:
  void visit(Operation *op) override {
    auto source =
        llvm::isa<PushForwardOp, PullBackOp>(op) ? op->getOperand(0).getDefiningOp<LinearizeOp>() : nullptr;
    if (!ready.contains(source) || recording.refused)
      return;
    auto pull = llvm::dyn_cast<PullBackOp>(op);
    Formulas results = pull ? backward(pull, source) : forward(llvm::cast<PushForwardOp>(op), source);
    if (recording.refused)
      return;
    for (auto [result, original] : llvm::zip_equal(results, op->getResults()))
      result = result ? result : zerosLike(of(original));
    replace(op, results);
    done.push_back(op);
  }

  /// Checks that the seeds and the results of a derivative match its function. They always do unless the
  /// graph is damaged.
  template <typename Op>
  bool fits(Op op, ValueRange seeded, ValueRange others) {
    auto alike = [](Value a, Value b) { return dtypeOf(a) == dtypeOf(b) && rankOf(a) == rankOf(b); };
    bool holds = llvm::equal(op.getResults(), others, alike) &&
                 llvm::all_of(llvm::zip_equal(op.getPositions(), op.getSeeds()), [&](auto pair) {
                   auto [position, seed] = pair;
                   return static_cast<size_t>(position) < seeded.size() && alike(seeded[position], seed);
                 });
    if (!holds)
      mlir::emitError(op.getLoc(), "the graph is damaged: a derivative does not match its function");
    recording.refused |= !holds;
    return holds;
  }

  Formulas backward(PullBackOp op, LinearizeOp source) {
    Region &body = source.getRegion();
    if (!fits(op, source.getResults(), source.getInputs()))
      return {};
    auto sinks =
        llvm::map_to_vector(op.getPositions(), [&](int64_t position) { return yieldsOf(body)[position]; });
    return pullBack(recording, opsOf(body), body.getArguments(), sinks, all(op.getSeeds()));
  }

  Formulas forward(PushForwardOp op, LinearizeOp source) {
    if (!fits(op, source.getInputs(), source.getResults().take_front(op.getNumResults())))
      return {};
    Formulas tangents(source.getInputs().size());
    for (auto [position, seed] : llvm::zip_equal(op.getPositions(), op.getSeeds()))
      tangents[position] = of(seed);
    Duals duals =
        pushForward(recording, source.getRegion(), tangents, op.getNumResults(), !source.getReplaced());
    if (source.getReplaced())
      replace(source, duals.primals);
    // A size that depends on data has been computed again by the copy, but is the same.
    for (auto [tangent, primal, like] : llvm::zip_first(duals.tangents, duals.primals, op.getLike()))
      tangent = reshape(tangent ? tangent : zerosLike(primal), of(like).shape());
    return duals.tangents;
  }

  llvm::SetVector<LinearizeOp> ready;
  Recording recording{*this};
  SmallVector<Operation *> done;
};

/// Removes the ops that only tell how to differentiate: checkpoints, custom rules and markers.
void removeMarks(FuncOp function) {
  function.walk([](Operation *op) {
    if (llvm::isa<CheckpointOp, CustomOp>(op)) {
      inlineRegion(op->getRegion(0), op->getOperands());
    } else if (has<Marker>(op)) {
      op->replaceAllUsesWith(op->getOperands().take_front());
      op->erase();
    }
  });
}

void dropUnusedVectors(Operation *op) {
  if (!llvm::isa<EighOp, SvdOp>(op) || op->getNumResults() == 1 || !op->getResults().drop_front().use_empty())
    return;
  op->getResult(0).replaceAllUsesWith(withResultTypes(op, op->getResult(0).getType())->getResult(0));
  op->erase();
}

mlir::LogicalResult differentiate(FuncOp function, bool hoists) {
  if (mlir::failed(detachShifts(function)) || mlir::failed(modelSmoothForms(function)))
    return mlir::failure();
  while (Operation *first = firstDerivativeIn(function.getBody())) {
    SmallVector<LinearizeOp> ready;
    function.walk([&](LinearizeOp op) {
      if (op.getNumResults() > 0 && !firstDerivativeIn(op.getRegion()))
        ready.push_back(op);
    });
    if (ready.empty())
      return mlir::emitError(first->getLoc(),
                             "this derivative has been taken out of the branch, the loop or the map "
                             "that its function ran in; call it there");
    Location place = ready.front().getLoc();
    if (mlir::failed(Round(function, ready).run()))
      return mlir::failure();
    // Each order can multiply the ops.
    constexpr int64_t mostOps = 500'000;
    int64_t count = 0;
    function.walk([&](Operation *) { ++count; });
    if (count > mostOps)
      return mlir::emitError(place, "with this derivative the program has more than ")
             << mostOps << " operations; take a lower order, or write a loop instead of unrolling";
    bool isLast = !firstDerivativeIn(function.getBody());
    if (isLast)
      removeMarks(function);
    if (mlir::failed(simplify(function)) || (hoists && mlir::failed(hoistInvariants(function))))
      return mlir::failure();
    if (isLast)
      function.walk(dropUnusedVectors);
  }
  removeMarks(function);
  return mlir::success();
}

struct Differentiate : impl::DifferentiateBase<Differentiate> {
  using Base::Base;

  void runOnModule() override {
    FuncOp function = entryIn(getOperation(), GraphState::Fixed);
    if (!function || mlir::failed(differentiate(function, hoist)))
      signalPassFailure();
  }
};

} // namespace
} // namespace cofactor
