// In a kernel that cooperates, each lane of a warp runs in turn until it waits or ends. The warp's shuffles
// are then answered, until none is left and the next warp runs. After the last warp, the barrier opens.
#include "runtime/device/sim/GridRunner.h"

#include "cofactor/error.h"

#include <cstring>
#include <fmt/format.h>
#include <utility>

namespace cofactor {
namespace {

constexpr int64_t warpSize = 32;
constexpr size_t blockThreadStackBytes = size_t{256} << 10, serialStackBytes = size_t{1} << 20;

const char *nameOfAccess(int64_t kind) {
  return kind == COF_READ ? "read" : kind == COF_WRITE ? "write" : "atomic update";
}

} // namespace

const cof_sim_table_t GridRunner::table = {.access = access, .barrier = barrier, .shuffle = shuffle};

GridRunner::Thread::Thread(GridRunner &runner, int64_t index, size_t stackBytes, void (*body)(void *))
    : cof_sim_thread_t{.table = &GridRunner::table, .thread = index}, runner(runner),
      fiber(stackBytes, body, this) {}

void GridRunner::run(const Grid &next) {
  grid = next;
  sharedSlot = grid.shared ? SimulatedMemory::slotOf(grid.shared) : UINT64_MAX;
  if (grid.kernel->cooperates) {
    while (std::ssize(blockThreads) < grid.threads)
      blockThreads.push_back(
          std::make_unique<Thread>(*this, blockThreads.size(), blockThreadStackBytes, runOneThread));
  } else if (!serialThread) {
    serialThread = std::make_unique<Thread>(*this, 0, serialStackBytes, runAllThreads);
  }
  races.startLaunch();
  block = 0;
  startBlock();
  Fiber here;
  caller = &here;
  here.switchTo((grid.kernel->cooperates ? blockThreads[0] : serialThread)->fiber);
  caller = nullptr;
  if (!failure)
    return;
  // The fibers' stacks still hold frames of the abandoned kernel, so they cannot be used again.
  if (grid.kernel->cooperates)
    blockThreads.clear();
  else
    serialThread.reset();
  std::string words = *std::exchange(failure, std::nullopt);
  if (words.empty())
    throw Cancelled();
  throw Error::plain(words, ErrorKind::System);
}

void GridRunner::joinBlock(Thread &thread) const {
  thread.block = block;
  thread.threads = grid.threads;
  thread.blocks = grid.blocks;
  thread.shared = grid.shared;
  thread.state = State::Ready;
}

void GridRunner::startBlock() {
  races.startBlock();
  if (int64_t bytes = grid.kernel->shared_bytes; bytes > 0)
    std::memset(memory.find(grid.shared, bytes), SimulatedMemory::poison, bytes);
  firstAtBarrier = nullptr;
  warpShuffles = false;
  if (!grid.kernel->cooperates)
    return joinBlock(*serialThread);
  for (int64_t i = 0; i < grid.threads; ++i)
    joinBlock(*blockThreads[i]);
}

void GridRunner::runAllThreads(void *thread) {
  Thread &self = *static_cast<Thread *>(thread);
  GridRunner &runner = self.runner;
  for (const Grid &grid = runner.grid;;) {
    runner.stopIfCancelled(self);
    for (self.thread = 0; self.thread < grid.threads; ++self.thread)
      grid.kernel->simulate(&self, grid.arguments);
    if (++runner.block < grid.blocks)
      runner.startBlock();
    else
      self.fiber.switchTo(*runner.caller);
  }
}

void GridRunner::runOneThread(void *thread) {
  Thread &self = *static_cast<Thread *>(thread);
  for (GridRunner &runner = self.runner;;) {
    runner.grid.kernel->simulate(&self, runner.grid.arguments);
    self.state = State::Ended;
    runner.yield(self);
  }
}

void GridRunner::yield(Thread &self) {
  for (int64_t index = self.thread + 1;; ++index) {
    if (index % warpSize == 0 || index == grid.threads)
      index = nextWarp(self, index);
    if (index < 0)
      return self.fiber.switchTo(*caller);
    if (Thread &next = *blockThreads[index]; next.state == State::Ready) {
      if (&next != &self)
        self.fiber.switchTo(next.fiber);
      return;
    }
  }
}

int64_t GridRunner::nextWarp(Thread &self, int64_t end) {
  stopIfCancelled(self);
  if (std::exchange(warpShuffles, false)) {
    int64_t begin = (end - 1) / warpSize * warpSize;
    exchange(self, begin, end);
    return begin;
  }
  if (end < grid.threads)
    return end;
  if (std::exchange(firstAtBarrier, nullptr)) {
    races.passBarrier();
    for (int64_t i = 0; i < grid.threads; ++i)
      if (blockThreads[i]->state == State::AtBarrier)
        blockThreads[i]->state = State::Ready;
    return 0;
  }
  if (++block == grid.blocks)
    return -1;
  startBlock();
  return 0;
}

void GridRunner::exchange(Thread &self, int64_t begin, int64_t end) {
  for (int64_t i = begin; i < end; ++i) {
    Thread &lane = *blockThreads[i];
    // A real shuffle waits for every lane that has not ended.
    if (lane.state == State::AtBarrier)
      fail(self, lane, [] { return "divergent shuffle: it waits at a barrier while its warp shuffles"; });
    if (lane.state == State::Ended)
      continue;
    int64_t partner = i ^ lane.mask;
    bool exists = partner >= begin && partner < end && blockThreads[partner]->state != State::Ended;
    lane.received = exists ? blockThreads[partner]->given : -1;
    lane.state = State::Ready;
  }
}

void *GridRunner::access(cof_sim_thread_t *header, const void *address, int64_t bytes, int64_t kind) {
  Thread &self = *static_cast<Thread *>(header);
  GridRunner &runner = self.runner;
  auto bits = reinterpret_cast<uint64_t>(address);
  char *real = runner.memory.find(address, bytes);
  if (!real || (bits & (bytes - 1)) != 0) [[unlikely]]
    runner.failAccess(self, address, bytes, kind, 0);
  bool isShared = SimulatedMemory::slotOf(address) == runner.sharedSlot;
  if (uint64_t conflict = runner.races.record(bits, bytes, self.thread, kind == COF_WRITE, isShared))
      [[unlikely]]
    runner.failAccess(self, address, bytes, kind, conflict);
  return real;
}

void GridRunner::barrier(cof_sim_thread_t *header, int64_t place) {
  Thread &self = *static_cast<Thread *>(header);
  GridRunner &runner = self.runner;
  runner.requireCooperation(self, "barrier");
  if (!runner.firstAtBarrier) {
    runner.firstAtBarrier = &self;
    runner.barrierPlace = place;
  } else if (place != runner.barrierPlace) {
    runner.fail(self, self, [&runner, place] {
      return fmt::format("divergent barrier: it waits at barrier {}, and thread {} at barrier {}", place,
                         runner.firstAtBarrier->thread, runner.barrierPlace);
    });
  }
  self.state = State::AtBarrier;
  runner.yield(self);
}

int64_t GridRunner::shuffle(cof_sim_thread_t *header, int64_t bits, int64_t mask) {
  Thread &self = *static_cast<Thread *>(header);
  self.runner.requireCooperation(self, "shuffle");
  self.given = bits;
  self.mask = mask;
  self.state = State::AtShuffle;
  self.runner.warpShuffles = true;
  self.runner.yield(self);
  return self.received;
}

void GridRunner::requireCooperation(Thread &self, const char *what) {
  if (!grid.kernel->cooperates)
    fail(self, self, [what] { return fmt::format("a {} in a kernel that says it has none", what); });
}

void GridRunner::stopIfCancelled(Thread &self) {
  if (!grid.cancelled || __atomic_load_n(grid.cancelled, __ATOMIC_RELAXED) == 0)
    return;
  failure.emplace();
  abandon(self);
}

[[gnu::noinline, gnu::cold]] void GridRunner::failAccess(Thread &self, const void *address, int64_t bytes,
                                                         int64_t kind, uint64_t conflict) {
  fail(self, self, [&] {
    const char *name = nameOfAccess(kind);
    const char *space = SimulatedMemory::slotOf(address) == sharedSlot ? "shared" : "global";
    if (!memory.find(address, bytes))
      return memory.explain(name, address, bytes) + (*space == 's' ? " of shared memory" : "");
    if (conflict == 0)
      return fmt::format("misaligned address: {} of {} bytes at {}", name, bytes, address);
    return fmt::format("data race: its {} of {} memory at {} conflicts with an access by thread {}{}", name,
                       space, address, RaceDetector::threadOf(conflict),
                       races.isOfThisBlock(conflict) ? ", with no barrier between them"
                                                     : " of another block");
  });
}

/// `words` is a function so that no string is left on the stack that is abandoned.
template <typename Words>
[[gnu::noinline, gnu::cold]] void GridRunner::fail(Thread &self, const Thread &culprit, const Words &words) {
  failure =
      fmt::format("kernel `{}`, block {}, thread {}: {}", grid.kernel->name, block, culprit.thread, words());
  abandon(self);
}

void GridRunner::abandon(Thread &self) {
  self.fiber.switchTo(*caller);
  __builtin_trap();
}

} // namespace cofactor
