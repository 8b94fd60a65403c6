#include "passes/loops/Cuts.h"

#include "cofactor/abi.h"
#include "dialects/kernel/Emitter.h"
#include "passes/LoopNests.h"
#include "passes/RegionEdits.h"
#include "passes/cpu/Rows.h"
#include "runtime/routines/Routine.h"

#include "mlir/IR/IRMapping.h"

namespace cofactor {

using namespace kernel;
using Gemm = GemmParameter;

namespace {

/// One axis of an access.
struct Run {
  int64_t stride, length;
};

int64_t bytesOf(mlir::Type type) { return std::max<int64_t>(type.getIntOrFloatBitWidth() / 8, 1); }

/// For an access that goes along `cut` and `others` from `base`, whose terms do not change within the
/// statement.
Footprint footprintOf(Value buffer, bool isWritten, const Affine &base, Run cut, ArrayRef<Run> others) {
  Footprint footprint{buffer, isWritten, 0, static_cast<double>(bytesOf(elementsOf(buffer)))};
  for (Run run : llvm::concat<const Run>(ArrayRef(cut), others))
    footprint.bytes *= run.stride == 0 ? 1 : static_cast<double>(run.length);
  constexpr double mostBytes = 1e15;
  int64_t span = 0;
  if (cut.stride <= 0 || footprint.bytes > mostBytes || llvm::MulOverflow(cut.stride, cut.length, span) ||
      llvm::any_of(base.terms, [&](const Affine::Term &term) { return term.coefficient % span != 0; }))
    return footprint;
  // All else must either skip whole spans, or stay within one step of the cut axis.
  double low = static_cast<double>(llvm::mod(base.constant, span)), high = low;
  for (Run run : others)
    if (run.stride % span != 0)
      (run.stride < 0 ? low : high) += static_cast<double>(run.stride) * static_cast<double>(run.length - 1);
  footprint.span = low >= 0 && high < static_cast<double>(cut.stride) ? span : 0;
  return footprint;
}

Footprint footprintOf(Operation *access, Operation *statement, Value index, int64_t size) {
  auto [buffer, offset] = placeOf(access);
  Affine whole = Affine::of(offset), base{whole.constant, {}};
  SmallVector<Run> others;
  for (const Affine::Term &term : whole.terms) {
    std::optional<int64_t> extent = term.factor ? std::nullopt : extentOf(term.value);
    if (isOutside(term.value, statement) && (!term.factor || isOutside(term.factor, statement)))
      base.terms.push_back(term);
    else if (!extent)
      return {buffer, llvm::isa<StoreOp>(access)};
    else if (term.value != index)
      others.push_back({term.coefficient, *extent});
  }
  return footprintOf(buffer, llvm::isa<StoreOp>(access), base, {whole.coefficientOf(index), size}, others);
}

bool hasKnownSizes(Operation *loop) {
  static constexpr int64_t longest = int64_t{1} << 40;
  return llvm::all_of(loop->getOperands(),
                      [](Value size) { return constantOf(size) > 0 && constantOf(size) < longest; });
}

void addCuts(Operation *statement, Operation *loop, int64_t totals, SmallVector<Cut, 2> &cuts) {
  for (mlir::BlockArgument index : loop->getRegion(0).getArguments()) {
    unsigned axis = index.getArgNumber();
    Cut &cut = cuts.emplace_back(Cut{statement, loop, axis, *constantOf(loop->getOperand(axis)), totals});
    statement->walk([&](Operation *op) {
      Value buffer = placeOf(op).first;
      if (!buffer || !isOutside(buffer, statement))
        return;
      if (llvm::isa<StoreOp>(op) && !loop->isAncestor(op))
        cut.lateWrites.push_back(buffer);
      else
        cut.footprints.push_back(footprintOf(op, statement, index, cut.size));
    });
  }
}

/// The tiles run a reduction without the stores of its block, so it must not depend on any of them.
bool storesOnlyAfter(Operation *reduction) {
  return llvm::none_of(llvm::make_range(reduction->getBlock()->begin(), std::next(reduction->getIterator())),
                       [](Operation &op) { return anyOp(&op, llvm::IsaPred<StoreOp>); });
}

SmallVector<Cut, 2> cutsOfLoop(Operation *loop) {
  SmallVector<Cut, 2> cuts;
  if (!hasKnownSizes(loop) || anyOp(loop, llvm::IsaPred<CallOp>))
    return cuts;
  addCuts(loop, loop, llvm::isa<ReduceOp>(loop), cuts);
  // The sums of the columns of a matrix, or the like.
  auto inner = llvm::filter_to_vector(llvm::make_pointer_range(loop->getRegion(0).front()),
                                      [](Operation *op) { return op->getNumRegions() > 0; });
  if (llvm::isa<ParallelOp>(loop) && inner.size() == 1 && llvm::isa<ReduceOp>(inner[0]) &&
      hasKnownSizes(inner[0]) && loop->getNumOperands() <= 2 && storesOnlyAfter(inner[0])) {
    double totals = 1;
    for (Value size : loop->getOperands())
      totals *= static_cast<double>(*constantOf(size));
    if (totals < INT32_MAX)
      addCuts(loop, inner[0], static_cast<int64_t>(totals), cuts);
  }
  return cuts;
}

/// The sizes that the axes of each operand of a product have, as GemmParameters.
constexpr std::pair<unsigned, std::array<unsigned, 3>> productAxes[] = {
    {Gemm::a, {Gemm::batch, Gemm::m, Gemm::k}},
    {Gemm::b, {Gemm::batch, Gemm::k, Gemm::n}},
    {Gemm::c, {Gemm::batch, Gemm::m, Gemm::n}}};

int64_t integerOf(CallOp call, unsigned parameter) { return *constantOf(call.getArgument(parameter)[0]); }

std::array<int64_t, 3> stridesOf(CallOp call, unsigned operand) {
  if (operand == Gemm::c)
    return {integerOf(call, Gemm::m) * integerOf(call, Gemm::n), integerOf(call, Gemm::n), 1};
  ValueRange strides = call.getArgument(operand).drop_front(2);
  return {*constantOf(strides[0]), *constantOf(strides[1]), *constantOf(strides[2])};
}

SmallVector<Cut, 2> cutsOfProduct(CallOp call) {
  auto isKnown = [](Value value) { return constantOf(value).has_value(); };
  for (unsigned size : {Gemm::batch, Gemm::m, Gemm::n, Gemm::k})
    if (std::optional<int64_t> known = constantOf(call.getArgument(size)[0]); known < 1 || known > INT32_MAX)
      return {};
  if (!llvm::all_of(call.getArgument(Gemm::a).drop_front(2), isKnown) ||
      !llvm::all_of(call.getArgument(Gemm::b).drop_front(2), isKnown) ||
      integerOf(call, Gemm::semiring) != COF_REAL)
    return {};
  // The result of a part must be contiguous.
  SmallVector<unsigned, 2> axes = {Gemm::batch};
  if (integerOf(call, Gemm::batch) == 1)
    axes = {Gemm::m, Gemm::k};
  SmallVector<Cut, 2> cuts;
  for (unsigned axis : axes) {
    if (axis == Gemm::m && (integerOf(call, Gemm::form) & COF_PRODUCT_SYMMETRIC))
      continue;
    Cut &cut = cuts.emplace_back(Cut{call, nullptr, axis, integerOf(call, axis)});
    for (auto [operand, sizes] : productAxes) {
      ValueRange place = call.getArgument(operand);
      if (operand == Gemm::c && axis == Gemm::k) {
        cut.totals = integerOf(call, Gemm::m) * integerOf(call, Gemm::n);
        cut.lateWrites.push_back(place[0]);
        continue;
      }
      Run along{0, cut.size};
      SmallVector<Run> others;
      for (auto [size, stride] : llvm::zip_equal(sizes, stridesOf(call, operand)))
        (size == axis ? along : others.emplace_back()) = {stride, integerOf(call, size)};
      cut.footprints.push_back(
          footprintOf(place[0], operand == Gemm::c, Affine::of(place[1]), along, others));
    }
  }
  return cuts;
}

/// A distance in a buffer whose spans get shorter.
int64_t shrink(int64_t distance, std::pair<int64_t, int64_t> spans) {
  return distance % spans.first == 0 ? distance / spans.first * spans.second : distance;
}

Affine shrink(Affine offset, std::pair<int64_t, int64_t> spans) {
  int64_t within = llvm::mod(offset.constant, spans.first);
  offset.constant = shrink(offset.constant - within, spans) + within;
  for (Affine::Term &term : offset.terms)
    term.coefficient = shrink(term.coefficient, spans);
  return offset;
}

void narrowLoop(Operation *statement, Operation *loop, unsigned axis, const Part &part,
                const Shrunk &shrunk) {
  loop->setOperand(axis, part.length);
  Value index = loop->getRegion(0).getArgument(axis);
  // A tile's own buffer counts from the tile's first index, and all else from that of the whole axis.
  SmallVector<std::pair<Operation *, Affine>> own;
  statement->walk([&](Operation *op) {
    if (auto [buffer, offset] = placeOf(op); buffer && shrunk.contains(buffer))
      own.emplace_back(op, shrink(Affine::of(offset), shrunk.at(buffer)));
  });
  auto builder = mlir::OpBuilder::atBlockBegin(&loop->getRegion(0).front());
  auto whole = mlir::arith::AddIOp::create(builder, loop->getLoc(), index, part.begin);
  index.replaceAllUsesExcept(whole, whole);
  for (auto &[access, offset] : own) {
    builder.setInsertionPoint(access);
    access->setOperand(llvm::isa<StoreOp>(access) ? 2 : 1, offset.emit(builder, access->getLoc()));
  }
}

/// A buffer for the partial totals, before the loop over the tiles.
Buffer allocatePartials(const Cut &cut, const Part &part, mlir::Type type) {
  Emitter e(mlir::OpBuilder(Value(part.tile).getParentBlock()->getParentOp()), cut.statement->getLoc());
  DType dtype = e.wrap(identityOf(e.builder, e.loc, Combiner::Sum, type)).dtype;
  return e.allocateElements(dtype, {e.integer(part.tileCount), e.integer(cut.totals)});
}

/// The number of the total that this iteration of `statement` computes.
Scalar totalIn(Operation *statement, Emitter &e) {
  Scalar number = e.integer(0);
  if (llvm::isa<ParallelOp>(statement))
    for (auto [index, size] :
         llvm::zip_equal(statement->getRegion(0).getArguments(), statement->getOperands()))
      number = number * e.wrap(size) + e.wrap(index);
  return number;
}

void moveReduction(const Cut &cut, const Part &part, const Shrunk &shrunk, mlir::OpBuilder &inside) {
  auto reduction = llvm::cast<ReduceOp>(cut.loop);
  Buffer partials = allocatePartials(cut, part, reduction.getType());
  mlir::IRMapping copies;
  Operation *copy = inside.clone(*cut.statement, copies), *partial = copies.lookup(cut.loop);
  if (copy != partial)
    copy->walk([](StoreOp store) { store.erase(); });
  narrowLoop(copy, partial, cut.axis, part, shrunk);
  {
    mlir::OpBuilder after(partial->getBlock(), std::next(partial->getIterator()));
    Emitter e(after, partial->getLoc());
    e.store(partials, e.wrap(part.tile) * static_cast<double>(cut.totals) + totalIn(copy, e),
            e.wrap(partial->getResult(0)));
  }
  Emitter e(mlir::OpBuilder(reduction), reduction.getLoc());
  Scalar first = totalIn(cut.statement, e), step = e.integer(cut.totals);
  auto total = ReduceOp::create(e.builder, e.loc, reduction.getType(), reduction.getCombiner(),
                                e.integer(part.tileCount).value);
  Value tile = e.builder.createBlock(&total.getBody(), {}, e.builder.getI64Type(), e.loc)->getArgument(0);
  YieldOp::create(e.builder, e.loc, e.load(partials, e.wrap(tile) * step + first).value);
  reduction.replaceAllUsesWith(total.getResult());
  reduction.erase();
}

void moveProduct(const Cut &cut, const Part &part, const Shrunk &shrunk, mlir::OpBuilder &inside) {
  auto call = llvm::cast<CallOp>(cut.statement), copy = llvm::cast<CallOp>(inside.clone(*call));
  mlir::OpBuilder builder(copy);
  Location loc = call.getLoc();
  auto set = [&](unsigned parameter, unsigned position, Value value) {
    copy->setOperand(copy.getArgument(parameter).getBeginOperandIndex() + position, value);
  };
  set(cut.axis, 0, part.length);
  for (auto [operand, sizes] : productAxes) {
    ValueRange place = call.getArgument(operand);
    Affine offset = Affine::of(place[1]);
    auto own = shrunk.find(place[0]);
    for (auto [position, size, stride] : llvm::enumerate(sizes, stridesOf(call, operand))) {
      if (own == shrunk.end() && size == cut.axis)
        offset.add(Affine::ofAtom(part.begin), stride);
      else if (own != shrunk.end() && operand != Gemm::c)
        set(operand, 2 + position, emitIndex(builder, loc, shrink(stride, own->second)));
    }
    set(operand, 1, (own == shrunk.end() ? offset : shrink(offset, own->second)).emit(builder, loc));
  }
  if (cut.totals > 0) {
    Buffer partials = allocatePartials(cut, part, call.getFloatType()),
           result{call.getArgument(Gemm::c)[0], partials.dtype};
    int64_t form = integerOf(call, Gemm::form);
    set(Gemm::c, 0, partials.value);
    set(Gemm::c, 1, Affine().add(Affine::ofAtom(part.tile), cut.totals).emit(builder, loc));
    set(Gemm::form, 0, emitIndex(builder, loc, form & ~COF_PRODUCT_ADDED));
    Emitter e(mlir::OpBuilder(call), loc);
    Scalar totals = e.integer(cut.totals), first = e.wrap(call.getArgument(Gemm::c)[1]);
    e.parallel(totals, [&](Index i) {
      Scalar sum = e.reduce(Combiner::Sum, result.dtype, e.integer(part.tileCount),
                            [&](Index tile) { return e.load(partials, tile[0] * totals + i[0]); });
      e.store(result, first + i[0], form & COF_PRODUCT_ADDED ? e.load(result, first + i[0]) + sum : sum);
    });
  }
  call.erase();
}

} // namespace

SmallVector<Cut, 2> cutsOf(Operation *statement) {
  if (llvm::isa<ParallelOp, ReduceOp>(statement) && !statement->hasAttr(tilesName))
    return cutsOfLoop(statement);
  auto call = llvm::dyn_cast<CallOp>(statement);
  return call && call.getRoutine() == Routine::Gemm ? cutsOfProduct(call) : SmallVector<Cut, 2>();
}

void moveIntoTile(const Cut &cut, const Part &part, const Shrunk &shrunk, mlir::OpBuilder &inside) {
  if (!cut.loop)
    return moveProduct(cut, part, shrunk, inside);
  if (cut.totals > 0)
    return moveReduction(cut, part, shrunk, inside);
  cut.statement->remove();
  inside.insert(cut.statement);
  narrowLoop(cut.statement, cut.loop, cut.axis, part, shrunk);
}

} // namespace cofactor
