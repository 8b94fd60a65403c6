#include "runtime/execution/ThreadPool.h"

#include "cofactor/threads.h"
#include "runtime/execution/LeaveCpu.h"

#include <atomic>
#include <chrono>
#include <csignal>
#include <optional>
#include <pthread.h>
#include <sched.h>
#include <thread>

namespace cofactor {
namespace {

constexpr int maxThreads = 256;
/// Waking a sleeping worker takes tens of microseconds, as long as many a whole job.
constexpr std::chrono::microseconds spinTime(500);

std::atomic<int> requestedThreads = 0;

int availableCpus() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
    return CPU_COUNT(&allowed);
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

/// Spins for a while, and says whether `isDone` came true. It yields, in case it shares a CPU with its
/// producer.
template <typename Predicate>
bool spinUntil(Predicate isDone) {
  for (std::optional<std::chrono::steady_clock::time_point> deadline;; std::this_thread::yield()) {
    for (int i = 0; i < 256; ++i) {
      if (isDone())
        return true;
#if defined(__x86_64__)
      __builtin_ia32_pause();
#elif defined(__aarch64__)
      asm volatile("yield");
#endif
    }
    auto now = std::chrono::steady_clock::now();
    if (!deadline)
      deadline = now + spinTime;
    else if (now > *deadline)
      return false;
  }
}

class ThreadPool {
public:
  /// Never destroyed: its workers sleep until the process ends. A forked child has none, so it starts afresh.
  static ThreadPool &instance() {
    static ThreadPool *pool = [] {
      pthread_atfork(nullptr, nullptr, [] { new (pool) ThreadPool; });
      return new ThreadPool;
    }();
    return *pool;
  }

  void run(int threads, void (*function)(void *, int), void *state) {
    if (busy.exchange(true, std::memory_order_acquire))
      return function(state, 0);
    addWorkers(threads - 1);
    job = {function, state, threads};
    gate.store(open, std::memory_order_release);
    callerCpu.store(sched_getcpu(), std::memory_order_relaxed);
    nextState.store(state, std::memory_order_relaxed);
    ++epoch;
    epoch.notify_all();
    // A worker that woke on this CPU needs a moment on it to leave.
    if (awake.load(std::memory_order_relaxed) < threads - 1)
      std::this_thread::yield();
    function(state, 0);
    gate -= open;
    if (!spinUntil([&] { return gate.load(std::memory_order_acquire) == 0; }))
      for (uint32_t inside = 0; (inside = gate) != 0;)
        gate.wait(inside);
    busy.store(false, std::memory_order_release);
  }

private:
  static constexpr uint32_t open = 1U << 31;

  /// Workers block asynchronous signals, which belong to the host's threads.
  void addWorkers(int count) {
    if (workers >= count || cannotGrow)
      return;
    sigset_t blocked, previous;
    sigfillset(&blocked);
    for (int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL})
      sigdelset(&blocked, fault);
    pthread_sigmask(SIG_SETMASK, &blocked, &previous);
    try {
      for (; workers < count; ++workers)
        std::thread(&ThreadPool::work, this, workers + 1, epoch.load()).detach();
    } catch (const std::system_error &) {
      cannotGrow = true;
    }
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  }

  bool enter() {
    // Each line that comes from another core takes up to a few hundred nanoseconds, so they are fetched
    // together.
    for (int offset : {0, 64, 128})
      __builtin_prefetch(static_cast<char *>(nextState.load(std::memory_order_relaxed)) + offset);
    // A guess saves the load, which would fetch the line once more.
    uint32_t state = open;
    while ((state & open) && !gate.compare_exchange_weak(state, state + 1)) {
    }
    return state & open;
  }

  [[noreturn]] void work(int index, uint32_t seen) {
    ++awake;
    for (bool wasWanted = true;;) {
      if (!wasWanted || !spinUntil([&] { return epoch.load(std::memory_order_relaxed) != seen; })) {
        --awake;
        epoch.wait(seen);
        ++awake;
      }
      seen = epoch;
      leaveCpu(callerCpu.load(std::memory_order_relaxed));
      if (!enter())
        continue;
      wasWanted = index < threadCount();
      if (index < job.threads)
        job.function(job.state, index);
      if (--gate == 0)
        gate.notify_one();
    }
  }

  /// A lock on the pool. Its holder may change `workers` and `cannotGrow`, and also `job` while `gate` is 0.
  std::atomic<bool> busy = false;
  int workers = 0;
  bool cannotGrow = false;
  alignas(64) std::atomic<uint32_t> epoch = 0;
  std::atomic<int> callerCpu = -1, awake = 0;
  /// The job's state, for prefetching alone.
  std::atomic<void *> nextState = nullptr;
  /// `open` while workers may join the job, plus the number of those in it.
  std::atomic<uint32_t> gate = 0;
  struct {
    void (*function)(void *, int);
    void *state;
    int threads;
  } job = {};
};

} // namespace

void setThreadCount(int count) { requestedThreads = std::max(count, 0); }

int threadCount() {
  static const int cpus = availableCpus();
  int requested = requestedThreads.load(std::memory_order_relaxed);
  return std::min(requested > 0 ? requested : cpus, maxThreads);
}

void runOnPool(int threads, void (*job)(void *, int), void *state) {
  ThreadPool::instance().run(threads, job, state);
}

} // namespace cofactor
