#include "runtime/io/Interrupt.h"

#include <csignal>
#include <tuple>
#include <unistd.h>

namespace cofactor {

std::atomic<const char *> partialFile = nullptr;
std::atomic<bool> showsProgress = false;

static void tidyUp(int number) {
  if (const char *path = partialFile)
    unlink(path);
  if (showsProgress)
    std::ignore = write(STDERR_FILENO, eraseLine, sizeof eraseLine - 1);
  std::signal(number, SIG_DFL);
  std::raise(number);
}

void tidyUpWhenInterrupted() {
  // A write past the limit on a file's size then fails like one to a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  // A shell makes its background jobs ignore Ctrl-C.
  for (int number : {SIGHUP, SIGINT, SIGTERM})
    if (std::signal(number, tidyUp) == SIG_IGN)
      std::signal(number, SIG_IGN);
}

} // namespace cofactor
