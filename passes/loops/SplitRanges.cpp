// `--cof-split-ranges`. A rotation, a border or a mask compares the index of a loop with a constant, and so
// turns loads of whole vectors into gathers or masked loads. This pass cuts the last axis of such a loop
// where the comparisons change. Within each long piece they are constants, and fold away. It also removes
// divisions of indices (Quotients.h).
#include "passes/LoopEstimates.h"
#include "passes/LoopNests.h"
#include "passes/Passes.h"
#include "passes/RegionEdits.h"
#include "passes/loops/Affine.h"
#include "passes/loops/Quotients.h"

#include "mlir/IR/IRMapping.h"

#include <set>

namespace cofactor {

#define GEN_PASS_DEF_SPLITRANGES
#include "passes/Passes.h.inc"

using namespace kernel;
namespace arith = mlir::arith;
namespace scf = mlir::scf;

namespace {

/// A comparison that is `below` for the indices under `threshold`, and the opposite from there on.
struct Test {
  arith::CmpIOp op;
  int64_t threshold;
  bool below;
};

std::optional<Test> testOf(arith::CmpIOp op, Value index) {
  using Predicate = arith::CmpIPredicate;
  Predicate predicate = op.getPredicate();
  if (!op.getLhs().getType().isInteger(64) ||
      !llvm::is_contained({Predicate::slt, Predicate::sle, Predicate::sgt, Predicate::sge}, predicate))
    return std::nullopt;
  // Neither side may be near wrapping around.
  constexpr int64_t largest = int64_t{1} << 60;
  Affine left = Affine::of(op.getLhs()), right = Affine::of(op.getRhs());
  if (left.terms.size() + right.terms.size() != 1 || std::max(left.constant, right.constant) > largest ||
      std::min(left.constant, right.constant) < -largest)
    return std::nullopt;
  // The comparison as `difference < 0`.
  Affine difference =
      predicate == Predicate::slt || predicate == Predicate::sle ? left - right : right - left;
  difference.constant -= predicate == Predicate::sle || predicate == Predicate::sge;
  int64_t slope = difference.coefficientOf(index);
  if (slope != 1 && slope != -1)
    return std::nullopt;
  return slope == 1 ? Test{op, -difference.constant, true} : Test{op, difference.constant + 1, false};
}

/// Folds what has become constant, and keeps only the side of a branch that is taken.
void foldIn(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(block)) {
    for (Region &region : op.getRegions())
      llvm::for_each(region, foldIn);
    mlir::OpBuilder builder(&op);
    auto branch = llvm::dyn_cast<scf::IfOp>(op);
    if (branch && branch.getNumResults() > 0 && constantOf(branch.getCondition())) {
      inlineRegion(op.getRegion(constantOf(branch.getCondition()) == 0), {});
    } else if (SmallVector<Value> folded;
               llvm::isa<arith::SelectOp, arith::AndIOp, arith::OrIOp, arith::XOrIOp>(op)) {
      // A fold may first rewrite the op in place.
      while (mlir::succeeded(builder.tryFold(&op, folded)) && folded.empty()) {
      }
      if (!folded.empty())
        op.replaceAllUsesWith(folded);
    }
  }
}

/// Emits the iterations from `begin` to `end` of the last axis, where the other indices are `outer`.
Operation *emitPiece(mlir::OpBuilder &builder, Operation *loop, ValueRange outer, ArrayRef<Test> tests,
                     int64_t begin, int64_t end) {
  Location loc = loop->getLoc();
  Value length = emitIndex(builder, loc, end - begin);
  Operation *piece = builder.cloneWithoutRegions(*loop);
  piece->setOperands(length);
  mlir::OpBuilder::InsertionGuard guard(builder);
  Block &body = loop->getRegion(0).front(),
        *copy = builder.createBlock(&piece->getRegion(0), {}, builder.getI64Type(), loc);
  mlir::IRMapping mapping;
  mapping.map(body.getArguments().drop_back(), outer);
  mapping.map(body.getArguments().back(),
              builder.createOrFold<arith::AddIOp>(loc, copy->getArgument(0), emitIndex(builder, loc, begin)));
  for (Operation &op : body)
    builder.clone(op, mapping);
  builder.setInsertionPointToStart(copy);
  for (Test test : tests)
    if (test.threshold <= begin || test.threshold >= end)
      mapping.lookup(test.op.getResult())
          .replaceAllUsesWith(
              arith::ConstantIntOp::create(builder, loc, test.below == (test.threshold >= end), 1));
  foldIn(*copy);
  return piece;
}

/// Whether the comparison decides where a load goes, or whether it runs. One that only picks a number is
/// cheap.
bool steersLoads(Operation *op, int depth = 0) {
  constexpr int deepest = 6;
  return depth < deepest &&
         llvm::any_of(
             op->getUsers(),
             [&](Operation *user) {
               return llvm::isa<LoadOp, scf::IfOp>(user) ||
                      (user->getNumResults() == 1 && user->getResult(0).getType().isInteger() &&
                       steersLoads(user, depth + 1));
             });
}

void split(Operation *loop) {
  constexpr int64_t shortestLoop = 16, shortestPiece = 8;
  constexpr size_t mostPieces = 5;
  std::optional<int64_t> size =
      loop->getNumOperands() ? constantOf(loop->getOperands().back()) : std::nullopt;
  if (size < shortestLoop || isInRareCode(loop) || anyOp(loop, llvm::IsaPred<CheckOp, AllocOp, CallOp>))
    return;
  // Beside much arithmetic, gathers cost less than the short pieces would, which run in scalars.
  constexpr double mostCycles = 60;
  double cycles = 0;
  loop->walk([&](Operation *op) {
    cycles += llvm::isa<LoadOp, arith::CmpIOp, scf::IfOp, scf::YieldOp>(op) ? 0 : cyclesOf(op);
  });
  if (cycles > mostCycles + static_cast<double>(*size) / 4)
    return;
  SmallVector<Test> tests;
  std::set<int64_t> cuts = {0, *size};
  loop->walk([&](arith::CmpIOp op) {
    std::optional<Test> test = testOf(op, loop->getRegion(0).getArguments().back());
    if (test && steersLoads(op))
      cuts.insert(std::clamp<int64_t>(tests.emplace_back(*test).threshold, 0, *size));
  });
  // Short pieces that touch stay together, with their tests.
  SmallVector<int64_t> all(cuts.begin(), cuts.end()), ends;
  for (size_t i = 1; i < all.size(); ++i)
    if (i + 1 == all.size() || std::max(all[i] - all[i - 1], all[i + 1] - all[i]) >= shortestPiece)
      ends.push_back(all[i]);
  if (tests.empty() || ends.size() > mostPieces)
    return;

  mlir::OpBuilder builder(loop);
  Location loc = loop->getLoc();
  Operation *around = nullptr;
  ValueRange outer, sizes = loop->getOperands().drop_back();
  if (!sizes.empty()) {
    around = builder.cloneWithoutRegions(*loop);
    around->setOperands(sizes);
    outer = builder
                .createBlock(&around->getRegion(0), {}, sizes.getTypes(),
                             SmallVector<Location>(sizes.size(), loc))
                ->getArguments();
  }
  SmallVector<Value, 1> total;
  int64_t begin = 0;
  for (int64_t end : ends)
    if (auto part =
            llvm::dyn_cast<ReduceOp>(emitPiece(builder, loop, outer, tests, std::exchange(begin, end), end)))
      total = {total.empty() ? part : combine(builder, loc, part.getCombiner(), total[0], part)};
  if (around)
    YieldOp::create(builder, loc, total);
  loop->replaceAllUsesWith(around ? ValueRange(around->getResults()) : ValueRange(total));
  loop->erase();
}

struct SplitRanges : impl::SplitRangesBase<SplitRanges> {
  void runOnModule() override {
    removeQuotients(getOperation());
    getOperation().walk([](Operation *op) {
      if (llvm::isa<ParallelOp, ReduceOp>(op))
        split(op);
    });
    removeUnusedOps(*getOperation().getBody());
  }
};

} // namespace
} // namespace cofactor
