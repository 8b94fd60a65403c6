// `--cof-tile-loops`. A series of loops and matrix products often works on each row of its data
// independently, as `x.T @ (sigmoid(x @ w) - y)` does but for its last sum. This pass runs the whole series
// on one block of rows, a *tile*, before the next. The data then come from the cache after their first use,
// the buffers that only pass values along shrink to the size of a tile, and the threads meet once instead of
// after each loop.
//
// A sum over the rows leaves a partial total for each tile. The tiles depend on the sizes alone, so the
// number of threads changes no result.
#include "passes/Passes.h"
#include "passes/RegionEdits.h"
#include "passes/Targets.h"
#include "passes/loops/Cuts.h"
#include "passes/loops/Groups.h"

#include "dialects/kernel/Emitter.h"
#include "runtime/routines/Routine.h"

#include <numeric>

namespace cofactor {

#define GEN_PASS_DEF_TILELOOPS
#include "passes/Passes.h.inc"

using namespace kernel;

namespace {

/// What a tile should touch: about half of the smallest second cache in use, or less without a product, whose
/// shared operand is packed again for each tile.
constexpr double bytesOfTile = 64 << 10, bytesOfTileWithProduct = 256 << 10;
/// Loops that only multiply a matrix with vectors wait for the second cache, so their tiles should fit the
/// first.
constexpr double bytesOfStreamedTile = 28 << 10;
/// What all tiles read, such as the weights of a layer, must stay in the cache as well.
constexpr double mostSharedBytes = 256 << 10;
constexpr int64_t fewestTiles = 4;

/// A product needs a few tiles of registers to make up for its set-up. A loop needs a few vectors, and
/// partial totals need enough terms.
int64_t shortestPartOf(const Cut &cut) {
  constexpr int64_t ofProduct = 64, ofLoop = 16;
  if (!cut.loop)
    return cut.axis == GemmParameter::batch ? 1 : ofProduct;
  return cut.totals > 1 || cut.axis + 1 == cut.loop->getNumOperands() ? ofLoop : 1;
}

/// Statements, each with the axis along which it is cut. A *row* is the largest share of those axes that they
/// all have in common.
struct Series {
  SmallVector<Cut, 0> cuts;
  int64_t rows = 0;

  auto footprints() const {
    SmallVector<Footprint, 0> all;
    for (const Cut &cut : cuts)
      all.append(cut.footprints);
    return all;
  }

  /// The fewest rows of a tile, for which no member wastes much.
  int64_t leastRows() const {
    int64_t least = 1;
    for (const Cut &cut : cuts)
      least = std::max(least, llvm::divideCeilSigned(shortestPartOf(cut), cut.size / rows));
    return least;
  }

  /// Of the buffers that are cut.
  double bytes() const {
    llvm::SmallDenseMap<Value, double> largest;
    for (const Footprint &footprint : footprints())
      if (footprint.span)
        largest[footprint.buffer] = std::max(largest[footprint.buffer], footprint.bytes);
    return llvm::sum_of(llvm::make_second_range(largest), 0.0);
  }

  /// The bytes that a member finds in the cache, because an earlier one has touched them.
  double reusedBytes() const {
    llvm::SmallDenseMap<Value, Operation *> lastUser;
    double total = 0;
    for (const Cut &cut : cuts)
      for (const Footprint &footprint : cut.footprints)
        if (Operation *before =
                footprint.span ? std::exchange(lastUser[footprint.buffer], cut.statement) : nullptr;
            before && before != cut.statement)
          total += footprint.bytes;
    return total;
  }

  bool isIndependent(const Cut &cut) const {
    for (const Cut &earlier : cuts) {
      auto isLate = [&](Value buffer) { return llvm::is_contained(earlier.lateWrites, buffer); };
      for (const Footprint &own : cut.footprints) {
        auto meets = [&](const Footprint &other) {
          // What completes a sum runs after all tiles, and must still find what it reads.
          return own.buffer == other.buffer && (own.isWritten || other.isWritten) &&
                 (!own.span || own.span != other.span);
        };
        if (isLate(own.buffer) || llvm::any_of(earlier.footprints, meets))
          return false;
      }
    }
    return true;
  }

  bool add(const Cut &cut) {
    // A sum of many totals would write more than it saves.
    constexpr int64_t mostTotals = 16 << 10;
    constexpr double mostBytesOfTile = 2 << 20;
    auto isSharedAndLarge = [&](const Footprint &footprint) {
      return !footprint.span && footprint.bytes > mostSharedBytes;
    };
    if (cut.totals > mostTotals || llvm::any_of(cut.footprints, isSharedAndLarge) || !isIndependent(cut))
      return false;
    int64_t before = std::exchange(rows, std::gcd(rows, cut.size));
    cuts.push_back(cut);
    if (rows >= fewestTiles * leastRows() &&
        bytes() / static_cast<double>(rows) * static_cast<double>(leastRows()) <= mostBytesOfTile)
      return true;
    rows = before;
    cuts.pop_back();
    return false;
  }

  /// The buffer that makes up nearly all of the bytes, if there is one and it is only read.
  Value streamedBuffer() const {
    double all = bytes();
    for (const Footprint &footprint : footprints())
      if (footprint.span && footprint.bytes > 0.9 * all &&
          llvm::none_of(footprints(), [&](const Footprint &other) {
            return other.buffer == footprint.buffer && other.isWritten;
          }))
        return footprint.buffer;
    return {};
  }

  /// A divisor of `rows` leaves no short last tile, and a multiple of 16 no short last vector.
  int64_t rowsOfTile() const {
    bool hasProduct = llvm::any_of(cuts, [](const Cut &cut) { return !cut.loop; });
    bool isStreamed = !hasProduct && streamedBuffer() && reusedBytes() > bytes() / 2;
    double fitting = (hasProduct   ? bytesOfTileWithProduct
                      : isStreamed ? bytesOfStreamedTile
                                   : bytesOfTile) /
                     bytes() * static_cast<double>(rows);
    int64_t least = isStreamed ? llvm::divideCeilSigned(leastRows(), 2) : leastRows(),
            most = rows / fewestTiles;
    int64_t wanted = std::clamp(static_cast<int64_t>(fitting), least, most), best = 0;
    auto distance = [&](int64_t length) {
      // A short last vector costs about half a vector of 16.
      double waste = length % 16 == 0 ? 0 : length % 8 == 0 ? 8 : length % 4 == 0 ? 16 : 32;
      return std::abs(std::log2(static_cast<double>(length) / static_cast<double>(wanted))) +
             (least < 8 ? 0 : 0.5 * (waste > 0) + 4 * waste / static_cast<double>(length));
    };
    for (int64_t length = std::max(wanted / 3, least); length <= std::min(3 * wanted, most); ++length)
      if (rows % length == 0 && (!best || distance(length) < distance(best)))
        best = length;
    return best ? best : wanted < 8 ? wanted : wanted < 16 ? 8 : wanted / 16 * 16;
  }
};

/// The buffers that the series alone uses, each tile in its own share.
SmallVector<std::pair<AllocOp, int64_t>> privateBuffersOf(const Series &series) {
  llvm::MapVector<Value, int64_t> spans;
  for (const Footprint &footprint : series.footprints())
    if (auto [found, isNew] = spans.try_emplace(footprint.buffer, footprint.span);
        found->second != footprint.span)
      found->second = 0;
  auto isInSeries = [&](Operation *user) {
    return llvm::any_of(
        series.cuts, [&](const Cut &cut) { return (cut.loop ? cut.loop : cut.statement)->isAncestor(user); });
  };
  SmallVector<std::pair<AllocOp, int64_t>> buffers;
  for (auto [buffer, span] : spans) {
    auto alloc = buffer.getDefiningOp<AllocOp>();
    auto isLate = [&](const Cut &cut) { return llvm::is_contained(cut.lateWrites, alloc.getBuffer()); };
    if (span && alloc && !alloc.getResultIndex() && alloc.getStaticBytes() &&
        alloc->getBlock() == series.cuts[0].statement->getBlock() &&
        llvm::all_of(buffer.getUsers(), isInSeries) && llvm::none_of(series.cuts, isLate))
      buffers.emplace_back(alloc, span);
  }
  return buffers;
}

/// The members are next to each other.
void tile(const Series &series) {
  Operation *first = series.cuts[0].statement;
  Emitter e(mlir::OpBuilder(first), first->getLoc());
  int64_t rows = series.rowsOfTile(), count = llvm::divideCeilSigned(series.rows, rows);
  auto loop = ParallelOp::create(e.builder, e.loc, e.integer(count).value, nullptr);
  loop->setAttr(tilesName, e.builder.getUnitAttr());
  Value index = e.builder.createBlock(&loop.getBody(), {}, e.builder.getI64Type(), e.loc)->getArgument(0);
  e.builder.setInsertionPoint(YieldOp::create(e.builder, e.loc, ValueRange()));

  Shrunk shrunk;
  for (auto [alloc, span] : privateBuffersOf(series)) {
    int64_t elements = *alloc.getStaticBytes() / (elementsOf(alloc).getIntOrFloatBitWidth() / 8);
    int64_t share = span / series.rows * rows;
    shrunk[alloc] = {span, share};
    alloc.getSizesMutable().assign(e.integer(llvm::divideCeilSigned(elements, span) * share).value);
    alloc->moveBefore(loop.getBody().front().getTerminator());
  }
  Scalar begin = e.wrap(index) * e.integer(rows), length = e.integer(rows);
  if (series.rows % rows != 0)
    length = minimum(length, e.integer(series.rows) - begin);
  for (const Cut &cut : series.cuts) {
    Scalar scale = e.integer(cut.size / series.rows);
    moveIntoTile(cut, {index, (begin * scale).value, (length * scale).value, count}, shrunk, e.builder);
  }
}

/// Whether a series in a sequential loop mostly reads one matrix, of which a good part would stay in the
/// second cache from one step to the next. `--cof-spread` lets the steps go through the tiles in alternate
/// directions.
bool rereadsInEachStep(const Series &series) {
  const Cut &first = series.cuts.front();
  Operation *loop = first.statement->getParentOp();
  return first.loop == first.statement && first.totals == 0 &&
         llvm::isa<mlir::scf::ForOp, mlir::scf::WhileOp>(loop) &&
         series.bytes() <= 4 * anyCpu.secondCacheBytes && series.streamedBuffer() &&
         isOutside(series.streamedBuffer(), loop);
}

class Tiler {
public:
  void tileIn(Block &block) {
    for (Operation *op = &block.front(); op;) {
      // The statements that a group moves past get their own turn.
      Operation *previous = op->getPrevNode();
      // A buffer may move into the tiles.
      while (llvm::isa_and_present<AllocOp>(previous))
        previous = previous->getPrevNode();
      op = !tileFrom(op) ? op->getNextNode() : previous ? previous->getNextNode() : &block.front();
    }
  }

private:
  const SmallVector<Cut, 2> &cutsFor(Operation *op) {
    auto [found, isNew] = cuts.try_emplace(op);
    return isNew ? found->second = cutsOf(op) : found->second;
  }

  /// A statement joins along the axis on which it shares the most data with the series. If it shares none, it
  /// joins only along an axis of the same length, in case a later one needs both.
  bool join(Series &series, Operation *op) {
    Series best;
    double most = series.reusedBytes();
    for (const Cut &cut : cutsFor(op)) {
      Series longer = series;
      if (longer.add(cut) && (longer.reusedBytes() > most || (best.cuts.empty() && cut.size == series.rows &&
                                                              cut.axis == 0 && cut.loop == op))) {
        most = longer.reusedBytes();
        best = std::move(longer);
      }
    }
    return !best.cuts.empty() && (series = std::move(best), true);
  }

  bool tileFrom(Operation *first) {
    if (!llvm::isa<ParallelOp, ReduceOp, CallOp>(first) || grouper.effectsOf(first).guardsLater ||
        grouper.effectsOf(first).isBarrier)
      return false;
    Series best;
    Grouper::Group group;
    for (const Cut &cut : SmallVector<Cut, 2>(cutsFor(first))) {
      Series series;
      if (!series.add(cut))
        continue;
      Grouper::Group found = grouper.find(first, [&](Operation *op) { return join(series, op); });
      if (best.cuts.empty() || series.reusedBytes() > best.reusedBytes())
        std::tie(best, group) = std::pair(std::move(series), std::move(found));
    }
    // Less stays in the cache anyway.
    if (best.cuts.empty() || best.bytes() < 4 * bytesOfTile ||
        (best.reusedBytes() < best.bytes() / 4 && !rereadsInEachStep(best)))
      return false;
    grouper.gather(group);
    tile(best);
    cuts.clear();
    return true;
  }

  Grouper grouper;
  llvm::DenseMap<Operation *, SmallVector<Cut, 2>> cuts;
};

struct TileLoops : impl::TileLoopsBase<TileLoops> {
  void runOnModule() override {
    for (Block *block : Grouper::blocksOf(getOperation()))
      Tiler().tileIn(*block);
    removeUnusedOps(*getOperation().getBody());
  }
};

} // namespace
} // namespace cofactor
