#include "runtime/command/Timing.h"

#include <chrono>
#include <fmt/format.h>

namespace cofactor {

Timing::Timing(const Function &function, std::vector<Tensor> inputs, double seconds) {
  using Clock = std::chrono::steady_clock;
  constexpr size_t fewestRuns = 5, mostRuns = 100'000;
  for (Tensor &input : inputs)
    input = input.to({function.target()});
  auto secondsOfCall = [&](size_t *peakBytes) {
    Clock::time_point start = Clock::now();
    function.call(inputs, peakBytes);
    return std::chrono::duration<double>(Clock::now() - start).count();
  };
  first = secondsOfCall(&workspaceBytes);
  std::vector<double> times;
  for (auto end = Clock::now() + std::chrono::duration<double>(seconds);
       times.size() < fewestRuns || (times.size() < mostRuns && Clock::now() < end);)
    times.push_back(secondsOfCall(nullptr));
  std::ranges::sort(times);
  runs = times.size();
  median = (times[runs / 2] + times[(runs - 1) / 2]) / 2;
  minimum = times[0];
}

static std::string durationText(double seconds) {
  return seconds < 1e-3 ? fmt::format("{:.3f} us", seconds * 1e6)
         : seconds < 1  ? fmt::format("{:.3f} ms", seconds * 1e3)
                        : fmt::format("{:.3f} s", seconds);
}

std::string Timing::text(bool asJson) const {
  if (asJson)
    return fmt::format("{{{}\"median_s\": {}, \"min_s\": {}, \"first_call_s\": {}, \"runs\": {}, "
                       "\"workspace_bytes\": {}}}\n",
                       compileSeconds ? fmt::format("\"compile_s\": {}, ", *compileSeconds) : "", median,
                       minimum, first, runs, workspaceBytes);
  return fmt::format("{}median     {}\nminimum    {}\nfirst call {}\nruns       {}\nworkspace  {} bytes\n",
                     compileSeconds ? "compile    " + durationText(*compileSeconds) + "\n" : "",
                     durationText(median), durationText(minimum), durationText(first), runs, workspaceBytes);
}

} // namespace cofactor
