// The report of `--timings`: a line on standard error for each phase of a compilation, as the phase ends.
#pragma once

#include "dialects/Names.h"

#include <chrono>

namespace mlir {
class PassManager;
} // namespace mlir

namespace cofactor {

/// Turns the report on for the rest of the process. Setting COFACTOR_TIMINGS does the same.
void enableTimings();

/// Reports the time from its construction to its destruction.
class TimedPhase {
public:
  explicit TimedPhase(StringRef name) : name(name) {}
  TimedPhase(const TimedPhase &) = delete;
  ~TimedPhase();

private:
  StringRef name;
  std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
};

/// Reports each pass, with the number of ops that it leaves.
void timePasses(mlir::PassManager &passes);

} // namespace cofactor
