// Finds out whether a function's short calls gain from other threads. What it costs to move data between two
// cores depends on which they are and on what else runs there, which no estimate knows.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace cofactor {

/// A call that keeps to its own thread does so only for this many cycles of loops that could be shared.
inline constexpr double mostCyclesAlone = 4e6;

/// Calls run the way that was last found faster, and now and then a few try the other. Safe from any thread.
class SharingTrials {
public:
  /// Whether the next call should keep to its own thread.
  bool staysAlone() const { return isAlone.load(std::memory_order_relaxed); }
  /// Whether the last call had a choice to make. Otherwise the next need not be timed.
  bool wantsTime() const { return isOpen.load(std::memory_order_relaxed); }
  /// Takes note of a call whose loops that could be shared had about `cycles`. `seconds` is 0 if not timed.
  void record(bool wasAlone, double cycles, double seconds);

private:
  /// The first calls of a trial wake the workers and move the data, so only the last ones count.
  static constexpr int64_t trialCalls = 8, countedCalls = 5, leastCallsBetween = 64;

  void advance(bool wasAlone, double cycles, double seconds);

  std::atomic<bool> isAlone = false, isOpen = false;
  /// Whoever sets it owns the rest. A call that finds it set goes unrecorded.
  std::atomic<bool> isRecording = false;
  bool isTrial = false;
  int64_t callsBetween = leastCallsBetween, callsLeft = leastCallsBetween;
  double lastCycles = 0, secondsBeforeTrial = 0;
  std::array<double, countedCalls> recent = {};
};

} // namespace cofactor
