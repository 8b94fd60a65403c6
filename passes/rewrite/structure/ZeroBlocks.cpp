#include "passes/rewrite/structure/ZeroBlocks.h"

#include "dialects/cof/ops/Axes.h"
#include "dialects/cof/ops/EinsumSpec.h"
#include "passes/RegionEdits.h"
#include "passes/rewrite/Alternatives.h"
#include "passes/rewrite/Matching.h"
#include "passes/rewrite/Traversal.h"

namespace cofactor {

using namespace cof;

namespace {

/// A value seen as the concatenation of `parts` along `axis`. There are no parts if it is not a
/// concatenation.
struct Cut {
  int64_t axis = 0;
  Formulas parts;
};

bool isZero(Value value) {
  Operation *view = value.getDefiningOp();
  return llvm::isa_and_present<GatherOp, TransposeOp>(view) ? isZero(view->getOperand(0))
                                                            : numberOf(value) == 0;
}

class Splitting : public Traversal {
public:
  using Traversal::Traversal;

private:
  /// Looks through the views that leave the cut axis whole, and applies them to each part.
  Cut cutOf(Value value) {
    Operation *op = value.getDefiningOp();
    if (auto concat = llvm::dyn_cast_if_present<ConcatOp>(op))
      return {static_cast<int64_t>(concat.getAxis()), all(concat.getInputs())};
    auto turned = llvm::dyn_cast_if_present<TransposeOp>(op);
    auto gather = llvm::dyn_cast_if_present<GatherOp>(op);
    auto window = llvm::dyn_cast_if_present<SliceOp>(op);
    if (!turned && !gather && !(window && window.getRanged().empty()))
      return {};
    Cut cut = cutOf(op->getOperand(0));
    SmallVector<int64_t> kept =
        turned ? SmallVector<int64_t>(turned.getPermutation())
               : llvm::to_vector(without(allAxes(rankOf(op->getOperand(0))),
                                         gather ? gather.getAxes() : window.getDropped()));
    if (!llvm::is_contained(kept, cut.axis))
      return {};
    cut.axis = rankOf(value) - (kept.end() - llvm::find(kept, cut.axis));
    for (Formula &part : cut.parts)
      part.value = turned   ? graph().transpose(part.value, kept)
                   : gather ? graph().gather(part.value, gather.getIndices(), gather.getAxes())
                            : graph().slice(part.value, Window::of(window));
    return cut;
  }

  bool areAlike(ArrayRef<Formula> a, int64_t axisOfA, ArrayRef<Formula> b, int64_t axisOfB) {
    return llvm::equal(a, b, [&](Formula x, Formula y) { return same(x.dim(axisOfA), y.dim(axisOfB)); });
  }

  /// `x`, cut along `axis` as `blocks` are along theirs.
  Formulas piecesOf(Formula x, int64_t axis, ArrayRef<Formula> blocks, int64_t axisOfBlocks) {
    if (Cut cut = cutOf(x.value); cut.axis == axis && areAlike(cut.parts, axis, blocks, axisOfBlocks))
      return cut.parts;
    Formulas pieces;
    Size first = 0;
    for (Formula block : blocks) {
      pieces.push_back(slice(x, axis, first, block.dim(axisOfBlocks)));
      first = first + block.dim(axisOfBlocks);
    }
    return pieces;
  }

  /// A lookup in a table copies the whole matrix for each index, so splitting it always pays. For any other
  /// product it pays only once multiplying the zeros costs more than the extra kernels do. A block-diagonal
  /// matrix is left to its own rules, which are better.
  bool isWorthSplitting(Value matrix, ArrayRef<Cut> bands) {
    constexpr double fewestEntries = 64 * 64;
    if (matrix.getDefiningOp<GatherOp>())
      return true;
    double entries = 1;
    for (const Size &size : of(matrix).shape())
      entries *= guessSize(size, {});
    auto hasSeveralBlocks = [](const Cut &band) {
      return llvm::count_if(band.parts, [](Formula part) { return !isZero(part.value); }) > 1;
    };
    return entries >= fewestEntries && llvm::any_of(bands, hasSeveralBlocks);
  }

  Formula byBlocks(Formula x, Value table, const EinsumSpec &spec) {
    Cut outer = cutOf(table);
    auto inner = llvm::map_to_vector<0>(outer.parts, [&](Formula part) { return cutOf(part.value); });
    auto fits = [&](const Cut &cut) {
      return cut.axis == inner[0].axis && areAlike(cut.parts, cut.axis, inner[0].parts, cut.axis);
    };
    auto hasZero = [](const Cut &cut) {
      return llvm::any_of(cut.parts, [](Formula part) { return isZero(part.value); });
    };
    if (!llvm::all_of(inner, fits) || llvm::none_of(inner, hasZero) || !isWorthSplitting(table, inner))
      return {};

    StringRef own = spec.inputs[0], letters = spec.inputs[1], output = spec.output;
    bool sumsOuter = !output.contains(letters[outer.axis]);
    int64_t summedAxis = sumsOuter ? outer.axis : inner[0].axis;
    char summed = letters[summedAxis], free = letters[sumsOuter ? inner[0].axis : outer.axis];
    if (own.count(summed) != 1 || letters.count(summed) != 1 || output.contains(summed) ||
        own.contains(free) || letters.count(free) != 1 || !output.contains(free))
      return {};
    Formulas pieces = piecesOf(x, static_cast<int64_t>(own.find(summed)),
                               sumsOuter ? outer.parts : inner[0].parts, summedAxis);
    Formulas sums(sumsOuter ? inner[0].parts.size() : inner.size());
    for (auto [j, total] : llvm::enumerate(sums)) {
      for (auto [i, piece] : llvm::enumerate(pieces)) {
        if (Formula block = sumsOuter ? inner[i].parts[j] : inner[j].parts[i]; !isZero(block.value)) {
          Formula term = einsum(spec.str(), {piece, block});
          total = total ? total + term : term;
        }
      }
      if (!total)
        return {};
    }
    return concatenate(sums, static_cast<int64_t>(output.find(free)));
  }

  void visit(Operation *op) override {
    auto product = llvm::dyn_cast<EinsumOp>(op);
    if (!product || product.getSemiring() != Semiring::Real || op->getNumOperands() != 2)
      return;
    EinsumSpec spec = EinsumSpec::parse(product.getSpec());
    for (unsigned side : {1, 0}) {
      EinsumSpec ordered = {{spec.inputs[1 - side], spec.inputs[side]}, spec.output};
      if (Formula result = byBlocks(of(op->getOperand(1 - side)), op->getOperand(side), ordered)) {
        fired(Rule::BlockLookup);
        return replace(op, result);
      }
    }
  }
};

} // namespace

mlir::LogicalResult skipZeroBlocks(FuncOp function) {
  bool hasBlocks = anyOp(function, llvm::IsaPred<ConcatOp>);
  return hasBlocks ? Splitting(function).run() : mlir::success();
}

} // namespace cofactor
