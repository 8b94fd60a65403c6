// `--cof-merge-batches`. `--cof-structure` looks at one matrix at a time, inside the map over a batch, and
// cannot see how the whole batch was built outside. So this pass moves that formula into the map:
//
//     blockwise(f)(g(x)) = blockwise(lambda x: f(g(x)))(x)
//
// It also joins maps that factor the same batch, so that they can share the factorization.
#include "dialects/cof/SearchLimit.h"
#include "dialects/cof/ops/EinsumSpec.h"
#include "dialects/cof/ops/Regions.h"
#include "passes/Passes.h"
#include "passes/RegionEdits.h"
#include "passes/rewrite/Matching.h"
#include "passes/rewrite/Rules.h"
#include "passes/rewrite/Tidy.h"
#include "passes/shape/GraphPass.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

namespace cofactor {

#define GEN_PASS_DEF_MERGEBATCHES
#include "passes/Passes.h.inc"

using namespace cof;

namespace {

mlir::Type typeInBody(Value value, int64_t batchRank) {
  auto type = llvm::cast<mlir::RankedTensorType>(value.getType());
  return type.clone(type.getShape().drop_front(batchRank));
}

/// The argument that the map's body has, or now gets, for `input`.
Value argumentFor(MapOp map, Value input, int64_t batchRank) {
  for (auto [known, rank, argument] :
       llvm::zip_equal(map.getInputs(), map.getBatchRanks(), map.getRegion().getArguments()))
    if (known == input && rank == batchRank)
      return argument;
  SmallVector<int64_t> ranks(map.getBatchRanks());
  ranks.push_back(batchRank);
  map.setBatchRanks(ranks);
  map.getInputsMutable().append(input);
  return map.getRegion().addArgument(typeInBody(input, batchRank), input.getLoc());
}

template <typename... Ops>
bool contains(Operation *op) {
  return anyOp(op, llvm::IsaPred<Ops...>);
}

bool factors(Operation *op) { return anyOp(op, has<UsesStructure>); }

/// Rebuilds, inside a map, the formula for one batch element of an input.
class BodyBuilder {
public:
  BodyBuilder(MapOp map, const ShapeAnalysis &shapes)
      : map(map), rank(batchRankOf(map)), shapes(shapes),
        builder(mlir::OpBuilder::atBlockBegin(&map.getRegion().front())) {}

  /// Whether the formula has an identity, a diagonal or a Kronecker product in it.
  bool looksStructured(Value value, int depth = 0) const {
    Operation *op = value.getDefiningOp();
    if (dtypeOf(value) == DType::Bool)
      return maskOf(value, shapes) == Mask::Diagonal;
    if (!op || rankOf(value) < 2 || limit.stopsAt(op, depth) ||
        (!keepsBatchApart(op) && !llvm::isa<BroadcastOp, CastOp, SelectOp, MulOp>(op)))
      return false;
    auto isKron = [](Operation *inner, int64_t batchRank) {
      return llvm::isa<ReshapeOp>(inner) && rankOf(inner->getOperand(0)) == batchRank + 4 &&
             rankOf(inner->getResult(0)) == batchRank + 2;
    };
    if (isKron(op, rank) ||
        (llvm::isa<MapOp>(op) &&
         llvm::any_of(op->getRegion(0).front(), [&](Operation &inner) { return isKron(&inner, 0); })))
      return true;
    // A factorization with other uses would be repeated, in vain if its matrix turns out to be dense.
    if (llvm::isa<MapOp>(op) && !value.hasOneUse())
      return false;
    return llvm::any_of(op->getOperands(),
                        [&](Value operand) { return looksStructured(operand, depth + 1); });
  }

  Value inBody(Value value, int depth = 0) {
    if (rankOf(value) == 0)
      return value;
    if (Value known = rebuilt.lookup(value))
      return known;
    Operation *op = value.getDefiningOp();
    Value result = op && depth <= limit.most && keepsBatchApart(op)
                       ? rebuild(op, llvm::cast<mlir::OpResult>(value), depth + 1)
                       : argumentFor(map, value, rank);
    return rebuilt[value] = result;
  }

private:
  static constexpr SearchLimit limit = {"structure in a batch of matrices", 12};

  static size_t addedAxes(BroadcastOp op) { return rankOf(op) - rankOf(op.getInput()); }

  /// Whether each batch element of the result needs only the same batch element of each operand.
  bool keepsBatchApart(Operation *op) const {
    auto batchOf = [&](Value value) { return ArrayRef(shapes.shapeAtDefinition(value)).take_front(rank); };
    return llvm::TypeSwitch<Operation *, bool>(op)
        .Case([&](BroadcastOp view) {
          ArrayRef<int64_t> stretched = view.getStretched().value_or(ArrayRef<int64_t>());
          return static_cast<int64_t>(addedAxes(view)) >= rank ||
                 (addedAxes(view) == 0 && (stretched.empty() || stretched.front() >= rank));
        })
        .Case([&](ReshapeOp view) { return batchOf(view) == batchOf(view.getInput()); })
        .Case([&](TransposeOp view) {
          return llvm::equal(view.getPermutation().take_front(rank), llvm::seq(std::min(rank, rankOf(view))));
        })
        .Case([&](EinsumOp product) {
          EinsumSpec spec = EinsumSpec::parse(product.getSpec());
          StringRef batch = StringRef(spec.output).take_front(rank);
          return llvm::all_of(spec.inputs, [&](StringRef term) {
            return term.consume_front(batch) && term.find_first_of(batch) == StringRef::npos;
          });
        })
        .Case([&](MapOp other) { return batchRankOf(other) == rank && mlir::isMemoryEffectFree(other); })
        .Case([&](AssumeOp assumption) { return rankOf(assumption) >= rank + 2; })
        .Default([](Operation *other) { return other->hasTrait<Elementwise>(); });
  }

  Value rebuild(Operation *op, mlir::OpResult result, int depth) {
    mlir::IRMapping operands;
    if (auto other = llvm::dyn_cast<MapOp>(op)) {
      for (auto [input, itsRank, argument] :
           llvm::zip_equal(other.getInputs(), other.getBatchRanks(), other.getRegion().getArguments()))
        operands.map(argument, itsRank == rank ? inBody(input, depth) : argumentFor(map, input, itsRank));
      for (Operation &inner : other.getRegion().front().without_terminator())
        builder.clone(inner, operands);
      return operands.lookupOrDefault(
          other.getRegion().front().getTerminator()->getOperand(result.getResultNumber()));
    }
    auto broadcast = llvm::dyn_cast<BroadcastOp>(op);
    bool isShared = broadcast && addedAxes(broadcast) > 0;
    for (Value operand : op->getOperands())
      if (!isShared)
        operands.map(operand, inBody(operand, depth));
    Operation *copy = builder.clone(*op, operands);
    copy->getResult(0).setType(typeInBody(result, rank));
    auto withoutBatch = [&](ArrayRef<int64_t> axes) {
      return llvm::map_to_vector(axes, [&](int64_t axis) { return axis - rank; });
    };
    if (llvm::isa<BroadcastOp, ReshapeOp>(copy))
      copy->eraseOperands(1, rank);
    if (broadcast && !isShared)
      llvm::cast<BroadcastOp>(copy).setStretched(
          withoutBatch(broadcast.getStretched().value_or(ArrayRef<int64_t>())));
    if (auto view = llvm::dyn_cast<TransposeOp>(copy))
      view.setPermutation(withoutBatch(view.getPermutation().drop_front(rank)));
    if (auto product = llvm::dyn_cast<EinsumOp>(copy)) {
      EinsumSpec spec = EinsumSpec::parse(product.getSpec());
      for (std::string &term : spec.inputs)
        term.erase(0, rank);
      spec.output.erase(0, rank);
      product.setSpec(spec.str());
    }
    if (isShared && rankOf(broadcast.getInput()) == rankOf(copy->getResult(0)) &&
        broadcast.getStretched().value_or(ArrayRef<int64_t>()).empty())
      return broadcast.getInput();
    return copy->getResult(0);
  }

  MapOp map;
  int64_t rank;
  const ShapeAnalysis &shapes;
  mlir::OpBuilder builder;
  llvm::DenseMap<Value, Value> rebuilt;
};

void pullStructuredInputs(MapOp map, const ShapeAnalysis &shapes) {
  // Matrices this small are quicker to factor densely, with one batch element in each vector lane.
  constexpr int64_t largestDense = 8;
  int64_t rank = batchRankOf(map);
  BodyBuilder body(map, shapes);
  for (size_t i = 0, count = map.getInputs().size(); i < count; ++i) {
    Value input = map.getInputs()[i], argument = map.getRegion().getArgument(i);
    if (map.getBatchRanks()[i] != rank || rankOf(argument) != 2 || !isFloat(dtypeOf(input)) ||
        shapes.shapeAtDefinition(input).back().constant().value_or(largestDense + 1) <= largestDense ||
        !body.looksStructured(input))
      continue;
    reportFired(map.getLoc(), Rule::IntoBatch);
    argument.replaceAllUsesWith(body.inBody(input));
  }
}

/// Whether both maps run over the same batch of matrices.
bool shareMatrices(MapOp a, MapOp b) {
  int64_t rank = batchRankOf(a);
  auto spans = [&](MapOp map, Value value) {
    return llvm::is_contained(llvm::zip_equal(map.getInputs(), map.getBatchRanks()), std::tuple(value, rank));
  };
  return rank == batchRankOf(b) && llvm::any_of(a.getInputs(), [&](Value input) {
           return rankOf(input) == rank + 2 && spans(a, input) && spans(b, input);
         });
}

/// Joins `second` into `first`, which comes earlier in the same block, if either can move next to the other.
MapOp join(MapOp first, MapOp second) {
  Block *block = first->getBlock();
  bool canSink = llvm::all_of(first->getUsers(), [&](Operation *user) {
    return second->isBeforeInBlock(block->findAncestorOpInBlock(*user));
  });
  llvm::SetVector<Value> needed(second->operand_begin(), second->operand_end());
  mlir::getUsedValuesDefinedAbove(second.getRegion(), needed);
  bool canRise =
      llvm::none_of(needed,
                    [&](Value value) {
                      Operation *source = value.getDefiningOp();
                      return source && source->getBlock() == block && !source->isBeforeInBlock(first);
                    }) &&
      std::none_of(first->getIterator(), second->getIterator(),
                   [](Operation &op) { return llvm::isa<RequireOp>(op); });
  if (!canSink && !canRise)
    return {};
  if (canSink)
    first->moveBefore(second);

  SmallVector<Value> arguments;
  for (auto [input, rank] : llvm::zip_equal(second.getInputs(), second.getBatchRanks()))
    arguments.push_back(argumentFor(first, input, rank));
  Operation *yield = first.getRegion().front().getTerminator();
  mlir::OpBuilder builder(yield);
  yield->insertOperands(yield->getNumOperands(), moveBody(second.getRegion(), builder, arguments));
  SmallVector<mlir::Type> types(first.getResultTypes());
  llvm::append_range(types, second.getResultTypes());
  Operation *both = withResultTypes(first, types);
  first->replaceAllUsesWith(both->getResults().take_front(first.getNumResults()));
  second->replaceAllUsesWith(both->getResults().take_back(second.getNumResults()));
  first.erase();
  second.erase();
  return llvm::cast<MapOp>(both);
}

struct MergeBatches : impl::MergeBatchesBase<MergeBatches> {
  void runOnModule() override {
    FuncOp function = entryIn(getOperation(), GraphState::Fixed);
    if (!function)
      return signalPassFailure();
    auto findMaps = [&] {
      SmallVector<MapOp> maps;
      function.walk([&](MapOp map) {
        if (batchRankOf(map) > 0 && factors(map))
          maps.push_back(map);
      });
      return maps;
    };
    if (findMaps().empty())
      return;
    tidy(function);

    // Joining first lets the maps share what is then built inside.
    SmallVector<MapOp> earlier;
    for (MapOp map : findMaps()) {
      auto *partner = llvm::find_if(earlier, [&](MapOp other) {
        return other->getBlock() == map->getBlock() && shareMatrices(other, map);
      });
      if (!mlir::isMemoryEffectFree(map))
        continue;
      if (MapOp both = partner != earlier.end() ? join(*partner, map) : nullptr)
        *partner = both;
      else
        earlier.push_back(map);
    }
    ShapeAnalysis shapes;
    if (mlir::failed(shapes.run(function)))
      return signalPassFailure();
    // What an outer map rebuilds is new to the analysis, so the maps inside one are left alone.
    for (MapOp map : findMaps())
      if (!map->getParentOfType<MapOp>())
        pullStructuredInputs(map, shapes);
  }
};

} // namespace
} // namespace cofactor
