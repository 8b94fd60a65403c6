#include "passes/outline/Frame.h"

#include <numeric>
#include <queue>

namespace cofactor::outline {

static constexpr int64_t wordBytes = 8, cacheLineBytes = 64;

static int64_t exactBytes(const Listing &listing, Value value) {
  if (listing.isSmallBuffer(value))
    return value.getDefiningOp<kernel::AllocOp>().getStaticBytes().value_or(0);
  auto vector = llvm::dyn_cast<mlir::VectorType>(value.getType());
  return vector ? vector.getNumElements() * std::max<int64_t>(vector.getElementTypeBitWidth() / 8, 1)
                : wordBytes;
}

/// Few different sizes make it likely that a free place can be used again.
static int64_t roundedBytes(int64_t bytes) {
  auto size = static_cast<uint64_t>(std::max(bytes, wordBytes));
  return static_cast<int64_t>(bytes < cacheLineBytes ? llvm::bit_ceil(size)
                                                     : llvm::alignTo(size, cacheLineBytes));
}

Frame::Frame(const Listing &listing, ArrayRef<Chunk> chunks, ArrayRef<Value> values) {
  // A function takes its buffers as distinct, so two values that meet in one chunk may not share their bytes.
  std::vector<Range> around(listing.size());
  for (size_t position : llvm::seq(listing.size()))
    around[position] = {position, position + 1};
  for (const Chunk &chunk : chunks)
    std::fill_n(&around[chunk.range.begin], chunk.range.end - chunk.range.begin, chunk.range);
  SmallVector<std::pair<Range, Value>> lifetimes;
  for (Value value : values) {
    Range exact = listing.lifetimeOf(value);
    lifetimes.push_back({{around[exact.begin].begin, around[exact.end - 1].end}, value});
  }
  llvm::stable_sort(lifetimes, [](const auto &a, const auto &b) { return a.first.begin < b.first.begin; });

  // A linear scan, as in a register allocator. Each place that is taken has its end, its size and its offset.
  using Place = std::tuple<size_t, int64_t, int64_t>;
  std::priority_queue<Place, std::vector<Place>, std::greater<>> taken;
  llvm::DenseMap<int64_t, SmallVector<int64_t>> freeBySize;
  for (auto [lifetime, value] : lifetimes) {
    for (; !taken.empty() && std::get<0>(taken.top()) <= lifetime.begin; taken.pop())
      freeBySize[std::get<1>(taken.top())].push_back(std::get<2>(taken.top()));
    int64_t size = roundedBytes(exactBytes(listing, value));
    SmallVector<int64_t> &free = freeBySize[size];
    if (free.empty()) {
      free.push_back(static_cast<int64_t>(llvm::alignTo(top, std::min(size, cacheLineBytes))));
      top = free.back() + size;
    }
    offsets[value] = free.pop_back_val();
    taken.emplace(lifetime.end, size, offsets[value]);
  }
}

} // namespace cofactor::outline
