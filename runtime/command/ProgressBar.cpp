#include "runtime/command/ProgressBar.h"

#include "runtime/io/Interrupt.h"

#include <cmath>
#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <utility>

namespace cofactor {

static std::string clockText(double seconds) {
  int64_t whole = std::llround(std::min(seconds, 1e15));
  return whole < 3600 ? fmt::format("{}:{:02}", whole / 60, whole % 60)
                      : fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

static std::string lineFor(const cof_progress_t &progress, double seconds) {
  if (progress.total <= 0)
    return fmt::format("{} iterations, {}", progress.done, clockText(seconds));
  constexpr size_t width = 24;
  double share =
      std::clamp(static_cast<double>(progress.done) / static_cast<double>(progress.total), 0.0, 1.0);
  return fmt::format("{:3}% [{:<{}}] {}/{}, {}{}", static_cast<int>(100 * share),
                     std::string(static_cast<size_t>(share * width), '#'), width, progress.done,
                     progress.total, clockText(seconds),
                     share > 0 ? ", " + clockText(seconds / share - seconds) + " left" : "");
}

/// A line that wraps could not be erased.
static void draw(std::string line) {
  if (line.empty() && !showsProgress)
    return;
  if (winsize window = {}; ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0)
    line.resize(std::min<size_t>(line.size(), window.ws_col - 1));
  showsProgress = true;
  std::fputs((eraseLine + line + '\r').c_str(), stderr);
  showsProgress = !line.empty();
}

bool ProgressBar::suitsTerminal() {
  const char *kind = std::getenv("TERM");
  return isatty(STDERR_FILENO) && !(kind && std::string_view(kind) == "dumb");
}

void ProgressBar::paint() {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds interval(100);
  int64_t loop = 0;
  Clock::time_point start;
  for (std::unique_lock lock(mutex); !changed.wait_for(lock, interval, [&] { return isOver; });) {
    cof_progress_t progress = watched.progress();
    if (std::exchange(loop, progress.loop) != progress.loop)
      start = Clock::now() - interval / 2;
    double seconds = std::chrono::duration<double>(Clock::now() - start).count();
    draw(loop && seconds >= 1 ? lineFor(progress, seconds) : "");
  }
  draw("");
}

ProgressBar::ProgressBar() {
  try {
    painter = std::thread([this] { paint(); });
  } catch (const std::system_error &) {
    // With no thread to spare, the call goes without a bar.
    isOver = true;
  }
}

ProgressBar::~ProgressBar() {
  if (isOver)
    return;
  {
    std::scoped_lock lock(mutex);
    isOver = true;
  }
  changed.notify_one();
  painter.join();
}

} // namespace cofactor
