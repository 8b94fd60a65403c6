#include "passes/fusion/SparseReads.h"

#include "dialects/TargetDescription.h"
#include "dialects/cof/SearchLimit.h"

#include "llvm/ADT/SetVector.h"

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

/// Whether `reader` takes the diagonal, or a line that is a pivot. An algorithm picks few pivots, and each
/// once, so these count for nothing even in a loop of unknown length.
static bool readsDiagonalOrPivot(Operation *reader) {
  if (auto slice = llvm::dyn_cast<SliceOp>(reader))
    return llvm::any_of(slice.getPositions(), [](Value position) { return isPivot(position); });
  auto gather = llvm::dyn_cast<GatherOp>(reader);
  return gather && gather.getIndices().size() == 2 && llvm::all_equal(gather.getIndices()) &&
         gather.getIndices().front().getDefiningOp<IotaOp>();
}

/// The share of the entries of `tensor` that `reader` takes in all its runs, or 1 if that is not known.
static double shareRead(Value tensor, Operation *reader, Block *home) {
  if (llvm::isa<DimOp>(reader) || readsDiagonalOrPivot(reader))
    return 0;
  if (!llvm::isa<SliceOp, GatherOp>(reader) || reader->getOperand(0) != tensor || reader->getBlock() != home)
    return 1;
  auto whole = llvm::cast<mlir::ShapedType>(tensor.getType()),
       part = llvm::cast<mlir::ShapedType>(reader->getResult(0).getType());
  auto count = [](mlir::ShapedType type) {
    double product = 1;
    for (int64_t size : type.getShape())
      product *=
          static_cast<double>(mlir::ShapedType::isDynamic(size) ? TargetDescription::assumedSize : size);
    return product;
  };
  // The unknown number of a gather's indices has nothing to do with the tensor's own sizes.
  bool isKnown = part.hasStaticShape() ||
                 (llvm::isa<SliceOp>(reader) && llvm::cast<SliceOp>(reader).getRanged().empty());
  return isKnown ? count(part) / count(whole) : 1;
}

bool isReadSparsely(Value value, const Shape &shape) {
  // A smaller tensor is stored in a few microseconds. GEMM takes up to about 32 times less for an entry of a
  // product than loops do that compute it alone.
  constexpr int64_t leastCount = 1 << 16;
  constexpr double largestShare = 1.0 / 32;
  constexpr SearchLimit limit = {"the readers of a large tensor", 256};
  if (shape.size() < 2 || elementCount(shape).constant().value_or(leastCount) < leastCount)
    return false;
  double share = 0;
  llvm::SmallSetVector<Value, 8> reached;
  reached.insert(value);
  for (int next = 0; next < std::ssize(reached); ++next) {
    Value current = reached[next];
    for (mlir::OpOperand &use : current.getUses()) {
      Operation *user = use.getOwner();
      if (user->hasTrait<Elementwise>() || llvm::isa<TransposeOp>(user))
        reached.insert(user->getResult(0));
      else if (auto map = llvm::dyn_cast<MapOp>(user))
        reached.insert(map.getRegion().getArgument(use.getOperandNumber()));
      else
        share += shareRead(current, user, value.getParentBlock());
      if (share > largestShare || limit.stopsAt(user, next))
        return false;
    }
  }
  return true;
}

} // namespace cofactor
