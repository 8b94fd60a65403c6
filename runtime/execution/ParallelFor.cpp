// A loop is cut into chunks, and each thread is assigned a consecutive share of them. It runs its own share
// first, so that a repeated call finds its data in the same core's cache. It then steals the chunks that
// other threads have not reached.
#include "runtime/execution/ParallelFor.h"

#include "cofactor/threads.h"
#include "runtime/execution/ThreadPool.h"

#include <atomic>
#include <mutex>
#include <utility>

namespace cofactor {
namespace {

/// A chunk must be worth sending to another thread. Handing work to a spinning thread and hearing back takes
/// about a tenth of these cycles.
constexpr double minCyclesPerChunk = 15000;
constexpr int64_t maxChunksPerThread = 8;
/// A call that can be cancelled checks its flag after this many cycles, which is about once a millisecond.
constexpr int64_t cyclesPerSlice = 3'000'000;

/// Runs [begin, end) on this thread, unless the call is cancelled first.
int64_t runRange(Context &context, cof_task_t task, const void *closure, int64_t begin, int64_t end,
                 int64_t cost, int64_t align) {
  if (context.cancelled == &neverCancelled)
    return task(&context, closure, begin, end);
  align = std::max<int64_t>(align, 1);
  int64_t slice = std::max<int64_t>(cyclesPerSlice / std::max<int64_t>(cost, 1) / align, 1) * align;
  while (begin < end) {
    if (context.isCancelled()) {
      context.fault = COF_CANCELLED;
      return 1;
    }
    int64_t next = begin + std::min(slice, end - begin);
    if (task(&context, closure, begin, next) != 0)
      return 1;
    begin = next;
  }
  return 0;
}

struct alignas(64) Share {
  std::atomic<int64_t> taken = 0;
};

struct Loop {
  void runChunk(Context &context, int64_t chunk) {
    auto boundary = [&](int64_t index) {
      int64_t chunks = chunksPerThread * threads;
      return index == chunks ? count : align * (units / chunks * index + units % chunks * index / chunks);
    };
    if (chunk > firstFailed.load(std::memory_order_relaxed) ||
        runRange(context, task, closure, boundary(chunk), boundary(chunk + 1), cost, align) == 0)
      return;
    ErrorKind kind = std::exchange(context.faultKind, ErrorKind::Check);
    std::scoped_lock lock(faultMutex);
    if (chunk < firstFailed) {
      firstFailed = chunk;
      fault = std::move(context.fault);
      faultKind = kind;
    }
  }

  void work(int thread) {
    for (int offset : {0, 64})
      __builtin_prefetch(static_cast<const char *>(closure) + offset);
    Context &context = thread == 0 ? owner : *workers[thread - 1];
    if (thread != 0)
      context.cancelled = cancelled;
    context.inParallelTask = true;
    for (int step = 0; step < threads; ++step) {
      int share = (thread + step) % threads;
      for (int64_t i = 0;
           (i = shares[share].taken.fetch_add(1, std::memory_order_relaxed)) < chunksPerThread;)
        runChunk(context, share * chunksPerThread + i);
    }
    context.inParallelTask = false;
  }

  Context &owner;
  cof_task_t task;
  const void *closure;
  /// `units` of `align` iterations cover `count`.
  int64_t count, cost, align, units, chunksPerThread;
  int threads;
  Share *shares;
  /// Copies, since the owner's thread keeps writing to the lines that hold its fields.
  const std::unique_ptr<Context> *workers = owner.workers.data();
  decltype(owner.cancelled) cancelled = owner.cancelled;
  std::atomic<int64_t> firstFailed = INT64_MAX;
  std::mutex faultMutex;
  std::string fault;
  ErrorKind faultKind = ErrorKind::Check;
};

} // namespace

int64_t parallelFor(Context &context, cof_task_t task, const void *closure, int64_t count, int64_t cost,
                    int64_t align) {
  if (count <= 0)
    return 0;
  double cycles = static_cast<double>(count) * static_cast<double>(cost);
  int64_t worthwhile =
      std::min(count, static_cast<int64_t>(std::clamp(cycles / minCyclesPerChunk, 0.0, 1e9)));
  int threads = worthwhile < 2 || context.inParallelTask
                    ? 1
                    : static_cast<int>(std::min<int64_t>(threadCount(), worthwhile));
  // A short loop is the likeliest to lose by sharing, so a call of many such loops is still tried alone.
  constexpr double longestShort = 16 * minCyclesPerChunk, weightOfShort = 1.0 / 16;
  if (threads > 1)
    context.shareableCycles += cycles <= longestShort ? weightOfShort * cycles : cycles;
  if (threads == 1 || context.shareableCycles <= context.cyclesAlone)
    return runRange(context, task, closure, 0, count, cost, align);

  if (align < 1 || count / align < threads)
    align = 1;
  int64_t units = (count - 1) / align + 1;
  int64_t chunksPerThread = std::min(std::min(worthwhile, units) / threads, maxChunksPerThread);
  while (std::ssize(context.workers) < threads - 1)
    context.workers.push_back(std::make_unique<Context>());
  auto *shares =
      static_cast<Share *>(__builtin_alloca_with_align(threads * sizeof(Share), 8 * alignof(Share)));
  std::uninitialized_default_construct_n(shares, threads);

  Loop loop{context, task, closure, count, cost, align, units, chunksPerThread, threads, shares};
  runOnPool(threads, [](void *state, int thread) { static_cast<Loop *>(state)->work(thread); }, &loop);
  if (loop.firstFailed == INT64_MAX)
    return 0;
  context.fault = std::move(loop.fault);
  context.faultKind = loop.faultKind;
  return 1;
}

} // namespace cofactor
