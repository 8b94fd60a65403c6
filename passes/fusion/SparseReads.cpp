#include "passes/fusion/SparseReads.h"

#include "dialects/TargetDescription.h"
#include "passes/rewrite/Matching.h"

namespace cofactor {

using namespace cof;

/// Whether a position comes from an `argmax` or an `argmin`. Two ops of depth see through the arithmetic that
/// wraps a negative index.
static bool isPivot(Value position, int depth = 2) {
  Operation *op = position.getDefiningOp();
  if (!op || llvm::isa<ArgReduceOp>(op))
    return op != nullptr;
  return depth > 0 && (llvm::isa<IndexOp>(op) || op->hasTrait<Elementwise>()) &&
         llvm::any_of(op->getOperands(), [&](Value operand) { return isPivot(operand, depth - 1); });
}

/// How often `reader` runs for one run of `home`, or nothing if that is not known.
static std::optional<double> runsOf(Operation *reader, Block *home) {
  double runs = 1;
  for (Block *block = reader->getBlock(); block != home; block = block->getParentOp()->getBlock()) {
    Operation *around = block->getParentOp();
    auto loop = llvm::dyn_cast<LoopOp>(around);
    std::optional<double> count = llvm::isa<IfOp>(around)   ? 1
                                  : loop && loop.getCount() ? numberOf(loop.getCount())
                                                            : std::nullopt;
    if (!count)
      return std::nullopt;
    runs *= std::max(*count, 0.0);
  }
  return runs;
}

static double guessCount(Value tensor) {
  double product = 1;
  for (int64_t size : llvm::cast<mlir::ShapedType>(tensor.getType()).getShape())
    product *= static_cast<double>(mlir::ShapedType::isDynamic(size) ? TargetDescription::assumedSize : size);
  return product;
}

/// The share of an op that reads `tensor` itself, or 1 if it is not known.
static double shareOfReader(Value tensor, Operation *reader) {
  auto slice = llvm::dyn_cast<SliceOp>(reader);
  auto gather = llvm::dyn_cast<GatherOp>(reader);
  if (llvm::isa<DimOp>(reader))
    return 0;
  if ((!slice && !gather) || reader->getOperand(0) != tensor)
    return 1;
  std::optional<double> runs = runsOf(reader, tensor.getParentBlock());
  bool isStatic = llvm::cast<mlir::ShapedType>(tensor.getType()).hasStaticShape();
  // Where the numbers are not known, an algorithm that picks pivots is taken to pick few of them.
  if (slice && (!runs || !isStatic) &&
      llvm::any_of(slice.getPositions(), [](Value position) { return isPivot(position); }))
    return 0;
  // An unknown number of indices, or the unknown length of a window, has nothing to do with the tensor's
  // sizes.
  bool takesDiagonal = gather && gather.getIndices().size() == 2 && llvm::all_equal(gather.getIndices()) &&
                       gather.getIndices().front().getDefiningOp<IotaOp>();
  bool isCountKnown = llvm::cast<mlir::ShapedType>(reader->getResult(0).getType()).hasStaticShape() ||
                      takesDiagonal || (slice && slice.getRanged().empty());
  if (!runs || !isCountKnown)
    return 1;
  // The entries of a slice are neighbours, so one vector computes several at once.
  constexpr double entriesOfVector = 8;
  return *runs * guessCount(reader->getResult(0)) / guessCount(tensor) / (slice ? entriesOfVector : 1);
}

SparseReads::SparseReads(Block &function) { measure(function); }

/// Going backwards, the share of each user's result is known before that of its operand is needed.
void SparseReads::measure(Block &block) {
  for (Operation &op : llvm::reverse(block)) {
    for (Value result : op.getResults())
      measure(result);
    for (Region &region : op.getRegions())
      measure(region.front());
  }
  for (Value argument : block.getArguments())
    measure(argument);
}

void SparseReads::measure(Value value) {
  if (rankOf(value) < 2)
    return;
  // The elementwise users of a value mostly end in one kernel, which computes each entry once.
  double direct = 0, fused = 0;
  for (mlir::OpOperand &use : value.getUses()) {
    Operation *user = use.getOwner();
    auto map = llvm::dyn_cast<MapOp>(user);
    if (!map && !user->hasTrait<Elementwise>() && !llvm::isa<TransposeOp>(user)) {
      direct += shareOfReader(value, user);
      continue;
    }
    Value next = map ? Value(map.getRegion().getArgument(use.getOperandNumber())) : user->getResult(0);
    double share = shares.lookup_or(next, 1.0);
    std::optional<double> runs = runsOf(user, value.getParentBlock());
    fused = std::max(fused, runs ? *runs * share : share > 0 ? 1 : 0);
  }
  if (direct + fused < 1)
    shares[value] = direct + fused;
}

bool SparseReads::contains(Value value, const Shape &shape) const {
  // A smaller tensor is stored in a few microseconds. GEMM takes up to about 32 times less for an entry of a
  // product than loops do that compute it alone.
  constexpr int64_t leastCount = 1 << 16;
  constexpr double largestShare = 1.0 / 32;
  return shares.lookup_or(value, 1.0) <= largestShare &&
         elementCount(shape).constant().value_or(leastCount) >= leastCount;
}

} // namespace cofactor
