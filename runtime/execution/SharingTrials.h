// Measures whether a function's short calls are faster with the thread pool or on the calling thread alone.
// The cost of moving data between two cores depends on which cores they are and on what else runs there, so
// it cannot be estimated.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace cofactor {

/// Only calls whose parallel loops add up to at most this many cycles are tried without the pool. A call that
/// runs alone and turns out longer uses the pool for the rest.
inline constexpr double mostCyclesAlone = 4e6;

/// Calls use the way that was last found faster. From time to time a few of them, called a trial, use the
/// other way, and the median times are compared. Safe from any thread.
class SharingTrials {
public:
  /// Whether the next call should keep to its own thread.
  bool staysAlone() const { return isAlone.load(std::memory_order_relaxed); }
  /// Whether the next call should be timed. It need not be if the last one had no parallel loops, or too long
  /// ones.
  bool wantsTime() const { return isOpen.load(std::memory_order_relaxed); }
  /// Takes note of a call whose loops that could be shared had about `cycles`. `seconds` is 0 if not timed.
  void record(bool wasAlone, double cycles, double seconds);

private:
  /// The first calls of a trial wake the workers and move the data, so only the last ones count.
  static constexpr int64_t trialCalls = 8, countedCalls = 5, leastCallsBetween = 64;

  void advance(bool wasAlone, double cycles, double seconds);

  std::atomic<bool> isAlone = false, isOpen = false;
  /// A lock on the fields below. A call that finds it taken is not recorded.
  std::atomic<bool> isRecording = false;
  bool isTrial = false;
  int64_t callsBetween = leastCallsBetween, callsLeft = leastCallsBetween;
  double lastCycles = 0, secondsBeforeTrial = 0;
  std::array<double, countedCalls> recent = {};
};

} // namespace cofactor
