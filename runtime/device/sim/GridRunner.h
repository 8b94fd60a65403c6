// Runs the blocks and threads of a launch on the calling thread, and checks what they do.
#pragma once

#include "cofactor/abi.h"
#include "runtime/device/sim/Fiber.h"
#include "runtime/device/sim/RaceDetector.h"
#include "runtime/device/sim/SimulatedMemory.h"

#include <memory>
#include <optional>

namespace cofactor {

struct Grid {
  const cof_kernel_t *kernel;
  int64_t blocks, threads;
  const int64_t *arguments;
  /// The device address of the memory that each block in turn has as its shared memory.
  void *shared;
  /// May be null.
  const int32_t *cancelled;
};

/// Kernels never run on the caller's stack: no exception may cross their frames, so a fault ends a launch by
/// switching back to the caller.
class GridRunner {
public:
  explicit GridRunner(SimulatedMemory &memory) : memory(memory) {}

  /// `grid` is within CUDA's limits. Throws Error for a fault, or Cancelled.
  void run(const Grid &grid);

private:
  enum class State : uint8_t { Ready, AtShuffle, AtBarrier, Ended };
  struct Thread : cof_sim_thread_t {
    Thread(GridRunner &runner, int64_t index, size_t stackBytes, void (*body)(void *));

    GridRunner &runner;
    State state = State::Ended;
    int64_t given = 0, mask = 0, received = 0;
    Fiber fiber;
  };

  static const cof_sim_table_t table;
  static void *access(cof_sim_thread_t *header, const void *address, int64_t bytes, int64_t kind);
  static void barrier(cof_sim_thread_t *header, int64_t place);
  static int64_t shuffle(cof_sim_thread_t *header, int64_t bits, int64_t mask);

  /// The body of the one fiber that calls all the threads of a kernel that does not cooperate.
  static void runAllThreads(void *thread);
  /// The body of a fiber that is the same thread of every block.
  static void runOneThread(void *thread);

  void joinBlock(Thread &thread) const;
  void startBlock();
  /// Lets other threads run until `self` is ready again.
  void yield(Thread &self);
  /// Called when the warp that ends before thread `end` has no ready thread left. Returns the first thread of
  /// the warp to run next, or -1 at the end of the launch.
  int64_t nextWarp(Thread &self, int64_t end);
  void exchange(Thread &self, int64_t begin, int64_t end);
  void requireCooperation(Thread &self, const char *what);
  void stopIfCancelled(Thread &self);

  [[noreturn]] void failAccess(Thread &self, const void *address, int64_t bytes, int64_t kind,
                               uint64_t conflict);
  template <typename Words>
  [[noreturn]] void fail(Thread &self, const Thread &culprit, const Words &words);
  [[noreturn]] void abandon(Thread &self);

  SimulatedMemory &memory;
  RaceDetector races;
  Grid grid = {};
  uint64_t sharedSlot = 0;
  Fiber *caller = nullptr;
  /// A kernel without barriers or shuffles runs all its threads in turn on this one fiber.
  std::unique_ptr<Thread> serialThread;
  /// Any other kernel gets a fiber for each thread of a block.
  std::vector<std::unique_ptr<Thread>> blockThreads;

  int64_t block = 0;
  /// The first thread to reach the barrier that the block is gathering at, and where that is.
  const Thread *firstAtBarrier = nullptr;
  int64_t barrierPlace = 0;
  bool warpShuffles = false;
  /// Why the launch was abandoned. It is empty for a cancellation.
  std::optional<std::string> failure;
};

} // namespace cofactor
