#include "runtime/execution/SharingTrials.h"

#include <algorithm>
#include <cmath>

namespace cofactor {

void SharingTrials::record(bool wasAlone, double cycles, double seconds) {
  if ((cycles == 0 && !wantsTime()) || isRecording.exchange(true, std::memory_order_acquire))
    return;
  advance(wasAlone, cycles, seconds);
  isRecording.store(false, std::memory_order_release);
}

void SharingTrials::advance(bool wasAlone, double cycles, double seconds) {
  // Only calls of about the same size can be compared.
  bool hasChoice = cycles > 0 && cycles <= mostCyclesAlone;
  bool isAsBefore = std::abs(cycles - lastCycles) <= lastCycles / 8;
  isOpen.store(hasChoice, std::memory_order_relaxed);
  if (!hasChoice || !isAsBefore) {
    lastCycles = cycles;
    isTrial = false;
    callsLeft = callsBetween = leastCallsBetween;
    return isAlone.store(false, std::memory_order_relaxed);
  }
  if (seconds <= 0 || wasAlone != staysAlone())
    return;
  recent[--callsLeft % countedCalls] = seconds;
  if (callsLeft > 0)
    return;

  std::ranges::sort(recent);
  double median = recent[countedCalls / 2];
  if (!isTrial) {
    secondsBeforeTrial = median;
    callsLeft = trialCalls;
    isAlone.store(!wasAlone, std::memory_order_relaxed);
  } else if (median < secondsBeforeTrial) {
    callsLeft = callsBetween = leastCallsBetween;
  } else {
    // The trial was slower, so go back. The next one waits long enough that trials cost about 1% of the time.
    // One measurement may be noise, so the wait at most doubles.
    constexpr double callsPerLoss = 100 * trialCalls, longestWait = 1 << 14;
    double wanted = std::min(callsPerLoss * (median / secondsBeforeTrial - 1), longestWait);
    callsLeft = callsBetween = std::clamp(static_cast<int64_t>(wanted), leastCallsBetween, 2 * callsBetween);
    isAlone.store(!wasAlone, std::memory_order_relaxed);
  }
  isTrial = !isTrial;
}

} // namespace cofactor
