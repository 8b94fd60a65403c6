// `--cof-collect-outer-products`. A loop that adds an outer product to a matrix in each step, as the gradient
// of `w @ x` does, reads and writes the whole matrix each time. This pass runs such a loop in blocks of
// steps. The steps of a block only stack their vectors as the rows of `us` and `vs`, and one GEMM then adds
// them all:
//
//     sum(outer(us[k], vs[k]) for k in block) = us.T @ vs
#include "dialects/cof/formula/Formulas.h"
#include "passes/Passes.h"
#include "passes/RegionEdits.h"
#include "passes/rewrite/Matching.h"
#include "passes/rewrite/Simplify.h"
#include "passes/rewrite/Traversal.h"
#include "passes/shape/GraphPass.h"

namespace cofactor {

#define GEN_PASS_DEF_COLLECTOUTERPRODUCTS
#include "passes/Passes.h.inc"

using namespace cof;

namespace {

/// A matrix with a side below `leastSide` stays in registers, and gains nothing. With `blockSteps` steps, the
/// stacked vectors of a block stay in the cache.
constexpr int64_t leastSide = 16, leastSteps = 16, blockSteps = 64;

struct Factors {
  std::array<Value, 2> vectors;
  ZeroRules rules{{0, 0}};
};

/// One `sum = before + outer(factors)` in the chain of additions to the loop's carried value number
/// `position`.
struct Addition {
  Operation *sum;
  Value before;
  Factors factors;
  size_t position = 0;
};

bool isLongMatrix(Value value) {
  auto isLong = [](int64_t size) { return mlir::ShapedType::isDynamic(size) || size >= leastSide; };
  return rankOf(value) == 2 && isFloat(dtypeOf(value)) &&
         llvm::all_of(llvm::cast<mlir::ShapedType>(value.getType()).getShape(), isLong);
}

bool maySuitBlocks(Operation *op) {
  auto loop = llvm::dyn_cast<LoopOp>(op);
  return loop && !loop.getCondition() && loop.getNumResults() == loop.getInits().size() &&
         !loop->getParentOfType<MapOp>() && numberOf(loop.getCount()).value_or(leastSteps) >= leastSteps &&
         llvm::any_of(loop.getInits(), isLongMatrix);
}

class Collector : public Traversal {
public:
  using Traversal::Traversal;

  bool hasChanged = false;

private:
  void visit(Operation *op) override {
    if (!maySuitBlocks(op))
      return;
    auto loop = llvm::cast<LoopOp>(op);
    additions.clear();
    for (size_t position = 0; position < loop.getNumResults(); ++position)
      additions.append(additionsTo(loop, position));
    if (additions.empty())
      return;
    hasChanged = true;
    Size count = max(shapes().sizeOf(loop.getCount()), 0);
    auto block = [&](Formula number, ArrayRef<Formula> carried) {
      Size first = shapes().sizeOf(number.value) * blockSteps;
      return runBlock(loop, first, min(count - first, blockSteps), carried);
    };
    replace(op,
            this->loop(size(floorDiv(count + (blockSteps - 1), blockSteps)), all(loop.getInits()), block));
  }

  std::optional<Factors> factorsOf(Value product) const {
    Operation *op = product.getDefiningOp();
    if (!llvm::isa_and_nonnull<EinsumOp, MulOp>(op) || op->getNumOperands() != 2 || rankOf(product) != 2)
      return std::nullopt;
    Factors factors;
    auto contraction = llvm::dyn_cast<EinsumOp>(op);
    for (auto [i, operand] : llvm::enumerate(op->getOperands())) {
      if (contraction) {
        // Of two vectors, it is spelt like `a,b->ab`.
        StringRef spec = contraction.getSpec();
        if (contraction.getSemiring() != Semiring::Real || rankOf(operand) != 1)
          return std::nullopt;
        bool axis = spec[2 * i] == spec.back();
        factors.vectors[axis] = operand;
        factors.rules.factors[axis] = ZeroRules::of(op).factors[i];
        factors.rules.keepsSigns = contraction.getSigns();
      } else if (AxisView view = viewOf(operand, shapes()); view.axes.size() == 1 && view.axes[0] >= 0) {
        factors.vectors[view.axes[0]] = view.base;
      }
    }
    return factors.vectors[0] && factors.vectors[1] ? std::optional(factors) : std::nullopt;
  }

  std::optional<Addition> additionOf(Value value, Block &block) const {
    auto sum = value.getDefiningOp<AddOp>();
    if (!sum || sum->getBlock() != &block || !value.hasOneUse())
      return std::nullopt;
    for (unsigned side : {1, 0})
      if (std::optional<Factors> factors = factorsOf(sum->getOperand(side)))
        return Addition{sum, sum->getOperand(1 - side), *factors};
    return std::nullopt;
  }

  /// Matches an addition inside a guard (see Rewriter::choose) whose rare side leaves the matrix unchanged.
  std::optional<Addition> guardedAdditionOf(Value value, Block &block) const {
    auto guard = value.getDefiningOp<IfOp>();
    if (!guard || guard->getBlock() != &block || !guard->hasAttr(guardAttr) ||
        llvm::any_of(guard.getResults(), hasOwnLength))
      return std::nullopt;
    unsigned result = llvm::cast<mlir::OpResult>(value).getResultNumber();
    std::optional<Addition> found =
        additionOf(yieldsOf(guard.getOnTrue())[result], guard.getOnTrue().front());
    return found && found->before == yieldsOf(guard.getOnFalse())[result] ? found : std::nullopt;
  }

  /// The additions to one carried value. Empty unless the loop does nothing else with that value.
  SmallVector<Addition> additionsTo(LoopOp loop, size_t position) const {
    Block &body = loop.getRegion().front();
    Value carried = body.getArgument(position + 1), value = yieldsOf(loop.getRegion())[position];
    if (!isLongMatrix(carried) || !value.hasOneUse())
      return {};
    auto mayVaryInLength = [&](Value vector) {
      return shapes().dependsOn(shapes().shapeAtDefinition(vector)[0], loop.getRegion());
    };
    SmallVector<Addition> chain;
    for (; value != carried; value = chain.back().before) {
      std::optional<Addition> plain = additionOf(value, body),
                              found = plain ? plain : guardedAdditionOf(value, body);
      if (!found || !found->before.hasNUses(plain ? 1 : 2) ||
          llvm::any_of(found->factors.vectors, mayVaryInLength))
        return {};
      found->position = position;
      chain.push_back(*found);
    }
    return chain;
  }

  bool isCollected(size_t position) const {
    return llvm::any_of(additions, [&](const Addition &each) { return each.position == position; });
  }

  /// Gives the carried values after `length` steps from the step `first`.
  Formulas runBlock(LoopOp loop, const Size &first, const Size &length, ArrayRef<Formula> carried) {
    Region &body = loop.getRegion();
    auto step = [&](Formula offset, ArrayRef<Formula> current) {
      mlir::IRMapping mapping;
      mapping.map(body.getArgument(0), (size(first) + offset).value);
      mapping.map(body.getArguments().drop_front(), valuesOf(current));
      Formulas vectors(2 * additions.size());
      Formulas results = copyWithoutAdditions(body, mapping, carried, vectors);
      results.append(vectors);
      return results;
    };
    Formulas results = this->loop(size(length), carried, step);
    ArrayRef<Formula> stacks = ArrayRef(results).drop_front(carried.size());
    Formulas next;
    for (auto [position, before] : llvm::enumerate(carried))
      next.push_back(isCollected(position) ? before : results[position]);
    for (auto [i, addition] : llvm::enumerate(additions))
      next[addition.position] =
          next[addition.position] + einsum("ki,kj->ij", stacks.slice(2 * i, 2), addition.factors.rules);
    return next;
  }

  /// Gives what the region yields, and puts the two factors of each addition that it left out in `vectors`.
  Formulas copyWithoutAdditions(Region &region, mlir::IRMapping &mapping, ArrayRef<Formula> carried,
                                Formulas &vectors) {
    for (Operation &op : region.front().without_terminator()) {
      auto isInside = [&](const Addition &each) { return op.isAncestor(each.sum); };
      auto *found = llvm::find_if(additions, isInside);
      if (found == additions.end()) {
        clone(op, mapping);
      } else if (auto guard = llvm::dyn_cast<IfOp>(op)) {
        copyGuard(guard, mapping, carried, vectors);
      } else {
        mapping.map(op.getResult(0), mapping.lookup(found->before));
        for (int axis : {0, 1})
          vectors[2 * (found - additions.begin()) + axis] = reshape(
              of(mapping.lookupOrDefault(found->factors.vectors[axis])), carried[found->position].dim(axis));
      }
    }
    return llvm::map_to_vector<2>(yieldsOf(region),
                                  [&](Value value) { return of(mapping.lookupOrDefault(value)); });
  }

  /// The guard also gives the factors, which are 0 on its rare side.
  void copyGuard(IfOp guard, mlir::IRMapping &mapping, ArrayRef<Formula> carried, Formulas &vectors) {
    SmallVector<Shape> resultShapes;
    ValueRange sizes = guard.getSizes();
    for (Value result : guard.getResults()) {
      resultShapes.push_back(llvm::map_to_vector<4>(sizes.take_front(rankOf(result)), [&](Value each) {
        return shapes().sizeOf(mapping.lookupOrDefault(each));
      }));
      sizes = sizes.drop_front(rankOf(result));
    }
    SmallVector<size_t> own;
    for (size_t i = 0; i < vectors.size(); ++i) {
      if (const Addition &addition = additions[i / 2]; addition.sum->getParentOp() == guard) {
        own.push_back(i);
        Formula matrix = carried[addition.position];
        resultShapes.push_back({matrix.dim(static_cast<int64_t>(i % 2))});
        vectors[i] = broadcast(matrix.like(-0.0), resultShapes.back());
      }
    }
    auto side = [&](Region &region) {
      Formulas its = vectors, results = copyWithoutAdditions(region, mapping, carried, its);
      for (size_t i : own)
        results.push_back(its[i]);
      return results;
    };
    Formulas results = choose(
        of(mapping.lookupOrDefault(guard.getCondition())), [&] { return side(guard.getOnTrue()); },
        [&] { return side(guard.getOnFalse()); }, resultShapes);
    mapping.map(guard.getResults(), valuesOf(results));
    for (auto [i, vector] : llvm::zip_equal(own, llvm::drop_begin(results, guard.getNumResults())))
      vectors[i] = vector;
  }

  /// Of the loop that is being visited.
  SmallVector<Addition> additions;
};

struct CollectOuterProducts : impl::CollectOuterProductsBase<CollectOuterProducts> {
  void runOnModule() override {
    FuncOp function = entryIn(getOperation(), GraphState::Fixed);
    if (!function)
      return signalPassFailure();
    if (!anyOp(function, maySuitBlocks))
      return;
    Collector collector(function);
    if (mlir::failed(collector.run()) || (collector.hasChanged && mlir::failed(simplify(function))))
      signalPassFailure();
  }
};

} // namespace
} // namespace cofactor
