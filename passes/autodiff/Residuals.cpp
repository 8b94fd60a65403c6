#include "passes/autodiff/Residuals.h"

#include "dialects/cof/formula/SizeWriter.h"
#include "passes/autodiff/OpKinds.h"
#include "passes/autodiff/Tapes.h"
#include "passes/rewrite/Alternatives.h"
#include "passes/rewrite/Matching.h"

namespace cofactor {

using namespace cof;

namespace {

/// Whether `value` can be used by `user`.
bool reaches(Value value, Operation *user) {
  Operation *ancestor = value.getParentBlock()->findAncestorOpInBlock(*user);
  Operation *source = value.getDefiningOp();
  return ancestor && (!source || source->isBeforeInBlock(ancestor));
}

/// The last of `candidates` that `user` can use, or null.
Value usable(ArrayRef<Value> candidates, Operation *user) {
  for (Value candidate : llvm::reverse(candidates))
    if (reaches(candidate, user))
      return candidate;
  return {};
}

/// Decides what is too large to be saved in each step of the loops around a forward op.
class Budget {
public:
  Budget(Operation *forward, const Recording &recording, const ShapeAnalysis &shapes) : shapes(shapes) {
    SmallVector<LoopOp> loops;
    for (Operation *op = forward; !llvm::isa<FuncOp, LinearizeOp>(op); op = op->getParentOp())
      if (auto loop = llvm::dyn_cast<LoopOp>(op))
        loops.push_back(loop);
    for (LoopOp loop : llvm::reverse(loops))
      if (std::optional<SymbolId> step = shapes.sizeAtDefinition(loop.getRegion().getArgument(0)).asSymbol();
          step && loop.getCount())
        guess[*step] = static_cast<int64_t>(guessSize(shapes.sizeAtDefinition(loop.getCount()), guess) / 2);
    if (loops.empty())
      return;

    LoopOp loop = loops.front();
    double produced = 0;
    for (Value yielded : yieldsOf(loop.getRegion()).take_front(loop.getNumResults()))
      produced += recording.versions.contains(yielded) ? 0 : count(yielded);
    loop.walk([&](Operation *write) {
      if (llvm::isa<UpdateOp, ScatterOp>(write) && recording.versions.contains(write->getResult(0)))
        produced += count(write->getOperand(1));
    });
    constexpr double mostGrowth = 8, leastProduced = 32;
    limit = mostGrowth * std::max(produced, leastProduced);
  }

  /// Whether a result should be computed again rather than saved. One that is far smaller than its operands
  /// is saved even if it exceeds the limit.
  bool isTooLarge(Value result) const {
    constexpr double worthwhileShrinking = 16;
    double inputs = 0;
    for (Value operand : result.getDefiningOp()->getOperands())
      inputs += count(operand);
    return count(result) > limit && count(result) * worthwhileShrinking > inputs;
  }

private:
  double count(Value value) const {
    double product = 1;
    for (const Size &size : rankOf(value) ? shapes.shapeAtDefinition(value) : Shape())
      product *= guessSize(size, guess);
    return product;
  }

  const ShapeAnalysis &shapes;
  Guess guess;
  double limit = std::numeric_limits<double>::infinity();
};

/// Replaces each use that one backward op makes of a value inside its forward op.
class ResidualResolver {
public:
  ResidualResolver(const Recording::Pair &pair, const Recording &recording, Tapes &tapes,
                   const ShapeAnalysis &shapes)
      : pair(pair), recording(recording), tapes(tapes), shapes(shapes),
        budget(pair.forward, recording, shapes) {}

  void run() {
    SmallVector<Operation *> users;
    for (Region &region : pair.backward->getRegions())
      region.walk<mlir::WalkOrder::PreOrder>([&](Operation *op) { users.push_back(op); });
    for (Operation *user : users)
      for (mlir::OpOperand &operand : user->getOpOperands())
        if (isInside(operand.get()))
          operand.set(fetch(operand.get(), user));
  }

private:
  bool isInside(Value value) const { return value.getParentRegion()->getParentOp() == pair.forward; }

  Value versionOf(Value value, Operation *user) const {
    auto found = recording.versions.find(value);
    return found == recording.versions.end() ? Value() : usable(found->second, user);
  }

  /// What stands for `value` at `user`.
  Value fetch(Value value, Operation *user) {
    if (!isInside(value))
      return value;
    if (Value version = versionOf(value, user))
      return version;
    if (Value known = usable(copies.lookup(value), user))
      return known;
    auto argument = llvm::dyn_cast<mlir::BlockArgument>(value);
    if (argument && argument.getArgNumber() == 0 && llvm::isa<LoopOp>(pair.forward))
      return pair.position.front();

    // New ops stay inside branches, which may not run, and outside inner loops.
    Operation *place = user;
    for (Operation *op = user->getParentOp(); op != pair.backward; op = op->getParentOp())
      place = llvm::isa<IfOp>(op) ? place : op;
    if (auto map = llvm::dyn_cast<MapOp>(pair.forward); map && argument)
      return copies[value].emplace_back(
          partOf(map.getInputs()[argument.getArgNumber()], rankOf(value), place));
    if (argument || mustSave(value, place)) {
      Value copy = load(value, place);
      return copies[value].emplace_back(copy);
    }
    Operation *op = value.getDefiningOp();
    mlir::IRMapping operands;
    for (Value operand : op->getOperands())
      operands.map(operand, fetch(operand, place));
    Operation *copy = mlir::OpBuilder(place).clone(*op, operands);
    for (auto [result, again] : llvm::zip_equal(op->getResults(), copy->getResults()))
      copies[result].push_back(again);
    return operands.lookup(value);
  }

  bool mustSave(Value value, Operation *place) const {
    Operation *op = value.getDefiningOp();
    if (op->getNumRegions() > 0 || llvm::isa<mlir::UnrealizedConversionCastOp>(op))
      return true;
    if (auto dim = llvm::dyn_cast<DimOp>(op))
      return isInside(dim.getInput());
    // An operand has since been overwritten, and has not been restored at this point of the backward pass.
    if (llvm::any_of(op->getOperands(), [&](Value operand) {
          return recording.versions.contains(operand) && !versionOf(operand, place);
        }))
      return true;
    if (costOf(op) == CostClass::High)
      return true;
    if (costOf(op) == CostClass::Moderate)
      return !isFloat(dtypeOf(value)) || !budget.isTooLarge(value);
    // A float that is computed again may round differently, and a comparison or a conversion of it must come
    // out as it did in the forward pass. So only ops that turn floats into flags or integers remain to be
    // decided.
    if (isFloat(dtypeOf(value)) || op->getNumOperands() == 0 || !isFloat(dtypeOf(op->getOperand(0))))
      return false;
    // A mask may be large, so it is saved only where exact ties are usual, as in `v == max(v)`.
    return rankOf(value) == 0 || llvm::isa<CastOp>(op) ||
           (op->getNumOperands() == 2 &&
            llvm::none_of(op->getOperands(), [](Value x) { return numberOf(x).has_value(); }) &&
            mayRoundOtherwise(op->getOperands(), place));
  }

  /// Whether fetching these would repeat a sum or an elementary function, whose last digit depends on how it
  /// is vectorized.
  bool mayRoundOtherwise(ValueRange values, Operation *place) const {
    llvm::SetVector<Value> sources(llvm::from_range, values);
    for (size_t i = 0; i < sources.size(); ++i) {
      Value source = sources[i];
      Operation *op = source.getDefiningOp();
      if (!op || !isInside(source) || !isFloat(dtypeOf(source)) || versionOf(source, place) ||
          mustSave(source, place))
        continue;
      if (!has<ExactlyRounded>(op) && !isExtreme(op))
        return true;
      sources.insert_range(op->getOperands());
    }
    return false;
  }

  /// The part of `all`, with `rank` axes, that belongs to this step or batch element.
  Value partOf(Value all, int64_t rank, Operation *place) {
    int64_t leading = rankOf(all) - rank;
    if (leading == 0)
      return all;
    if (auto map = llvm::dyn_cast<MapOp>(pair.backward)) {
      SmallVector<int64_t> ranks(map.getBatchRanks());
      ranks.push_back(leading);
      map.setBatchRanks(ranks);
      map.getInputsMutable().append(all);
      return map.getRegion().addArgument(typeOfRank(all, rank), all.getLoc());
    }
    mlir::OpBuilder builder(place);
    return SliceOp::create(builder, place->getLoc(), typeOfRank(all, rank), all, ValueRange(), ValueRange(),
                           ValueRange(), ArrayRef(pair.position).take_back(leading), ArrayRef<int64_t>(),
                           llvm::to_vector(llvm::seq(leading)));
  }

  Value load(Value value, Operation *place) {
    Tapes::Saved saved = tapes.save(value);
    if (!saved.flat)
      return partOf(saved.all, rankOf(value), place);
    auto sizes = llvm::map_to_vector(tapes.sizesOf(value), [&](Value size) { return fetch(size, place); });
    Value elements = llvm::isa<IfOp>(pair.forward) ? saved.all : elementsOfStep(value, saved.all, place);
    mlir::OpBuilder builder(place);
    return ReshapeOp::create(builder, value.getLoc(), typeOfRank(value, sizes.size()), elements, sizes);
  }

  Value elementsOfStep(Value value, Value tape, Operation *place) {
    Location loc = value.getLoc();
    Value count = fetch(tapes.countOf(value), place), first;
    SizeWriter writer(shapes, place, loc);
    if (tapes.varies(value)) {
      Value counts = tapes.save(tapes.countOf(value)).all;
      mlir::OpBuilder before(pair.backward);
      Value ends = CumulateOp::create(before, loc, counts.getType(), counts, Combiner::Sum, 0);
      first = SubOp::create(writer.builder, loc, count.getType(), partOf(ends, 0, place), count);
    } else {
      first = MulOp::create(writer.builder, loc, count.getType(), pair.position.front(), count);
    }
    return SliceOp::create(writer.builder, loc, typeOfRank(tape, 1), tape, first, count, writer.size(1),
                           ValueRange(), ArrayRef<int64_t>{0}, ArrayRef<int64_t>());
  }

  const Recording::Pair &pair;
  const Recording &recording;
  Tapes &tapes;
  const ShapeAnalysis &shapes;
  Budget budget;
  llvm::DenseMap<Value, SmallVector<Value, 1>> copies;
};

} // namespace

void saveResiduals(Recording &recording, ShapeAnalysis &shapes) {
  Tapes tapes(shapes);
  for (const Recording::Pair &pair : recording.pairs)
    ResidualResolver(pair, recording, tapes, shapes).run();
  tapes.commit();
}

} // namespace cofactor
