// A long program is most often a loop that the front end has unrolled. Three rounds look for the repetition:
//
//  1. Cut wherever a statement's hash is the least of those near it. That depends only on the neighbours, so
//  a
//     periodic program is cut at the same places of each period. Keep the chunks that have several copies.
//  2. Cut the rest around each loop, and keep the loops that have copies. This finds the same kernels in any
//  order.
//  3. Join what is still left into chunks of a size that LLVM handles well.
#include "passes/outline/Chunks.h"

#include "llvm/ADT/StableHashing.h"

namespace cofactor::outline {
namespace {

/// Calling a lighter chunk would take a large share of its time.
constexpr size_t lightestChunk = 64;
/// Some of LLVM's passes take time that grows with the square of a function's size, which shows from about
/// here.
constexpr size_t heaviestChunk = 1000;
/// The weight on either side of a statement that counts as near it. A shorter period gives one chunk.
constexpr size_t neighbourhood = 250;
/// With fewer copies, the first round would do better to leave the loops of a chunk to the second.
constexpr size_t fewestCopiesOfPeriod = 4;

class Cutter {
public:
  explicit Cutter(const Listing &listing) : listing(listing) {}

  std::vector<Chunk> run() {
    std::vector<Chunk> periods, loops, chunks;
    for (Range range : listing.runs())
      cutAtLeastHashes(range, periods);

    llvm::DenseMap<uint32_t, size_t> copies = countCopies(periods);
    llvm::DenseSet<size_t> kept;
    for (Chunk &chunk : periods) {
      if (copies[chunk.form] < fewestCopiesOfPeriod) {
        cutAroundLoops(chunk.range, loops);
        continue;
      }
      kept.insert(chunk.range.begin);
      loops.push_back(std::move(chunk));
    }

    copies = countCopies(loops);
    Range joined = {0, 0};
    size_t joinedWeight = 0;
    auto flush = [&](size_t next) {
      if (joined.begin < joined.end)
        chunks.push_back(describe(joined));
      joined = {next, next};
      joinedWeight = 0;
    };
    for (Chunk &chunk : loops) {
      bool isLoop = listing[chunk.range.begin].op->getNumRegions() > 0;
      if (kept.contains(chunk.range.begin) || (isLoop && copies[chunk.form] > 1)) {
        flush(chunk.range.end);
        chunks.push_back(std::move(chunk));
        continue;
      }
      size_t weight = weightIn(chunk.range);
      if (joined.end != chunk.range.begin || joinedWeight + weight > heaviestChunk)
        flush(chunk.range.begin);
      joined.end = chunk.range.end;
      joinedWeight += weight;
    }
    flush(0);
    return chunks;
  }

private:
  static llvm::DenseMap<uint32_t, size_t> countCopies(ArrayRef<Chunk> chunks) {
    llvm::DenseMap<uint32_t, size_t> copies;
    for (const Chunk &chunk : chunks)
      ++copies[chunk.form];
    return copies;
  }

  size_t weightIn(Range range) const {
    size_t weight = 0;
    for (size_t position : llvm::seq(range.begin, range.end))
      weight += listing[position].weight;
    return weight;
  }

  /// Scalar code has few forms, so the hash also says which of the last few statements give the operands.
  uint64_t hashOf(size_t position) const {
    constexpr size_t farthest = 8;
    SmallVector<llvm::stable_hash> words = {listing[position].form};
    for (Value captured : listing[position].captures) {
      size_t distance = position - listing.lifetimeOf(captured).begin;
      words.push_back(distance <= farthest ? distance : 0);
    }
    return llvm::stable_hash_combine(words);
  }

  /// A buffer can stay inside a chunk only if its allocation and its release are not cut off from its uses.
  bool mayCutBefore(size_t position) const {
    return !llvm::isa<kernel::FreeOp>(listing[position].op) &&
           !llvm::isa<kernel::AllocOp>(listing[position - 1].op);
  }

  void cutAtLeastHashes(Range run, std::vector<Chunk> &chunks) {
    std::vector<uint64_t> hashes;
    for (size_t position : llvm::seq(run.begin, run.end))
      hashes.push_back(position > run.begin && mayCutBefore(position) ? hashOf(position) : UINT64_MAX);
    auto isLeastTowards = [&](size_t position, ptrdiff_t direction) {
      size_t weight = 0;
      for (size_t other = position + direction; run.contains(other) && weight < neighbourhood;
           other += direction) {
        if (hashes[other - run.begin] < hashes[position - run.begin])
          return false;
        weight += listing[other].weight;
      }
      return true;
    };
    size_t begin = run.begin, weight = 0;
    for (size_t position : llvm::seq(run.begin, run.end)) {
      if (weight >= heaviestChunk || (weight >= lightestChunk && mayCutBefore(position) &&
                                      isLeastTowards(position, -1) && isLeastTowards(position, 1))) {
        chunks.push_back(describe({std::exchange(begin, position), position}));
        weight = 0;
      }
      weight += listing[position].weight;
    }
    chunks.push_back(describe({begin, run.end}));
  }

  void cutAroundLoops(Range range, std::vector<Chunk> &chunks) {
    size_t begin = range.begin;
    for (size_t position : llvm::seq(range.begin + 1, range.end))
      if (listing[position].op->getNumRegions() > 0 || listing[position - 1].op->getNumRegions() > 0)
        chunks.push_back(describe({std::exchange(begin, position), position}));
    chunks.push_back(describe({begin, range.end}));
  }

  Chunk describe(Range range) {
    enum Tag : uint32_t { Own, InFrame, FromFrame };
    auto liesInFrame = [&](Value value) {
      if (!llvm::isa<kernel::BufferType>(value.getType()) || !listing.isSmallBuffer(value))
        return false;
      Range lifetime = listing.lifetimeOf(value);
      return lifetime.begin < range.begin || lifetime.end > range.end;
    };
    Chunk chunk{range};
    Numbering::Key key = {listing[range.begin].isInLoop};
    llvm::SmallDenseMap<Value, uint32_t, 16> numbers;
    for (size_t position : llvm::seq(range.begin, range.end)) {
      const Statement &statement = listing[position];
      Operation *op = statement.op;
      if ((llvm::isa<kernel::AllocOp>(op) && liesInFrame(op->getResult(0))) ||
          (llvm::isa<kernel::FreeOp>(op) && liesInFrame(op->getOperand(0))))
        continue;
      chunk.body.push_back(position);
      key.push_back(statement.form);
      for (Value captured : statement.captures) {
        auto [number, isNew] = numbers.try_emplace(captured, numbers.size());
        key.insert(key.end(), {!isNew ? Own : liesInFrame(captured) ? InFrame : FromFrame, number->second});
        if (isNew)
          chunk.inputs.push_back(captured);
      }
      for (Value result : op->getResults())
        numbers.try_emplace(result, numbers.size());
    }
    chunk.form = forms.of(key);
    return chunk;
  }

  const Listing &listing;
  Numbering forms;
};

} // namespace

std::vector<Chunk> cutIntoChunks(const Listing &listing) { return Cutter(listing).run(); }

} // namespace cofactor::outline
